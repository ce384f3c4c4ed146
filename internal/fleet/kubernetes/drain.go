package kubernetes

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
)

// evictionRetry is for refusals that no watch tells the end of, such as a webhook's.
const evictionRetry = 5 * time.Second

// drain takes a drain as far as it can go for now. A change to a pod or budget brings it back.
func (f *Fleet) drain(ctx context.Context, s nodeState) error {
	if err := f.followWorkloads(ctx); err != nil {
		return err
	}
	name, claim := s.node.Name, s.claim()
	left := f.podsToEvict(s.node, claim, f.workloads.podsOn(name))
	if len(left) == 0 {
		pods, err := f.fetchPods(ctx, name)
		if err != nil {
			return err
		}
		left = f.podsToEvict(s.node, claim, pods)
	}
	wait := evictionRetry
	if !claim.Deadline.IsZero() {
		wait = min(wait, time.Until(claim.Deadline))
	}
	switch {
	case len(left) == 0:
		err := f.writeClaim(ctx, s.nodeConfig, func(claim *nodeconfig.Claim) { claim.Drained = true })
		if err == nil {
			f.events.record(s.nodeConfig, corev1.EventTypeNormal, "Drained", "Drained for the change to "+s.nodeConfig.Spec.Target.ID)
		}
		return err
	case wait <= 0:
		return f.giveUp(ctx, s, left)
	}
	f.queue.AddAfter(name, wait)
	f.evictAll(ctx, s, left)
	return nil
}

// evictAll evicts the pods that may go now.
func (f *Fleet) evictAll(ctx context.Context, s nodeState, left evictionList) {
	name, evictionError := s.node.Name, ""
	// A budget's status is behind our own evictions.
	spent := map[*budget]int32{}
	for _, l := range left {
		if l.DeletionTimestamp != nil {
			f.workloads.recentEvictions.extend(l.pod, f.workloads.budgetsIn(l.Namespace), time.Now())
			continue
		}
		if l.forbidden != "" || len(l.budgets) > 1 {
			continue
		}
		// Whether a pod that is not ready may go is for the API server to say.
		if len(l.budgets) == 1 && l.ready {
			if spent[l.budgets[0]]++; spent[l.budgets[0]] > l.budgets[0].allowed {
				continue
			}
			f.workloads.recentEvictions.record(l.budgets[0], time.Now())
		}
		if next, _ := f.known(name).nextAction(); next != actionDrain || ctx.Err() != nil {
			return
		}
		switch err := f.evict(ctx, l.pod); {
		case err == nil:
			if len(l.budgets) == 1 && !l.ready {
				f.workloads.recentEvictions.record(l.budgets[0], time.Now())
			}
			f.options.Log.Debug("evicted", "node", name, "pod", l.String())
		case apierrors.IsNotFound(err), apierrors.IsConflict(err), apierrors.IsTooManyRequests(err) && len(l.budgets) > 0:
		case evictionError == "":
			evictionError = fmt.Sprintf("the pod %s cannot be evicted: %v", l, err)
		}
	}
	if last, _ := f.refusals.Swap(name, evictionError); evictionError != "" && last != evictionError {
		f.options.Log.Warn(evictionError, "node", name)
		f.changed.Raise()
	}
}

func (o *Observer) evictionError(node string) string {
	stored, _ := o.refusals.Load(node)
	evictionError, _ := stored.(string)
	return evictionError
}

// evict names the pod by its UID, since its successor elsewhere can have the same name.
func (f *Fleet) evict(ctx context.Context, p *pod) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(p.UID)),
	}
	// Left to itself, the client would sleep through a refusal for as long as the server suggests.
	return f.core.PolicyV1().RESTClient().Post().AbsPath("/api/v1").Namespace(p.Namespace).Resource("pods").Name(p.Name).
		SubResource("eviction").MaxRetries(0).Body(eviction).Do(ctx).Error()
}

func (f *Fleet) giveUp(ctx context.Context, s nodeState, left evictionList) error {
	blocked := newBlocked(s, left, f.evictionError(s.node.Name), f.capacity(f.snapshot()), f.workloads.podsOn(s.node.Name))
	err := f.writeSpec(ctx, s.nodeConfig, func(spec *nodeconfig.Spec) {
		withdrawClaim(s.slot.ID)(spec)
		spec.Blocked = blocked
	})
	if err == nil {
		f.events.record(s.nodeConfig, corev1.EventTypeWarning, "DrainTimedOut", blocked.Reason)
	}
	return err
}
