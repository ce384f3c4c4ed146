package main

import (
	"context"

	"github.com/simmer-gitops/simmer/internal/fleet/openshift"
)

func (k *kubeFlags) openShiftKind() fleetKind {
	options := func(c connection) (openshift.Options, error) {
		shared, err := k.options(c)
		return openshift.Options{Config: shared.Config, Namespace: shared.Namespace, Name: shared.Name, Pod: shared.Pod, Log: shared.Log}, err
	}
	open := func(ctx context.Context, c connection) (closableFleet, error) {
		switch options, err := options(c); {
		case err != nil:
			return nil, err
		case c.acts:
			return openshift.Open(ctx, options)
		default:
			return openshift.Watch(options)
		}
	}
	lead := func(ctx context.Context, c connection, run func(context.Context) error) error {
		options, err := options(c)
		if err != nil {
			return err
		}
		return openshift.Lead(ctx, options, run)
	}
	return fleetKind{traits: openshift.Traits(), name: "default", open: open, lead: lead, noLoans: "the Machine Config Operator does all rebooting there"}
}
