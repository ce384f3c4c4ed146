package kubernetes

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	clientset "k8s.io/client-go/kubernetes"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/internal/wait"
)

// evictionRetry is the wait after a refusal whose end no watch would tell of, such as a webhook's.
const evictionRetry = 5 * time.Second

// drainer evicts the pods of cordoned nodes. It never waits for a pod: a change to a pod
// or a budget puts the node back into the queue.
type drainer struct {
	core           clientset.Interface
	cache          *clusterCache
	workloads      *workloads
	evictionErrors *evictionErrors
	nodeConfigs    *nodeConfigStore
	queue          nodeQueue
	events         *recorder
	changed        wait.Signal
	log            *slog.Logger
}

// drain takes a drain as far as it can go for now.
func (d *drainer) drain(ctx context.Context, s nodeState) error {
	if err := d.workloads.ensureWatching(ctx); err != nil {
		return err
	}
	claim := s.claim()
	left := d.workloads.cachedPodsToEvict(s.node, claim)
	if len(left) == 0 {
		// The informer may not have seen a pod that arrived just before the cordon.
		var err error
		left, err = d.fetchPodsToEvict(ctx, s.node, claim)
		if err != nil {
			return err
		}
	}
	retryAfter := evictionRetry
	if !claim.Deadline.IsZero() {
		retryAfter = min(retryAfter, time.Until(claim.Deadline))
	}
	switch {
	case len(left) == 0:
		return d.markDrained(ctx, s)
	case retryAfter <= 0:
		return d.markTimedOut(ctx, s, left)
	}
	d.queue.AddAfter(s.node.Name, retryAfter)
	d.evictAll(ctx, s.node.Name, left)
	return nil
}

// fetchPodsToEvict asks the API server for the pods of a node.
func (d *drainer) fetchPodsToEvict(ctx context.Context, n *clusterNode, claim *nodeconfig.Claim) (evictionList, error) {
	onNode := fields.OneTermEqualSelector("spec.nodeName", n.Name)
	list, err := d.core.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: onNode.String()})
	if err != nil {
		return nil, err
	}
	pods := make([]*pod, len(list.Items))
	for i := range list.Items {
		pods[i] = trimPod(&list.Items[i])
	}
	return d.workloads.podsToEvict(n, claim, pods), nil
}

// evictAll evicts the pods that may go now. It stops as soon as the node is no longer to be drained.
func (d *drainer) evictAll(ctx context.Context, node string, left evictionList) {
	var firstError string
	spent := map[*budget]int32{}
	for _, l := range left {
		if l.DeletionTimestamp != nil {
			d.workloads.recentEvictions.extend(l.pod, d.workloads.budgetsIn(l.Namespace), time.Now())
			continue
		}
		if !d.reserveEviction(l, spent) {
			continue
		}
		if next, _ := d.cache.stateOf(node).nextAction(); next != actionDrain || ctx.Err() != nil {
			return
		}
		if err := d.tryEviction(ctx, node, l); err != nil && firstError == "" {
			firstError = fmt.Sprintf("the pod %s cannot be evicted: %v", l, err)
		}
	}
	if previous := d.evictionErrors.swap(node, firstError); firstError != "" && firstError != previous {
		d.log.Warn(firstError, "node", node)
		d.changed.Raise()
	}
}

// reserveEviction reports whether a pod's eviction is worth asking for, and counts it in spent.
// That count is needed because a budget's status is behind our own evictions.
func (d *drainer) reserveEviction(l podToEvict, spent map[*budget]int32) bool {
	if l.forbidden != "" || len(l.budgets) > 1 {
		return false
	}
	// Whether a pod that is not ready may go is for the API server to say.
	if len(l.budgets) == 0 || !l.ready {
		return true
	}
	b := l.budgets[0]
	spent[b]++
	if spent[b] > b.allowed {
		return false
	}
	d.workloads.recentEvictions.record(b, time.Now())
	return true
}

// tryEviction returns no error if the pod is gone or replaced, or if its budget says to wait.
func (d *drainer) tryEviction(ctx context.Context, node string, l podToEvict) error {
	err := d.evict(ctx, l.pod)
	switch {
	case apierrors.IsNotFound(err), apierrors.IsConflict(err), apierrors.IsTooManyRequests(err) && len(l.budgets) > 0:
		return nil
	case err != nil:
		return err
	}
	if len(l.budgets) == 1 && !l.ready {
		d.workloads.recentEvictions.record(l.budgets[0], time.Now())
	}
	d.log.Debug("evicted", "node", node, "pod", l.String())
	return nil
}

// evict names the pod by its UID, since its successor elsewhere can have the same name.
func (d *drainer) evict(ctx context.Context, p *pod) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(p.UID)),
	}
	// Left to itself, the client would sleep through a refusal for as long as the server suggests.
	return d.core.PolicyV1().RESTClient().Post().AbsPath("/api/v1").
		Namespace(p.Namespace).Resource("pods").Name(p.Name).SubResource("eviction").
		MaxRetries(0).Body(eviction).Do(ctx).Error()
}

func (d *drainer) markDrained(ctx context.Context, s nodeState) error {
	err := d.nodeConfigs.updateClaim(ctx, s.nodeConfig, func(claim *nodeconfig.Claim) { claim.Drained = true })
	if err != nil {
		return err
	}
	message := "Drained for the change to " + s.nodeConfig.Spec.Target.ID
	d.events.record(s.nodeConfig, corev1.EventTypeNormal, "Drained", message)
	return nil
}

// markTimedOut withdraws the claim, and records what was in the way.
func (d *drainer) markTimedOut(ctx context.Context, s nodeState, left evictionList) error {
	name := s.node.Name
	room := d.workloads.capacity(d.cache.snapshot())
	blocked := newBlocked(s, left, d.evictionErrors.get(name), room, d.workloads.podsOn(name))
	err := d.nodeConfigs.updateSpec(ctx, s.nodeConfig, func(spec *nodeconfig.Spec) {
		withdrawClaim(s.slot.ID)(spec)
		spec.Blocked = blocked
	})
	if err != nil {
		return err
	}
	d.events.record(s.nodeConfig, corev1.EventTypeWarning, "DrainTimedOut", blocked.Reason)
	return nil
}

// evictionErrors holds, by node, why its last eviction failed if no budget was the cause.
type evictionErrors struct {
	byNode sync.Map
}

func (e *evictionErrors) get(node string) string {
	stored, _ := e.byNode.Load(node)
	message, _ := stored.(string)
	return message
}

func (e *evictionErrors) swap(node, message string) (previous string) {
	stored, _ := e.byNode.Swap(node, message)
	previous, _ = stored.(string)
	return previous
}

func (e *evictionErrors) clear(node string) { e.byNode.Delete(node) }
