// Package local holds what the sandbox and host fleets share: both change their machines from this process.
package local

import (
	"context"

	"github.com/simmer-gitops/simmer/internal/node/worker"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// Observe fills in a placed target from its worker, and returns the requests that the machine has seen.
func Observe(ctx context.Context, w *worker.Worker, assessor *fleet.Assessor, target *fleet.Target) node.Requests {
	var config *render.Config
	if target.Pool != nil {
		config = target.Pool.Config
	}
	status := w.Status(ctx, config)
	if status.ReadErr == nil || status.Report.Work != nil {
		assessor.Assess(target, status.Report)
	}
	if status.Stuck != nil {
		target.Stuck = status.Stuck.Error()
	}
	return status.Report.Requests
}
