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
		did, err := f.reconcile(ctx, name)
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

func (f *Fleet) known(name string) nodeState {
	c := f.cluster
	c.mu.RLock()
	defer c.mu.RUnlock()
	return newNodeState(f.options.owner(), c.nodes.items[name], c.nodeConfigs.items[name], orEmpty(c.ledgers.items[f.options.recordName()]).Slots[name])
}

// fetchState asks the API server. The order is the reverse of a release, which writes
// the NodeConfig, the Node and then the ledger: so a controller that finds the slot still
// held, and then stalls, has its writes refused once another has given the slot up.
func (f *Fleet) fetchState(ctx context.Context, name string) (nodeState, error) {
	n, err := f.fetchNode(ctx, name)
	if err != nil {
		return nodeState{}, err
	}
	nodeConfig, err := f.fetchObject(ctx, name)
	if err != nil {
		return nodeState{}, err
	}
	l, err := f.fetchLedger(ctx)
	return newNodeState(f.options.owner(), n, nodeConfig, l.Slots[name]), err
}

// reconcile does a node's next chore, if it has one. Each write brings the node back into the queue.
func (f *Fleet) reconcile(ctx context.Context, name string) (action, error) {
	s := f.known(name)
	next, at := s.nextAction()
	// A drain is tended at each change to a pod or budget, and evictions have preconditions of their own.
	if next != actionNone && next != actionDrain {
		var err error
		if s, err = f.fetchState(ctx, name); err != nil {
			return next, err
		}
		defer f.changed.Raise()
		next, at = s.nextAction()
	}
	switch next {
	case actionNone:
		if !at.IsZero() {
			f.queue.AddAfter(name, time.Until(at))
		}
	case actionRevoke:
		return next, f.writeSpec(ctx, s.nodeConfig, withdrawClaim(s.openAssignment().ID))
	case actionWithdraw:
		return next, f.writeSpec(ctx, s.nodeConfig, withdrawClaim(s.slot.ID))
	case actionCleanUp:
		return next, f.cleanUp(ctx, name, s)
	case actionCordon:
		return next, f.cordonFor(ctx, s)
	case actionDrain:
		return next, f.drain(ctx, s)
	case actionRelease:
		return next, f.release(ctx, s)
	}
	return next, nil
}

func (f *Fleet) cordonFor(ctx context.Context, s nodeState) error {
	if err := f.followWorkloads(ctx); err != nil {
		return err
	}
	if !s.node.cordoned {
		cordoned, err := f.cordon(ctx, s.node, s.owner)
		if err != nil {
			return err
		}
		f.cluster.nodes.addFromResponse(cordoned)
		f.options.Log.Info("cordoned", "node", s.node.Name)
		f.events.record(s.nodeConfig, corev1.EventTypeNormal, "Cordoned", "Cordoned for the change to "+s.nodeConfig.Spec.Target.ID)
	}
	if s.claim().Cordoned {
		return nil
	}
	return f.writeClaim(ctx, s.nodeConfig, func(claim *nodeconfig.Claim) {
		claim.Cordoned, claim.Workloads = true, f.podsToEvict(s.node, claim, f.workloads.podsOn(s.node.Name)).workloads()
	})
}

func (f *Fleet) release(ctx context.Context, s nodeState) (err error) {
	n, claim := s.node, s.claim()
	if claim != nil && drains(s.slot.Level) && !claim.Cordoned && !n.cordoned && n.cordonOwner == "" {
		// A stalled controller may be about to cordon. Any write to the Node makes that fail.
		if n, err = f.patchNode(ctx, n, &s.owner, nil); err != nil {
			return err
		}
	}
	if n.cordonOwner == s.owner {
		lifts := n.cordonedBy(s.owner)
		if n, err = f.uncordon(ctx, n, s.owner); err != nil {
			return err
		}
		if f.cluster.nodes.addFromResponse(n); lifts {
			f.options.Log.Info("uncordoned", "node", n.Name)
			f.events.recordFor(n.Name, n.UID, corev1.EventTypeNormal, "Uncordoned", "Back in service")
		}
	}
	if s.slot == nil {
		return nil
	}
	if claim != nil && claim.Cordoned && !claim.Uncordoned && !n.cordoned {
		if err := f.writeClaim(ctx, s.nodeConfig, func(claim *nodeconfig.Claim) { claim.Uncordoned = true }); err != nil {
			return err
		}
	}
	f.refusals.Delete(n.Name)
	return f.amend(ctx, func(l *ledger) error {
		l.free(n.Name, s.slot)
		return nil
	})
}

// cleanUp enters a loss in the ledger before it deletes the NodeConfig that is the evidence of it.
func (f *Fleet) cleanUp(ctx context.Context, name string, s nodeState) error {
	if s.deletedWhileChanging() || s.slotOrphaned() {
		err := f.amend(ctx, func(l *ledger) error {
			if s.slotOrphaned() {
				l.free(name, s.slot)
			}
			if s.deletedWhileChanging() && !slices.Contains(l.DeletedNodes, deletedNodeOf(s.nodeConfig)) {
				l.DeletedNodes, l.Epoch = append(l.DeletedNodes, deletedNodeOf(s.nodeConfig)), l.Epoch+1
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	f.refusals.Delete(name)
	if !s.nodeConfigOrphaned() {
		return nil
	}
	err := f.nodeConfigs.Delete(ctx, name, *metav1.NewPreconditionDeleteOptions(string(s.nodeConfig.UID)))
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	f.cluster.nodeConfigs.remove(s.nodeConfig)
	return nil
}
