package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/fleet/factory"
	"github.com/simmer-gitops/simmer/reconciler"
	"github.com/simmer-gitops/simmer/sources"
)

// watchFlags say what a reconciler follows.
type watchFlags struct {
	remote  remoteFlags
	fleet   factory.Settings
	options reconciler.Options
}

func (w *watchFlags) add(command *cobra.Command) {
	w.remote.add(command)
	w.remote.addPausedBranch(command)
	addFleetFlags(command, &w.fleet)
	flags := command.Flags()
	flags.StringVar(&w.options.Branch, "branch", "", "the branch to follow (default the remote's default branch)")
	flags.StringVar(&w.options.Path, "path", "",
		"the folder of the repository that holds the configs (default its top)")
	flags.StringVar(&w.options.Name, "name", "",
		`names the reconciler's plan branch and notes (default "default", or a host's name)`)
	flags.StringVar(&w.options.VerifyKeys, "verify-keys", "",
		"file of the PGP and SSH keys of which one must have signed the branch's head")
	markFiles(command, "verify-keys")
	addSecretsFlag(command, &w.options.SecretsDir)
	addAdoptFlag(command, &w.options.Adopt)
	addOSUpdatesFlag(command, &w.options.OSUpdates)
	addRequireApprovalFlag(command, &w.options.RequireApproval)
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
