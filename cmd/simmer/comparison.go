package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/spf13/cobra"

	"github.com/simmer-gitops/simmer/internal/cli/baseline"
	"github.com/simmer-gitops/simmer/internal/fleet/factory"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/reconciler/rollout"
	"github.com/simmer-gitops/simmer/sources"
)

// comparison says what a working tree is planned against.
type comparison struct {
	loadFlags
	fleet           factory.Settings
	base, name      string
	adopt           policy.Adopt
	requireApproval disruption.Level
	// diffs is set if the plan is to show contents.
	diffs bool
	// mayFollowBranch is set for a `simmer plan` that was given no folder.
	mayFollowBranch bool
}

func (f *comparison) add(command *cobra.Command) {
	command.PreRun = func(_ *cobra.Command, args []string) { f.mayFollowBranch = command.Name() == "plan" && len(args) == 0 }
	f.loadFlags.add(command)
	addFleetFlags(command, &f.fleet)
	addAdoptFlag(command, &f.adopt)
	command.Flags().StringVar(&f.base, "base", "", "the git revision to compare with, by its merge base with HEAD")
	command.Flags().StringVar(&f.name, "name", "", "with --fleet kubernetes or openshift: the controller's --name, if its namespace has several")
}

func (f *comparison) plan(ctx context.Context, c *console, dir string) (*plan.Plan, error) {
	if f.base == "" && f.fleet.Fleet == "" {
		return nil, errors.New("say what to compare with: a git revision (--base HEAD), or live nodes (--fleet)")
	}
	var kind factory.Kind
	var err error
	if f.fleet.Fleet != "" {
		if kind, err = f.fleet.Kind(); err != nil {
			return nil, err
		}
	}
	folder, err := baseline.OpenFolder(dir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	// Live nodes can be planned against from any folder, but a base needs git.
	if folder.Checkout == nil && f.base != "" {
		return nil, folder.NoCheckout
	}
	if folder.Checkout == nil && f.mayFollowBranch && f.fleet.Fleet == "host" {
		service, err := hostService(c)
		if err != nil {
			return nil, err
		}
		if service.remote.url != "" {
			return f.watchedBranch(ctx, c, service, kind)
		}
	}
	f.cache = &policy.Cache{}
	head, err := f.head(ctx, c, folder.Tree, folder.Checkout)
	switch {
	case err != nil:
		return nil, err
	case f.base == "" && len(head.Repository.Pools) == 0:
		return nil, fmt.Errorf("the folder %q has no pool, so there is nothing to compare the nodes with; name the folder that holds the configs", dir)
	case f.base == "":
		return f.againstFleet(ctx, c, head, kind)
	}
	return f.againstBase(ctx, head, folder.Checkout, kind)
}

// head loads the working tree. checkout is nil outside git.
func (f *comparison) head(ctx context.Context, c *console, tree fs.FS, checkout *sources.Checkout) (head plan.Head, err error) {
	head.WorkingTree, head.Gates = true, rollout.Gates{Now: time.Now(), RequireApproval: f.requireApproval}
	head.Diffs = f.diffs
	if checkout != nil {
		commit, err := checkout.Head()
		// Only a base needs the refs.
		if err != nil && !errors.Is(err, sources.ErrReftable) {
			return head, err
		}
		head.Commit = string(commit)
	}
	if head.Repository, head.Warnings, err = f.load(ctx, tree, c.stderr); err != nil {
		return head, loadError{err, head.Warnings}
	}
	return head, nil
}

func (f *comparison) againstFleet(ctx context.Context, c *console, head plan.Head, kind factory.Kind) (*plan.Plan, error) {
	nodes, err := kind.Watch(ctx, factory.Connection{Name: f.name, Log: c.log()})
	if err != nil {
		return nil, err
	}
	defer nodes.Close()
	observation, err := nodes.Observe(ctx, fleet.Goal{Repository: head.Repository, Adopt: f.adopt, WithoutSecrets: f.secretsDir == ""})
	if err != nil {
		return nil, err
	}
	return plan.ForFleet(head, observation), nil
}
