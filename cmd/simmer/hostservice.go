package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/fleet/factory"
	"github.com/simmer-gitops/simmer/internal/fleet/host"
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
	looks := command.Name() == "status" || command.Name() == "plan" && flagValue(command, "base") == ""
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

// rescueHost is called when a command has failed. If that was simmer.service, a change to its own settings may be why.
func rescueHost(ctx context.Context, command *cobra.Command, c *console) {
	isService := c.getenv("INVOCATION_ID") != "" && command.Name() == "run" && flagValue(command, "once") == "false"
	if !isService || flagValue(command, "fleet") != "host" {
		return
	}
	system, err := factory.ThisMachine(c.log())
	if err == nil {
		err = host.Rescue(ctx, host.Options{Root: "/", System: system, Log: c.log()})
	}
	// The rollback restarts Simmer, which stops this process.
	if err != nil && ctx.Err() == nil {
		c.log().Warn("a change in flight, if there is one, was not rolled back", "error", err)
	}
}
