package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// checkSystem refuses what cannot work on an operating system, before anything is done.
func checkSystem(system string, command *cobra.Command) error {
	if system == "linux" {
		return nil
	}
	name := command.Name()
	var fleet string
	// Against a base, the fleet only says whose rules predict.
	if flagValue(command, "base") == "" {
		fleet, _, _ = strings.Cut(flagValue(command, "fleet"), ":")
	}
	refuse := func(what, why, where string) error {
		return fmt.Errorf("`simmer %s` does not work on %s, as %s; run it on %s", what, system, why, where)
	}
	const (
		needsSystemd = "it works on a machine with systemd"
		needsModes   = "it needs files with Unix owners and modes"
		elsewhere    = "Linux or macOS, or in WSL"
	)
	switch {
	case slices.Contains([]string{"guard", "settle", "install", "uninstall"}, name),
		name == "agent" && !command.Flags().Changed("sandbox"):
		return refuse(name, needsSystemd, "the node")
	case fleet == "host":
		return refuse(name+" --fleet host", needsSystemd, "the node")
	case system != "windows":
		return nil
	// What render and approve write depends on the executable bits of local files.
	case slices.Contains([]string{"demo", "run", "agent", "render", "approve"}, name):
		return refuse(name, needsModes, elsewhere)
	case fleet == "sandbox":
		return refuse(name+" --fleet sandbox", needsModes, elsewhere)
	}
	return nil
}
