package main

import (
	"context"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/baseline"
	"github.com/simmer-gitops/simmer/internal/plan"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/sources"
)

func (f *comparison) againstBase(ctx context.Context, head plan.Head, checkout *sources.Checkout, kind fleetKind) (*plan.Plan, error) {
	if err := f.fleet.provider.checkPools(head.Repository); err != nil {
		return nil, err
	}
	base, err := baseline.Load(ctx, checkout, f.base, policy.Options{Fetch: f.options().Fetch, Cache: f.cache})
	if err != nil {
		return nil, err
	}
	head.Warnings = append(head.Warnings, base.Warnings...)
	records, err := baseline.Records(checkout, f.base)
	if err != nil {
		head.Warnings.Warnf(diag.Position{}, "there are no node counts, as the notes cannot be read: %v", err)
	}
	planned := plan.ForBase(head, string(base.Commit), base.Repository, kind.traits)
	planned.AddRecords(records)
	return planned, nil
}
