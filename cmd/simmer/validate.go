package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/cli/workdir"
	"github.com/simmer-gitops/simmer/internal/text/inert"
)

func newValidateCommand(c *console) *cobra.Command {
	var loader workdir.Loader
	var strict bool
	command := &cobra.Command{
		Use:   "validate [DIR]",
		Short: "Report every fault in a config folder as file:line:column",
		Long: `Validate renders every pool and checks every rule. It reads DIR as git would
commit it, and what a kustomization there reaches in its git repository. It runs
nothing, and fetches nothing without --fetch.`,
		Example: "  simmer validate\n  simmer validate clusters/edge --strict",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			repository, warnings, err := loader.LoadDir(command.Context(), dirArgument(args), c.stdout)
			if err != nil {
				return err
			}
			var missing diag.List
			for _, pool := range repository.Pools {
				missing = append(missing, pool.SecretFaults()...)
			}
			if len(missing) > 0 {
				fmt.Fprintln(c.stdout, inert.Block(strings.Join(missing.Strings(), "\n")))
				return workdir.Summarize(missing)
			}
			if strict && len(warnings) > 0 {
				return fmt.Errorf("--strict: %w", workdir.Summarize(warnings))
			}
			for _, pool := range repository.Pools {
				fmt.Fprintf(c.stdout, "pool %s is valid: %s\n", pool.Name, pool.ConfigID())
			}
			return nil
		},
	}
	addLoadFlags(command, &loader)
	command.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	return command
}
