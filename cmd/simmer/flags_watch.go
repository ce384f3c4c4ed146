package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/simmer-gitops/simmer/internal/fleet/factory"
	"github.com/simmer-gitops/simmer/reconciler"
	"github.com/simmer-gitops/simmer/sources"
)

// watchFlags say what a reconciler follows.
type watchFlags struct {
	remote  remoteFlags
	fleet   factory.Settings
	options reconciler.Options
	// flags are all those of the command.
	flags *pflag.FlagSet
}

func (w *watchFlags) add(command *cobra.Command) {
	w.remote.add(command)
	w.remote.addPausedBranch(command)
	addFleetFlags(command, &w.fleet)
	addBranchFlags(command, &w.options)
	w.flags = command.Flags()
	w.flags.StringVar(&w.options.Name, "name", "",
		`names the reconciler's plan branch and notes (default "default", or a host's name)`)
	addSecretsFlag(command, &w.options.SecretsDir)
	addAgeKeyFlag(command, &w.options.AgeKeys)
	addAdoptFlag(command, &w.options.Adopt)
	addOSUpdatesFlag(command, &w.options.OSUpdates)
	addRequireApprovalFlag(command, &w.options.RequireApproval)
}

// addBranchFlags adds the flags that say which commits of a repository count.
func addBranchFlags(command *cobra.Command, options *reconciler.Options) {
	flags := command.Flags()
	flags.StringVar(&options.Branch, "branch", "", "the branch to follow (default the remote's default branch)")
	flags.StringVar(&options.Path, "path", "", "the folder of the repository that holds the configs (default its top)")
	flags.StringVar(&options.VerifyKeys, "verify-keys", "",
		"file of the PGP and SSH keys of which one must have signed the branch's head")
	markFiles(command, "verify-keys")
}

// resolve checks the flags, and fills in the options that depend on the fleet.
func (w *watchFlags) resolve() (factory.Kind, error) {
	kind, err := w.fleet.Kind()
	if err != nil {
		return kind, err
	}
	if w.options.Name == "" {
		w.options.Name = kind.DefaultName
	}
	if w.fleet.Fleet == "host" {
		w.options.Host = kind.DefaultName
	}
	if err := sources.CheckName(w.options.Name); err != nil {
		return kind, fmt.Errorf("--name: %w", err)
	}
	if err := sources.CheckName(w.remote.pausedBranch); err != nil {
		return kind, fmt.Errorf("--paused-branch: %w", err)
	}
	w.options.PausedBranch = w.remote.pausedBranch
	w.options.DiffCommand = w.fleet.DiffCommand(diffConfigArgs(w.flags))
	return kind, nil
}

// connectionOf tells a fleet what its reconciler follows.
func connectionOf(options reconciler.Options) factory.Connection {
	return factory.Connection{
		Name:   options.Name,
		Source: options.Source,
		Branch: options.Branch,
		Path:   options.Path,
		Log:    options.Log,
	}
}
