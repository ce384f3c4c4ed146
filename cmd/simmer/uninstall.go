package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/cli/hostinstall"
	"github.com/simmer-gitops/simmer/internal/fleet/host"
	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/text/inert"
	"github.com/simmer-gitops/simmer/sources"
)

func newUninstallCommand(c *console) *cobra.Command {
	return &cobra.Command{
		Use:   "uninstall",
		Short: "Take Simmer off this host, and leave the machine on its config",
		Long: `Uninstall stops Simmer, and removes its binary, units, guard, settings and cache, and the
credentials that install has copied. It keeps /var/lib/simmer if that holds files which
Simmer has replaced. It refuses during a change, and needs no network.
Run "simmer forget" afterwards.`,
		Example: "  sudo /usr/local/bin/simmer uninstall",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return uninstall(command.Context(), c) },
	}
}

func uninstall(ctx context.Context, c *console) error {
	this, err := openThisHost(c, "uninstall")
	if err != nil {
		return err
	}
	defer this.Close()
	if !this.IsInstalled() {
		fmt.Fprintln(c.stdout, "Simmer is not installed on this host.")
		return nil
	}
	settings := host.Settings("/")
	lastName, err := host.DefaultName("/")
	if err != nil {
		return err
	}
	removal, err := this.Uninstall(ctx)
	for _, name := range removal.Removed {
		fmt.Fprintln(c.stdout, "Removed", inert.Line(name))
	}
	if err != nil {
		return err
	}
	printKept(c, removal)
	fmt.Fprintln(c.stdout, "Simmer is uninstalled, and the machine keeps its config.")
	printLeftToDo(c, settings, cmp.Or(settings["SIMMER_NODE"], lastName))
	return nil
}

func printKept(c *console, removal hostinstall.Removal) {
	for _, name := range removal.KeptSettings {
		fmt.Fprintf(c.stdout, "Kept %s, which is yours or the config's\n", inert.Line(name))
	}
	if removal.KeptState {
		fmt.Fprintf(c.stdout, "Kept %s, which holds the originals of files that Simmer replaced, "+
			"and the config with its secrets.\nOnce you need none of them: sudo rm -r %[1]s\n", machine.StateDir)
	}
}

func printLeftToDo(c *console, settings map[string]string, name string) {
	if servedLocks, _ := strconv.ParseBool(settings["SIMMER_FLEETLOCK"]); servedLocks {
		fmt.Fprintln(c.stdout, "It served FleetLock: give Zincati another strategy, or OS updates will wait for ever.")
	}
	// The location leaves out a password that the setting may hold.
	repository, err := sources.Locate(settings["SIMMER_REPO"])
	if readOnly, _ := strconv.ParseBool(settings["SIMMER_READ_ONLY"]); err != nil || readOnly {
		return
	}
	fmt.Fprintf(c.stdout, "So that no other host waits for this one, run this where you can push to the repository:\n"+
		"  simmer forget --repo %s --host %s\n", inert.Line(repository.Name), inert.Line(name))
}
