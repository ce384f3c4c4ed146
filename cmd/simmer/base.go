package main

import (
	"context"

	"github.com/simmer-gitops/simmer/internal/baseline"
	"github.com/simmer-gitops/simmer/internal/plan"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/sources"
)

func (f *comparison) againstBase(ctx context.Context, head plan.Head, checkout *sources.Checkout, kind fleetKind) (*plan.Plan, error) {
	if err := f.fleet.provider.checkPools(head.Repository); err != nil {
		return nil, err
	}
	options := policy.Options{Fetch: f.options().Fetch, Cache: f.cache}
	past, warnings, err := baseline.Past(ctx, checkout, f.base, head.Repository, options)
	if err != nil {
		return nil, err
	}
	head.Warnings = append(head.Warnings, warnings...)
	return plan.ForBase(head, past, kind.traits, f.adopt), nil
}
