package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/fleet/factory"
	"github.com/simmer-gitops/simmer/reconciler"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/overview"
	"github.com/simmer-gitops/simmer/reconciler/plan"
)

const watchInterval = 2 * time.Second

type statusFlags struct {
	watchFlags
	output outputFormat
	watch  bool
}

func newStatusCommand(c *console) *cobra.Command {
	f := statusFlags{output: outputText}
	command := &cobra.Command{
		Use:   "status [--repo URL] [--fleet FLEET]",
		Short: "Show pauses, the latest note of each reconciler and, with --fleet, live nodes",
		Example: `  simmer status --repo ./config.git
  simmer status --repo ./config.git --fleet sandbox:./nodes --watch
  simmer status --fleet host
  simmer status --fleet kubernetes --watch`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return f.run(command.Context(), c) },
	}
	f.add(command)
	command.Flags().Lookup("name").Usage = "show only the reconciler of this name"
	command.Flags().BoolVarP(&f.watch, "watch", "w", false, "keep running, and print the status again when it changes")
	addChoice(command, &f.output, "output", "o", "how to print the status", outputText, outputJSON)
	return command
}

func (f *statusFlags) run(ctx context.Context, c *console) (err error) {
	if f.remote.url == "" && f.fleet.Fleet == "" {
		return errNoRepository
	}
	f.options.Log, f.options.PausedBranch = c.log(), f.remote.pausedBranch
	only := f.options.Name
	if f.remote.url != "" {
		if f.options.Source, err = f.remote.open(); err != nil {
			return err
		}
		defer f.options.Source.Close()
	}
	var nodes factory.Observer
	if f.fleet.Fleet != "" {
		// This comes before the default name: with none, a cluster is searched for its only controller.
		connection := connectionOf(f.options)
		kind, err := f.resolve()
		if err != nil {
			return err
		}
		if nodes, err = kind.Watch(ctx, connection); err != nil {
			return err
		}
		defer nodes.Close()
	}
	return f.show(ctx, c, func() (*plan.Overview, error) { return f.gather(ctx, only, nodes) })
}

// gather reads the repository and the fleet, whichever of them there are.
func (f *statusFlags) gather(ctx context.Context, only string, nodes fleet.Observer) (*plan.Overview, error) {
	if f.options.Source == nil {
		live, err := reconciler.InspectFleet(ctx, nodes)
		status := plan.NewOverview()
		status.SetLive(live.Nodes, live.Replacements)
		return status, err
	}
	status, err := overview.Read(ctx, f.options.Source, f.options.PausedBranch, only)
	if err == nil && nodes != nil {
		var live reconciler.Snapshot
		live, err = reconciler.Inspect(ctx, f.options, nodes)
		status.SetLive(live.Nodes, live.Replacements)
	}
	return status, err
}

func (f *statusFlags) show(ctx context.Context, c *console, gather func() (*plan.Overview, error)) error {
	for shown := ""; ; {
		status, err := gather()
		switch {
		case err != nil && shown == "":
			return err
		case err != nil && !errors.Is(err, context.Canceled):
			f.options.Log.Warn("the status cannot be read for now", "error", err)
		case err == nil:
			view := status.Text(c.palette())
			if f.output == outputJSON {
				view = string(plan.Encode(status))
			}
			if view != shown && shown != "" && f.output == outputText {
				fmt.Fprintln(c.stdout, "---")
			}
			if view != shown {
				fmt.Fprint(c.stdout, view)
			}
			shown = view
		}
		if !f.watch {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(watchInterval):
		}
	}
}
