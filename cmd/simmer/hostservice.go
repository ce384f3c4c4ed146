package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/fleet/factory"
	"github.com/simmer-gitops/simmer/internal/fleet/host"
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
	settings := host.Settings("/")
	return flagsFromEnvironment(command.Flags(), func(variable string) string { return settings[variable] })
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
