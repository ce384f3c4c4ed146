package kubernetes

import (
	"context"
	"crypto/rand"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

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
	if err := f.confirmSlot(ctx, s); err != nil {
		return err
	}
	desired, err := f.configs.publish(ctx, target.Desired)
	if err != nil {
		return err
	}
	id, err := f.assignmentID(ctx, s, target)
	if err != nil {
		return err
	}
	claim := s.claim()
	if claim == nil && drains(target.Change.Level) {
		claim = withDrainSettings(nodeconfig.Claim{ID: id, Since: time.Now().UTC(), Retry: assignment.Requests.Retry}, target.Pool)
		return f.decide(ctx, s.nodeConfig, func(spec *nodeconfig.Spec) {
			spec.Target = desired
			spec.Claim = claim
			spec.Assignment = nil
		})
	}
	if claim != nil {
		if err := f.recheck(ctx, s, target); err != nil {
			return err
		}
	}
	offer := offerOf(assignment, id, s.nodeConfig.Status.Current, desired)
	return f.offer(ctx, s.nodeConfig, target.Change.Level, func(spec *nodeconfig.Spec) {
		spec.Target = desired
		spec.Claim = claim
		spec.Assignment = offer
		spec.Blocked = nil
	})
}

// Withdraw has the workers uncordon the node and free its slot.
func (f *Fleet) Withdraw(ctx context.Context, target fleet.Target) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	s := f.last.stateOf(target.Name)
	if err := f.confirmSlot(ctx, s); err != nil {
		return err
	}
	defer f.changed.Raise()
	if s.nodeConfig == nil {
		return staleOnConflict(f.release(ctx, s))
	}
	return f.decide(ctx, s.nodeConfig, withdrawClaim(s.slot.ID))
}

// confirmSlot asks the API server whether the node still has the slot that it was seen with, if any.
// The mirror of the ledger can be behind that of the NodeConfig.
func (f *Fleet) confirmSlot(ctx context.Context, s nodeState) error {
	if s.slot == nil {
		return nil
	}
	l, err := f.fetchLedger(ctx)
	if err != nil {
		return err
	}
	if held := l.Slots[s.node.Name]; held == nil || held.ID != s.slot.ID {
		return fleet.ErrStale
	}
	return nil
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
	return id, f.takeSlot(ctx, s, id, target)
}

// offer writes an assignment. The first after an observation shows the loop a fault that all
// would meet. The rest of a wave need not wait for each other, and are written in the background.
func (f *Fleet) offer(
	ctx context.Context, nodeConfig *nodeconfig.NodeConfig, level disruption.Level, edit func(*nodeconfig.Spec),
) error {
	if first := f.offerWriter.begin(); first || level.TakesSlot() {
		return f.decide(ctx, nodeConfig, edit)
	}
	f.offerWriter.send(nodeConfig.Name, func() error {
		ctx, cancel := context.WithTimeout(f.ctx, requestTimeout)
		defer cancel()
		defer f.changed.Raise()
		return f.decide(ctx, nodeConfig, edit)
	})
	return nil
}

func staleOnConflict(err error) error {
	if apierrors.IsConflict(err) {
		return fleet.ErrStale
	}
	return err
}

func offerOf(assignment fleet.Assignment, id string, current *nodeconfig.Reference, target nodeconfig.Reference) *nodeconfig.Assignment {
	offer := &nodeconfig.Assignment{
		Assignment: assignment.ForNode(), ID: id, Since: time.Now().UTC(), To: target, FirstBootOnly: assignment.Target.Desired.FirstBootOnly,
	}
	offer.Assignment.To, offer.From = nil, ""
	if current != nil {
		offer.From = string(current.Ref)
	}
	return offer
}

// takeSlot enters a slot, unless the ledger holds something that the observation did not know of.
func (f *Fleet) takeSlot(ctx context.Context, s nodeState, id string, target fleet.Target) error {
	seen := f.last.seen.ledger
	err := f.amend(ctx, func(l *ledger) error {
		if l.Epoch != seen.Epoch+f.taken || seen.UID != "" && l.UID != seen.UID {
			return fleet.ErrStale
		}
		l.Epoch++
		l.Slots[target.Name] = &slot{
			ID: id, UID: s.node.UID, Pool: target.Pool.Name, Group: target.Change.Group, Level: target.Change.Level,
			Since: time.Now().UTC().Truncate(time.Second), BootID: s.node.bootID,
		}
		return nil
	})
	if err == nil {
		f.taken++
	}
	return err
}

// recheck asks the API server whether the node is still cordoned, empty, and as the loop saw it.
func (f *Fleet) recheck(ctx context.Context, s nodeState, target fleet.Target) error {
	n, err := f.fetchNode(ctx, target.Name)
	if err != nil {
		return err
	}
	if n == nil || n.UID != s.node.UID || n.held || n.down(s.owner, false).Kind != target.Down.Kind {
		return fleet.ErrStale
	}
	pods, err := f.fetchPods(ctx, target.Name)
	if err != nil || n.cordoned && len(f.podsToEvict(n, s.claim(), pods)) == 0 {
		return err
	}
	again := *s.claim()
	again.Drained = false
	if err := f.decide(ctx, s.nodeConfig, func(spec *nodeconfig.Spec) { spec.Claim = &again }); err != nil {
		return err
	}
	return fleet.ErrStale
}

// decide writes a spec, unless it or the agent's report has changed since the observation.
func (f *Fleet) decide(ctx context.Context, seen *nodeconfig.NodeConfig, edit func(*nodeconfig.Spec)) error {
	for nodeConfig := seen; ; {
		err := f.writeSpec(ctx, nodeConfig, edit)
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return err
		}
		if nodeConfig, err = f.fetchObject(ctx, seen.Name); err != nil {
			return err
		}
		// An agent that only answers the last write changes nothing that was decided on.
		if nodeConfig == nil || nodeConfig.UID != seen.UID || nodeConfig.Generation != seen.Generation || !sameReport(nodeConfig.Status, seen.Status) {
			return fleet.ErrStale
		}
	}
}

func sameReport(a, b nodeconfig.Status) bool {
	return reflect.DeepEqual(a.Report, b.Report) && a.Assignment == b.Assignment && a.Ended == b.Ended && a.Stuck == b.Stuck
}
