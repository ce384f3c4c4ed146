package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/fleet/factory"
	"github.com/simmer-gitops/simmer/internal/fleet/host"
	"github.com/simmer-gitops/simmer/internal/node/guard"
	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/reconciler"
)

func flagValue(command *cobra.Command, name string) string {
	if flag := command.Flags().Lookup(name); flag != nil {
		return flag.Value.String()
	}
	return ""
}

// borrowHostSettings lets a command that looks at this machine see it as simmer.service does.
// With a --repo of its own it borrows nothing, so that no credential goes to another server.
func borrowHostSettings(command *cobra.Command) error {
	name := command.Name()
	looks := name == "status" || name == "diff" || name == "plan" && flagValue(command, "base") == ""
	if !looks || flagValue(command, "fleet") != "host" || command.Flags().Changed("repo") {
		return nil
	}
	return flagsFromHostService(command)
}

// flagsFromHostService gives each flag that is not set yet the value that simmer.service has for it.
func flagsFromHostService(command *cobra.Command) error {
	settings := host.Settings("/")
	return flagsFromEnvironment(command.Flags(), func(variable string) string { return settings[variable] })
}

// openHostService opens the repository that simmer.service follows on this machine, and returns the service's options.
// They are nil if it is not set up. If the caller has set SIMMER_REPO, only the caller's variables count,
// so that no credential of the service goes to another server.
func openHostService(c *console) (*reconciler.Options, error) {
	var service watchFlags
	var command cobra.Command
	service.add(&command)
	if err := flagsFromEnvironment(command.Flags(), c.getenv); err != nil {
		return nil, err
	}
	if service.remote.url == "" {
		if err := flagsFromHostService(&command); err != nil {
			return nil, err
		}
	}
	if service.remote.url == "" {
		return nil, nil
	}
	source, err := service.remote.open()
	if err != nil {
		return nil, err
	}
	service.options.Source = source
	service.options.PausedBranch = service.remote.pausedBranch
	return &service.options, nil
}

// rollBackFailedStart is called when a command has failed. If that was simmer.service, the change in flight can never
// be confirmed, and need not wait for the guard's timer.
func rollBackFailedStart(ctx context.Context, command *cobra.Command, c *console, cause error) {
	isLoop := command.Name() == "run" && flagValue(command, "once") == "false" && c.getenv(guard.ProbeVariable) == ""
	if !isLoop || c.getenv("INVOCATION_ID") == "" || flagValue(command, "fleet") != "host" {
		return
	}
	name, errName := host.DefaultName("/")
	system, errSystem := factory.ThisMachine(c.log())
	err := errors.Join(errName, errSystem)
	if err == nil {
		err = guard.FireAtFailedStart(ctx, machine.Options{Root: "/", Node: name, System: system, Log: c.log()}, cause)
	}
	// The rollback restarts Simmer, which stops this process.
	if err != nil && ctx.Err() == nil {
		c.log().Warn("a change in flight, if there is one, was not rolled back", "error", err)
	}
}
