package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/cli/baseline"
	"github.com/simmer-gitops/simmer/internal/fleet/factory"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/sources"
)

func (f *comparison) againstBase(ctx context.Context, head plan.Head, checkout *sources.Checkout, kind factory.Kind) (*plan.Plan, error) {
	if err := f.fleet.Provider.CheckPools(head.Repository); err != nil {
		return nil, err
	}
	mergeBase, err := checkout.Base(f.base)
	if err != nil {
		return nil, err
	}
	tip, err := checkout.Tip(f.base)
	if err != nil {
		return nil, err
	}
	if tip.Commit == mergeBase.Commit {
		return f.planFrom(ctx, head, checkout, mergeBase, kind, "")
	}

	// The base branch has moved on, and its changes can make those of the working tree heavier.
	mergedTree, err := checkout.MergedTree(mergeBase.Commit, tip.Commit)
	if err != nil {
		return nil, err
	}
	merged := head
	merged.Repository, _ = policy.Load(ctx, mergedTree, f.loadOptionsForBase())
	if merged.Repository == nil {
		return f.planFrom(ctx, head, checkout, mergeBase, kind, f.base+" has moved on, and merging it here gives a conflict or does not load; rebase")
	}
	own, err := f.planFrom(ctx, head, checkout, mergeBase, kind, "")
	if err != nil {
		return nil, err
	}
	merged.Warnings = slices.Clone(head.Warnings)
	merged.Warnings.Warnf(diag.Position{}, "%s has moved on, and this is the plan of the working tree merged with it, which is heavier", f.base)
	whole, err := f.planFrom(ctx, merged, checkout, tip, kind, "")
	if err != nil || whole.Disruption.Above(own.Disruption) {
		return whole, err
	}
	return own, nil
}

func (f *comparison) loadOptionsForBase() policy.Options {
	return policy.Options{Fetch: f.options().Fetch, Cache: f.cache}
}

// planFrom plans head against one commit. doubt, if set, says why the worst must count.
func (f *comparison) planFrom(ctx context.Context, head plan.Head, checkout *sources.Checkout, from sources.Snapshot, kind factory.Kind, doubt string) (*plan.Plan, error) {
	past, warnings, err := baseline.Load(ctx, checkout, f.base, from, head.Repository, f.loadOptionsForBase())
	if err != nil {
		return nil, err
	}
	past.Uncertainty = cmp.Or(doubt, past.Uncertainty)
	head.Warnings = slices.Concat(head.Warnings, warnings)
	return plan.ForBase(head, past, kind.Traits, f.adopt), nil
}
