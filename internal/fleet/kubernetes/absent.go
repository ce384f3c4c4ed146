package kubernetes

import (
	"context"
	"maps"
	"slices"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// absent returns the targets for deleted Nodes that still halt a pool or hold a slot.
func (v *view) absent(ctx context.Context) ([]fleet.Target, error) {
	var targets []fleet.Target
	for _, l := range v.deletedNodes() {
		if v.goal.Repository == nil {
			target := fleet.DeletedWhileChanging(l.Node, nil, l.Config.ID)
			target.Recorded.Pool = l.Pool
			targets = append(targets, target)
			continue
		}
		pools, err := v.haltedBy(ctx, l)
		if err != nil {
			return nil, err
		}
		for _, pool := range pools {
			targets = append(targets, fleet.DeletedWhileChanging(l.Node, pool, l.Config.ID))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(v.seen.ledger.Slots)) {
		if s := v.stateOf(name); s.slotOrphaned() && !s.deletedWhileChanging() {
			targets = append(targets, v.slotHolder(name, s))
		}
	}
	return targets, nil
}

// deletedNodes are those in the ledger, and those that a worker has yet to enter there.
func (v *view) deletedNodes() []deletedNode {
	deletedNodes := slices.Clone(v.seen.ledger.DeletedNodes)
	for name := range v.seen.nodeConfigs {
		if s := v.stateOf(name); s.deletedWhileChanging() && !slices.Contains(deletedNodes, deletedNodeOf(s.nodeConfig)) {
			deletedNodes = append(deletedNodes, deletedNodeOf(s.nodeConfig))
		}
	}
	return deletedNodes
}

// slotHolder stands for a deleted Node until a worker has freed its slot.
func (v *view) slotHolder(name string, s nodeState) fleet.Target {
	target := fleet.Target{Name: name, Absence: fleet.Deleted}
	target.Work = &node.Work{Level: s.slot.Level, Step: releasing, Since: s.slot.Since}
	target.TakenUnder = s.slot.Budget
	if s.replacing() {
		target.Replacement = fleet.Surplus
	}
	if v.goal.Repository != nil {
		target.SetPool(v.goal.Repository.Pool(s.slot.Pool))
	} else {
		target.Recorded.Pool = s.slot.Pool
	}
	return target
}

// haltedBy returns the pools that a deleted Node still halts.
func (v *view) haltedBy(ctx context.Context, l deletedNode) ([]*policy.Pool, error) {
	revision, err := v.revision(ctx, l.Config.Ref)
	failure := &node.Failure{Config: l.Config.ID, Revision: revision}
	return v.assessor.HaltedPools(l.Node, failure, node.Requests{Retry: l.Retry}), err
}
