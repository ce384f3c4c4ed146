package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/cli/workdir"
	"github.com/simmer-gitops/simmer/internal/credentials/keyfile"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

// choice is a flag that takes one of a few words, in any case.
type choice[T ~string] struct {
	value   *T
	allowed []T
}

func (c choice[T]) String() string { return strings.ToLower(string(*c.value)) }

func (c choice[T]) Type() string { return strings.Join(c.words(), "|") }

func (c choice[T]) words() []string {
	words := make([]string, len(c.allowed))
	for i, value := range c.allowed {
		words[i] = strings.ToLower(string(value))
	}
	return words
}

func (c choice[T]) Set(word string) error {
	i := slices.Index(c.words(), strings.ToLower(word))
	if i < 0 {
		return fmt.Errorf("use one of %s", strings.Join(c.words(), ", "))
	}
	*c.value = c.allowed[i]
	return nil
}

// addChoice adds a flag whose default is what value holds now.
func addChoice[T ~string](command *cobra.Command, value *T, name, shorthand, usage string, allowed ...T) {
	flag := choice[T]{value, allowed}
	flags := command.Flags()
	if command.Name() == "simmer" {
		flags = command.PersistentFlags()
	}
	flags.VarP(flag, name, shorthand, usage)
	// This fails only for a flag that does not exist.
	_ = command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(flag.words(), cobra.ShellCompDirectiveNoFileComp))
}

type outputFormat string

const (
	outputText     outputFormat = "text"
	outputMarkdown outputFormat = "markdown"
	outputJSON     outputFormat = "json"
)

func addAdoptFlag(command *cobra.Command, adopt *policy.Adopt) {
	addChoice(command, adopt, "adopt", "",
		"what to do with a first-seen node that differs, unless its Pool says (default hold; apply in a sandbox)",
		policy.AdoptHold, policy.AdoptApply, policy.AdoptKeep)
}

func addOSUpdatesFlag(command *cobra.Command, updates *policy.OSUpdates) {
	addChoice(command, updates, "os-updates", "",
		"what to do when a Flatcar node has an OS update ready, unless its Pool says (default ignore)",
		policy.OSUpdatesIgnore, policy.OSUpdatesReboot)
}

func addRequireApprovalFlag(command *cobra.Command, level *disruption.Level) {
	addChoice(command, level, "require-approval", "", "the lowest level that needs approval, whatever a Pool says",
		disruption.LevelNone, disruption.LevelReload, disruption.LevelRestart,
		disruption.LevelDrain, disruption.LevelReboot, disruption.LevelReplace)
}

func addSecretsFlag(command *cobra.Command, dir *string) {
	command.Flags().StringVar(dir, "secrets-dir", "", "folder with a file for each of the pools' secrets")
	_ = command.MarkFlagDirname("secrets-dir") // This fails only for a flag that does not exist.
}

// markFiles says that flags name files. Shells then complete them so, and `simmer install` copies the files.
func markFiles(command *cobra.Command, names ...string) {
	for _, name := range names {
		_ = command.MarkFlagFilename(name) // This fails only for a flag that does not exist.
	}
}

// addLoadFlags adds the flags that say how far a command that reads a folder may reach beyond it.
func addLoadFlags(command *cobra.Command, loader *workdir.Loader) {
	command.Flags().BoolVar(&loader.Fetch, "fetch", false, "download the remote configs that a config merges")
	addSecretsFlag(command, &loader.SecretsDir)
	addAgeKeyFlag(command, &loader.AgeKeys)
}

// secretFile checks that a flag's file can be read, and returns a function that reads it afresh,
// so that the secret can be rotated without a restart.
func secretFile(flag, file string) (func() ([]byte, error), error) {
	read := func() ([]byte, error) { return keyfile.Value("--"+flag, file) }
	_, err := read()
	return read, err
}

// dirArgument is the optional DIR of a command.
func dirArgument(args []string) string {
	if len(args) == 0 {
		return "."
	}
	return args[0]
}
