package kubernetes

import (
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// place puts a node in the pool that its labels give it, unless its last pool is not yet done with it.
func (v *view) place(s nodeState) fleet.Target {
	target := v.assessor.Place(s.node.Name, s.node.Labels)
	if pool := v.pinnedPool(s); pool != nil && pool != target.Pool {
		target.SetPool(pool)
		target.Hold = fleet.LackOfSecrets(pool)
	}
	return target
}

// pinnedPool returns the pool whose slot a node may be using, or whose config it
// has failed. Relabelling it must neither free its slot nor lift the halt.
func (v *view) pinnedPool(s nodeState) *policy.Pool {
	repository := v.goal.Repository
	switch {
	case repository == nil || s.otherOwner != "":
		return nil
	case s.slot != nil && (s.nodeConfig == nil || s.slot.Lent || s.work() != nil):
		return repository.Pool(s.slot.Pool)
	case s.nodeConfig == nil:
		return nil
	}
	pool := repository.Pool(s.nodeConfig.Spec.Pool)
	status := &s.nodeConfig.Status
	if s.openAssignment() != nil {
		return pool
	}
	// Assess places the failed node of a pool that was renamed.
	if status.Failure == nil || pool == nil {
		return nil
	}
	inLastPool := fleet.NewTarget(s.node.Name, pool)
	return v.assessor.PoolOfFailure(&inLastPool, &node.Failure{Config: status.Failure.Config}, status.Requests)
}
