package kubernetes

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
)

// work does chores until the fleet is closed. No two workers have the same node at once.
func (f *Fleet) work() {
	for {
		name, closed := f.queue.Get()
		if closed {
			return
		}
		ctx, cancel := context.WithTimeout(f.ctx, requestTimeout)
		did, err := f.tend(ctx, name)
		cancel()
		switch {
		case err == nil || f.ctx.Err() != nil:
			f.queue.Forget(name)
		case apierrors.IsConflict(err):
			f.queue.AddRateLimited(name)
		default:
			f.options.Log.Warn(string(did)+" failed, and will be tried again", "node", name, "error", err)
			f.queue.AddRateLimited(name)
		}
		f.queue.Done(name)
	}
}

func (f *Fleet) known(name string) situation {
	c := f.cluster
	c.mu.RLock()
	defer c.mu.RUnlock()
	return newSituation(f.options.owner(), c.nodes.items[name], c.objects.items[name], orBlank(c.ledgers.items[f.options.recordName()]).Slots[name])
}

// fetchSituation asks the API server. The order is the reverse of a release, which writes
// the NodeConfig, the Node and then the ledger: so a controller that finds the slot still
// held, and then stalls, has its writes refused once another has given the slot up.
func (f *Fleet) fetchSituation(ctx context.Context, name string) (situation, error) {
	n, err := f.fetchNode(ctx, name)
	if err != nil {
		return situation{}, err
	}
	object, err := f.fetchObject(ctx, name)
	if err != nil {
		return situation{}, err
	}
	l, err := f.fetchLedger(ctx)
	return newSituation(f.options.owner(), n, object, l.Slots[name]), err
}

// tend does a node's next chore, if it has one. Each write brings the node back into the queue.
func (f *Fleet) tend(ctx context.Context, name string) (chore, error) {
	s := f.known(name)
	next, at := s.chore()
	// A drain is tended at each change to a pod or budget, and evictions have preconditions of their own.
	if next != noChore && next != drainChore {
		var err error
		if s, err = f.fetchSituation(ctx, name); err != nil {
			return next, err
		}
		defer f.changed.Raise()
		next, at = s.chore()
	}
	switch next {
	case noChore:
		if !at.IsZero() {
			f.queue.AddAfter(name, time.Until(at))
		}
	case revokeChore:
		return next, f.writeSpec(ctx, s.object, withdrawn(s.open().ID))
	case withdrawChore:
		return next, f.writeSpec(ctx, s.object, withdrawn(s.slot.ID))
	case buryChore:
		return next, f.bury(ctx, name, s)
	case cordonChore:
		return next, f.cordonFor(ctx, s)
	case drainChore:
		return next, f.drain(ctx, s)
	case releaseChore:
		return next, f.release(ctx, s)
	}
	return next, nil
}

func (f *Fleet) cordonFor(ctx context.Context, s situation) error {
	if err := f.followWorkloads(ctx); err != nil {
		return err
	}
	if !s.node.cordoned {
		cordoned, err := f.cordon(ctx, s.node, s.owner)
		if err != nil {
			return err
		}
		f.cluster.nodes.learn(cordoned)
		f.options.Log.Info("cordoned", "node", s.node.Name)
		f.events.record(s.object, corev1.EventTypeNormal, "Cordoned", "Cordoned for the change to "+s.object.Spec.Target.ID)
	}
	if s.claim().Cordoned {
		return nil
	}
	return f.writeClaim(ctx, s.object, func(claim *nodeconfig.Claim) {
		claim.Cordoned, claim.Workloads = true, f.survey(s.node, claim, f.workloads.on(s.node.Name)).workloads()
	})
}

func (f *Fleet) release(ctx context.Context, s situation) (err error) {
	n, claim := s.node, s.claim()
	if claim != nil && drains(s.slot.Level) && !claim.Cordoned && !n.cordoned && n.mark == "" {
		// A stalled controller may be about to cordon. Any write to the Node makes that fail.
		if n, err = f.patchNode(ctx, n, &s.owner, nil); err != nil {
			return err
		}
	}
	if n.mark == s.owner {
		lifts := n.cordonedBy(s.owner)
		if n, err = f.uncordon(ctx, n, s.owner); err != nil {
			return err
		}
		if f.cluster.nodes.learn(n); lifts {
			f.options.Log.Info("uncordoned", "node", n.Name)
			f.events.recordFor(n.Name, n.UID, corev1.EventTypeNormal, "Uncordoned", "Back in service")
		}
	}
	if s.slot == nil {
		return nil
	}
	if claim != nil && claim.Cordoned && !claim.Uncordoned && !n.cordoned {
		if err := f.writeClaim(ctx, s.object, func(claim *nodeconfig.Claim) { claim.Uncordoned = true }); err != nil {
			return err
		}
	}
	f.refusals.Delete(n.Name)
	return f.amend(ctx, func(l *ledger) error {
		l.free(n.Name, s.slot)
		return nil
	})
}

// bury enters a loss in the ledger before it deletes the NodeConfig that is the evidence of it.
func (f *Fleet) bury(ctx context.Context, name string, s situation) error {
	if s.lost() || s.slotOrphaned() {
		err := f.amend(ctx, func(l *ledger) error {
			if s.slotOrphaned() {
				l.free(name, s.slot)
			}
			if s.lost() && !slices.Contains(l.Losses, lossOf(s.object)) {
				l.Losses, l.Epoch = append(l.Losses, lossOf(s.object)), l.Epoch+1
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	f.refusals.Delete(name)
	if !s.objectOrphaned() {
		return nil
	}
	err := f.objects.Delete(ctx, name, *metav1.NewPreconditionDeleteOptions(string(s.object.UID)))
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	f.cluster.objects.forget(s.object)
	return nil
}
