package main

import (
	"context"
	"fmt"

	"github.com/simmer-gitops/simmer/internal/fleet/clusterapi"
	"github.com/simmer-gitops/simmer/internal/fleet/kubernetes"
	"github.com/simmer-gitops/simmer/policy"
)

const clusterAPI = "clusterapi"

// throughClusterAPI returns the opener of a cluster whose nodes Cluster API replaces.
func (p *providerFlags) throughClusterAPI(own *kubeFlags, open func(context.Context, connection) (*kubernetes.Fleet, error)) opener {
	management := own
	if p.management.kubeconfig != "" {
		management = &p.management
	}
	return func(ctx context.Context, c connection) (closableFleet, error) {
		config, err := management.config(c.log)
		if err != nil {
			return nil, fmt.Errorf("the management cluster: %w", err)
		}
		nodes, err := open(ctx, c)
		if err != nil {
			return nil, err
		}
		wrapped, err := clusterapi.Wrap(ctx, nodes, clusterapi.Options{Config: config, Kubeconfig: p.management.kubeconfig, Acts: c.acts, Log: c.log})
		if err != nil {
			nodes.Close()
			return nil, fmt.Errorf("the management cluster: %w", err)
		}
		return wrapped, nil
	}
}

// checkPools refuses what the provider would, for a plan that opens no fleet.
func (p *providerFlags) checkPools(repository *policy.Repository) error {
	if p.name != clusterAPI {
		return nil
	}
	return clusterapi.CheckPools(repository)
}
