package kubernetes

import (
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// place puts a node in the pool that its labels give it, unless its last pool is not yet done with it.
func (v *view) place(s situation) fleet.Target {
	target := v.assessor.Place(s.node.Name, s.node.Labels)
	if pool := v.boundTo(s); pool != nil && pool != target.Pool {
		target.SetPool(pool)
		target.Hold = fleet.Reason{}
	}
	return target
}

// boundTo returns the pool whose slot a node may be using, or whose config it
// has failed. New labels must free neither the budget nor the halt.
func (v *view) boundTo(s situation) *policy.Pool {
	repository := v.goal.Repository
	switch {
	case repository == nil || s.rival != "":
		return nil
	case s.slot != nil && (s.object == nil || s.slot.Lent || s.work() != nil):
		return repository.Pool(s.slot.Pool)
	case s.object == nil:
		return nil
	}
	pool, status := repository.Pool(s.object.Spec.Pool), &s.object.Status
	if s.open() != nil {
		return pool
	}
	// Assess places the failed node of a pool that was renamed.
	if status.Failure == nil || pool == nil {
		return nil
	}
	inLastPool := fleet.NewTarget(s.node.Name, pool)
	return v.assessor.PoolOfFailure(&inLastPool, &node.Failure{Config: status.Failure.Config}, status.Requests)
}
