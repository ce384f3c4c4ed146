package kubernetes

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// Start takes a node one step on: it hands the change to the agent, or claims the node for a drain first.
func (f *Fleet) Start(ctx context.Context, assignment fleet.Assignment) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	target := assignment.Target
	s := f.last.stateOf(target.Name)
	if err := f.stores.ledger.confirmSlot(ctx, s); err != nil {
		return err
	}
	aimed, err := f.aim(ctx, s, target)
	if err != nil {
		return err
	}
	id, err := f.assignmentID(ctx, s, target)
	if err != nil {
		return err
	}
	claim := s.claim()
	if claim == nil && drains(target.Change.Level) {
		claim = &nodeconfig.Claim{ID: id, Since: time.Now().UTC(), Retry: assignment.Requests.Retry}
		claim = withDrainSettings(*claim, target.Pool)
		return f.stores.nodeConfigs.updateUnlessStale(ctx, s.nodeConfig, func(spec *nodeconfig.Spec) {
			spec.Target, spec.Grant = aimed.Target, aimed.Grant
			spec.Claim = claim
			spec.Assignment = nil
		})
	}
	if claim != nil {
		if err := f.confirmDrained(ctx, s, target); err != nil {
			return err
		}
	}
	offer := offerOf(assignment, id, s.nodeConfig.Status.Current, aimed.Target)
	return f.offer(ctx, s.nodeConfig, target.Change.Level, func(spec *nodeconfig.Spec) {
		spec.Target, spec.Grant = aimed.Target, aimed.Grant
		spec.Claim = claim
		spec.Assignment = offer
		spec.Blocked = nil
	})
}

// aim publishes a target's config, and returns the node's spec with that as its target.
func (f *Fleet) aim(ctx context.Context, s nodeState, target fleet.Target) (nodeconfig.Spec, error) {
	if !hasConfigFor(target.Pool, target.Name) {
		// Only a loan gets this far, and that needs no new config.
		return s.nodeConfig.Spec, nil
	}
	bundle := f.publisher.key.Bundle(target.Desired)
	if _, err := f.publisher.publish(ctx, bundle); err != nil {
		return nodeconfig.Spec{}, err
	}
	return aimedAt(s.nodeConfig.Spec, bundle, f.last.grantee(s, target.Pool))
}

// Withdraw has the workers uncordon the node and free its slot.
func (f *Fleet) Withdraw(ctx context.Context, target fleet.Target) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	s := f.last.stateOf(target.Name)
	if err := f.stores.ledger.confirmSlot(ctx, s); err != nil {
		return err
	}
	defer f.changed.Raise()
	if s.nodeConfig == nil {
		return staleOnConflict(f.controller.release(ctx, s))
	}
	return f.stores.nodeConfigs.updateUnlessStale(ctx, s.nodeConfig, withdrawClaim(s.slot.ID))
}

// assignmentID is that of the node's slot, which it takes if the change needs one.
func (f *Fleet) assignmentID(ctx context.Context, s nodeState, target fleet.Target) (string, error) {
	if s.slot != nil {
		return s.slot.ID, nil
	}
	id := rand.Text()
	if !target.Change.Level.TakesSlot() {
		return id, nil
	}
	err := f.stores.ledger.takeSlot(ctx, f.last.seen.ledger, f.slotsTaken, target.Name, slot{
		ID:     id,
		UID:    s.node.UID,
		Pool:   target.Pool.Name,
		Group:  target.Change.Group,
		Level:  target.Change.Level,
		BootID: s.node.bootID,
		Budget: target.Pool.Budget,
	})
	if err != nil {
		return "", err
	}
	f.slotsTaken++
	return id, nil
}

// offer writes an assignment. The first after an observation is written at once, so that the loop learns of a fault
// that all would meet, and so is each that takes a slot. The others are written side by side in the background.
func (f *Fleet) offer(
	ctx context.Context, nodeConfig *nodeconfig.NodeConfig, level disruption.Level, edit specEdit,
) error {
	if first := f.offers.begin(); first || level.TakesSlot() {
		err := f.stores.nodeConfigs.updateUnlessStale(ctx, nodeConfig, edit)
		f.offers.noteResult(nodeConfig.Name, err)
		return err
	}
	f.offers.send(nodeConfig.Name, func() error {
		ctx, cancel := context.WithTimeout(f.ctx, requestTimeout)
		defer cancel()
		defer f.changed.Raise()
		return f.stores.nodeConfigs.updateUnlessStale(ctx, nodeConfig, edit)
	})
	return nil
}

// offerOf returns an assignment as a NodeConfig holds it, with Refs in the place of configs.
func offerOf(
	assignment fleet.Assignment, id string, current *nodeconfig.Reference, target nodeconfig.Reference,
) *nodeconfig.Assignment {
	forNode := assignment.ForNode()
	forNode.From, forNode.To = current.Name(), nil
	return &nodeconfig.Assignment{
		Assignment:    forNode,
		ID:            id,
		Since:         time.Now().UTC(),
		To:            target,
		FirstBootOnly: assignment.Target.Desired.FirstBootOnly,
	}
}

// confirmDrained asks the API server whether the node is still cordoned, empty, and as the loop saw it.
// If not, it returns fleet.ErrStale, and has the drain resumed where that would help.
func (f *Fleet) confirmDrained(ctx context.Context, s nodeState, target fleet.Target) error {
	n, err := f.stores.nodes.fetch(ctx, target.Name)
	if err != nil {
		return err
	}
	if n == nil || n.UID != s.node.UID || n.held || n.down(s.owner, false).Kind != target.Down.Kind {
		return fleet.ErrStale
	}
	left, err := f.drainer.fetchPodsToEvict(ctx, n, s.claim())
	if err != nil {
		return err
	}
	if n.cordoned && len(left) == 0 {
		return nil
	}
	undrained := *s.claim()
	undrained.Drained = false
	resumeDrain := func(spec *nodeconfig.Spec) { spec.Claim = &undrained }
	if err := f.stores.nodeConfigs.updateUnlessStale(ctx, s.nodeConfig, resumeDrain); err != nil {
		return err
	}
	return fleet.ErrStale
}
