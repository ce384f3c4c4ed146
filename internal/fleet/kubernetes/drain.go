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
func (f *Fleet) drain(ctx context.Context, s situation) error {
	if err := f.followWorkloads(ctx); err != nil {
		return err
	}
	name, claim := s.node.Name, s.claim()
	left := f.survey(s.node, claim, f.workloads.on(name))
	if len(left) == 0 {
		pods, err := f.fetchPods(ctx, name)
		if err != nil {
			return err
		}
		left = f.survey(s.node, claim, pods)
	}
	wait := evictionRetry
	if !claim.Deadline.IsZero() {
		wait = min(wait, time.Until(claim.Deadline))
	}
	switch {
	case len(left) == 0:
		err := f.writeClaim(ctx, s.object, func(claim *nodeconfig.Claim) { claim.Drained = true })
		if err == nil {
			f.events.record(s.object, corev1.EventTypeNormal, "Drained", "Drained for the change to "+s.object.Spec.Target.ID)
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
func (f *Fleet) evictAll(ctx context.Context, s situation, left survey) {
	name, refusal := s.node.Name, ""
	// A budget's status is behind our own evictions.
	spent := map[*budget]int32{}
	for _, l := range left {
		if l.DeletionTimestamp != nil {
			f.workloads.yields.prolong(l.pod, f.workloads.budgetsIn(l.Namespace), time.Now())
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
			f.workloads.yields.note(l.budgets[0], time.Now())
		}
		if next, _ := f.known(name).chore(); next != drainChore || ctx.Err() != nil {
			return
		}
		switch err := f.evict(ctx, l.pod); {
		case err == nil:
			if len(l.budgets) == 1 && !l.ready {
				f.workloads.yields.note(l.budgets[0], time.Now())
			}
			f.options.Log.Debug("evicted", "node", name, "pod", l.String())
		case apierrors.IsNotFound(err), apierrors.IsConflict(err), apierrors.IsTooManyRequests(err) && len(l.budgets) > 0:
		case refusal == "":
			refusal = fmt.Sprintf("the pod %s cannot be evicted: %v", l, err)
		}
	}
	if last, _ := f.refusals.Swap(name, refusal); refusal != "" && last != refusal {
		f.options.Log.Warn(refusal, "node", name)
		f.changed.Raise()
	}
}

func (o *Observer) refusal(node string) string {
	stored, _ := o.refusals.Load(node)
	refusal, _ := stored.(string)
	return refusal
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

func (f *Fleet) giveUp(ctx context.Context, s situation, left survey) error {
	blocked := newBlocked(s, left, f.refusal(s.node.Name), f.capacity(f.snapshot()), f.workloads.on(s.node.Name))
	err := f.writeSpec(ctx, s.object, func(spec *nodeconfig.Spec) {
		withdrawn(s.slot.ID)(spec)
		spec.Blocked = blocked
	})
	if err == nil {
		f.events.record(s.object, corev1.EventTypeWarning, "DrainTimedOut", blocked.Reason)
	}
	return err
}
