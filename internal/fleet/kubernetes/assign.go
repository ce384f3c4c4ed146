package kubernetes

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// Assign takes a node one step on: it hands the change to the agent, or claims the node for a drain first.
func (f *Fleet) Assign(ctx context.Context, assignment fleet.Assignment) error {
	if !f.acts {
		return errors.New("the cluster is only being watched")
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	s := f.seen.situation(f.options.owner(), assignment.Target.Name)
	if s.slot != nil {
		// The mirror of the ledger can be behind that of the NodeConfig.
		if l, err := f.fetchLedger(ctx); err != nil {
			return err
		} else if held := l.Slots[s.node.Name]; held == nil || held.ID != s.slot.ID {
			return fleet.ErrStale
		}
	}
	if assignment.Withdraw {
		defer f.changed.Raise()
		if s.object == nil {
			return staleOnConflict(f.release(ctx, s))
		}
		return f.decide(ctx, s.object, withdrawn(s.slot.ID))
	}
	target, err := f.configs.publish(ctx, assignment.Target.Pool.Config)
	if err != nil {
		return err
	}
	level, id := assignment.Target.Change.Level, rand.Text()
	if s.slot != nil {
		id = s.slot.ID
	} else if level.TakesSlot() {
		if err := f.takeSlot(ctx, s, id, assignment.Target); err != nil {
			return err
		}
	}
	claim := s.claim()
	if drains(level) && claim == nil {
		claim = withSettings(nodeconfig.Claim{ID: id, Since: time.Now().UTC(), Retry: assignment.Requests.Retry}, assignment.Target.Pool)
		return f.decide(ctx, s.object, func(spec *nodeconfig.Spec) { spec.Target, spec.Claim, spec.Assignment = target, claim, nil })
	}
	if claim != nil {
		if err := f.recheck(ctx, s, assignment.Target); err != nil {
			return err
		}
	}
	offer := offerOf(assignment, id, s.object.Status.Current, target)
	edit := func(spec *nodeconfig.Spec) {
		spec.Target, spec.Claim, spec.Assignment, spec.Blocked = target, claim, offer, nil
	}
	// The first offer shows the loop a fault that all would meet. The rest of a wave need not wait for each other.
	if level.TakesSlot() || f.wave == nil {
		f.wave = cmp.Or(f.wave, newWave())
		return f.decide(ctx, s.object, edit)
	}
	f.wave.Go(func() error {
		ctx, cancel := context.WithTimeout(f.ctx, requestTimeout)
		defer cancel()
		defer f.changed.Raise()
		if err := f.decide(ctx, s.object, edit); err != nil && !errors.Is(err, fleet.ErrStale) {
			return fmt.Errorf("starting %s: %w", s.object.Name, err)
		}
		return nil
	})
	return nil
}

func newWave() *errgroup.Group {
	wave := &errgroup.Group{}
	wave.SetLimit(workers)
	return wave
}

// endWave waits for the offers that are being written.
func (f *Fleet) endWave() error {
	wave := f.wave
	if f.wave = nil; wave == nil {
		return nil
	}
	return wave.Wait()
}

func staleOnConflict(err error) error {
	if apierrors.IsConflict(err) {
		return fleet.ErrStale
	}
	return err
}

func offerOf(assignment fleet.Assignment, id string, current *nodeconfig.Reference, target nodeconfig.Reference) *nodeconfig.Assignment {
	offer := &nodeconfig.Assignment{
		Assignment: assignment.ForNode(), ID: id, Since: time.Now().UTC(), To: target, FirstBootOnly: assignment.Target.Pool.Config.FirstBootOnly,
	}
	offer.Assignment.To, offer.From = nil, ""
	if current != nil {
		offer.From = string(current.Ref)
	}
	return offer
}

// takeSlot enters a slot, unless the ledger holds something that the observation did not know of.
func (f *Fleet) takeSlot(ctx context.Context, s situation, id string, target fleet.Target) error {
	seen := f.seen.ledger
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
func (f *Fleet) recheck(ctx context.Context, s situation, target fleet.Target) error {
	n, err := f.fetchNode(ctx, target.Name)
	if err != nil {
		return err
	}
	if n == nil || n.UID != s.node.UID || n.held || n.down(s.owner, false) != target.Down {
		return fleet.ErrStale
	}
	pods, err := f.fetchPods(ctx, target.Name)
	if err != nil || n.cordoned && len(f.survey(n, s.claim(), pods)) == 0 {
		return err
	}
	again := *s.claim()
	again.Drained = false
	if err := f.decide(ctx, s.object, func(spec *nodeconfig.Spec) { spec.Claim = &again }); err != nil {
		return err
	}
	return fleet.ErrStale
}

// decide writes a spec, unless it or the agent's report has changed since the observation.
func (f *Fleet) decide(ctx context.Context, seen *nodeconfig.NodeConfig, edit func(*nodeconfig.Spec)) error {
	for object := seen; ; {
		err := f.writeSpec(ctx, object, edit)
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return err
		}
		if object, err = f.fetchObject(ctx, seen.Name); err != nil {
			return err
		}
		// An agent that only answers the last write changes nothing that was decided on.
		if object == nil || object.UID != seen.UID || object.Generation != seen.Generation || !sameReport(object.Status, seen.Status) {
			return fleet.ErrStale
		}
	}
}

func sameReport(a, b nodeconfig.Status) bool {
	return reflect.DeepEqual(a.Report, b.Report) && a.Assignment == b.Assignment && a.Ended == b.Ended && a.Stuck == b.Stuck
}
