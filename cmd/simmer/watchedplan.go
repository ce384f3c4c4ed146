package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/fleet/factory"
	"github.com/simmer-gitops/simmer/internal/fleet/host"
	"github.com/simmer-gitops/simmer/reconciler"
	"github.com/simmer-gitops/simmer/reconciler/plan"
)

// hostService returns what simmer.service follows on this machine. Its URL is "" if it is not set up.
// With a SIMMER_REPO of the caller's it borrows nothing, so that no credential goes to another server.
func hostService(c *console) (*watchFlags, error) {
	var service watchFlags
	var command cobra.Command
	service.add(&command)
	if err := flagsFromEnvironment(command.Flags(), c.getenv); err != nil || service.remote.url != "" {
		return &service, err
	}
	settings := host.Settings("/")
	return &service, flagsFromEnvironment(command.Flags(), func(variable string) string { return settings[variable] })
}

// watchedBranch plans this machine against the head of the branch that it follows.
func (f *comparison) watchedBranch(ctx context.Context, c *console, service *watchFlags, kind factory.Kind) (*plan.Plan, error) {
	source, err := service.remote.open()
	if err != nil {
		return nil, err
	}
	defer source.Close()
	options := service.options
	options.Source, options.Log, options.PausedBranch = source, c.log(), service.remote.pausedBranch
	options.Name, options.SecretsDir = cmp.Or(f.name, kind.DefaultName), f.secretsDir
	options.Adopt, options.RequireApproval = f.adopt, f.requireApproval

	connection := connectionOf(options)
	connection.Name = f.name
	nodes, err := kind.Watch(ctx, connection)
	if err != nil {
		return nil, err
	}
	defer nodes.Close()
	head, goal, err := reconciler.Watched(ctx, options, nodes)
	switch {
	case err != nil:
		return nil, err
	case head.Warnings.HasErrors():
		return nil, fmt.Errorf("the watched branch does not load at %.12s: %w", head.Commit, tally(head.Warnings.Of(diag.Error)))
	case len(head.Repository.Pools) == 0:
		return nil, fmt.Errorf("the watched branch has no pool at %.12s, so there is nothing to compare this machine with; check SIMMER_PATH", head.Commit)
	}
	observation, err := nodes.Observe(ctx, goal)
	if err != nil {
		return nil, err
	}
	head.Diffs = f.diffs
	return plan.ForFleet(head, observation), nil
}
