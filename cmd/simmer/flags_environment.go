package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

const variablePrefix = "SIMMER_"

func variableOf(flag *pflag.Flag) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// flagsFromEnvironment gives each flag that was not passed the value of its SIMMER_ variable.
func flagsFromEnvironment(flags *pflag.FlagSet, getenv func(string) string) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := variableOf(flag)
		if value := getenv(variable); value != "" && !flag.Changed && flag.Name != "help" && flag.Name != "version" {
			if setErr := flags.Set(flag.Name, value); setErr != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", variable, setErr))
			}
		}
	})
	ageKeysFromEnvironment(flags, getenv)
	return err
}

// warnOfUnknownVariables is for the commands that run unattended, where a misspelt SIMMER_VERIFY_KEYS would go
// unnoticed. It is no error, as the variable may be meant for a provider, or for a later version.
func warnOfUnknownVariables(command *cobra.Command, c *console) {
	own := variablesOf(command)
	var known []string
	for _, sibling := range command.Root().Commands() {
		known = append(known, variablesOf(sibling)...)
	}
	for _, setting := range c.environ {
		name, _, _ := strings.Cut(setting, "=")
		if strings.HasPrefix(name, variablePrefix) && !slices.Contains(known, name) {
			suggestion := yamldoc.Suggest(name, own)
			c.log().Warn(fmt.Sprintf("the variable %s is no setting, and is ignored; %s", name, suggestion))
		}
	}
}

func variablesOf(command *cobra.Command) (variables []string) {
	command.Flags().VisitAll(func(flag *pflag.Flag) { variables = append(variables, variableOf(flag)) })
	return variables
}
