package kubernetes

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	clientset "k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/simmer-gitops/simmer/internal/kube/informer"
	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
)

// The indexes of pods and of budgets.
const (
	byNode      = "node"
	byNamespace = "namespace"
)

// workloads are the cluster's pods and PodDisruptionBudgets. There can be very many, so they are
// followed only from the first time that a drain is in sight.
type workloads struct {
	// running is the context of the informers, which outlive the call that starts them.
	running      context.Context
	podSource    *cache.ListWatch
	budgetSource *cache.ListWatch
	handlers     *eventHandlers
	// ownNamespace is the controller's.
	ownNamespace string

	starting        sync.Mutex
	pods            *informer.Informer[*pod]
	budgets         *informer.Informer[*budget]
	recentEvictions recentEvictions
}

func newWorkloads(running context.Context, core clientset.Interface, ownNamespace string, h *eventHandlers) *workloads {
	all := fields.Everything()
	return &workloads{
		running:      running,
		podSource:    cache.NewListWatchFromClient(core.CoreV1().RESTClient(), "pods", "", all),
		budgetSource: cache.NewListWatchFromClient(core.PolicyV1().RESTClient(), "poddisruptionbudgets", "", all),
		handlers:     h,
		ownNamespace: ownNamespace,
	}
}

// ensureWatching must have succeeded before any other method is called.
func (w *workloads) ensureWatching(ctx context.Context) error {
	w.starting.Lock()
	defer w.starting.Unlock()
	if w.pods != nil {
		return nil
	}
	// An informer that may not list would try for ever, and not say why.
	for _, source := range []*cache.ListWatch{w.podSource, w.budgetSource} {
		if _, err := source.ListWithContext(ctx, metav1.ListOptions{Limit: 1}); err != nil {
			return fmt.Errorf("finding out what a drain would meet: %w", err)
		}
	}
	pods, err := informer.StartAndSync(w.running, informer.Options[*corev1.Pod, *pod]{
		Source:    w.podSource,
		Object:    &corev1.Pod{},
		Transform: informer.Infallible(trimPod),
		Indexes:   map[string]func(*pod) string{byNode: func(p *pod) string { return p.node }},
		OnChange:  func(_, p *pod) { w.handlers.podChanged(p) },
		OnDelete:  w.handlers.podChanged,
	})
	if err != nil {
		return err
	}
	budgets, err := informer.StartAndSync(w.running, informer.Options[*policyv1.PodDisruptionBudget, *budget]{
		Source:    w.budgetSource,
		Object:    &policyv1.PodDisruptionBudget{},
		Transform: informer.Infallible(trimBudget),
		Indexes:   map[string]func(*budget) string{byNamespace: (*budget).GetNamespace},
		OnChange:  func(_, b *budget) { w.handlers.budgetChanged(b) },
		OnDelete:  w.handlers.budgetChanged,
	})
	if err != nil {
		return err
	}
	w.pods = pods
	w.budgets = budgets
	return nil
}

// podsOn returns the pods of a node, or those that have none if the name is "".
func (w *workloads) podsOn(node string) []*pod { return w.pods.ByIndex(byNode, node) }

func (w *workloads) budgetsIn(namespace string) []*budget {
	return w.budgets.ByIndex(byNamespace, namespace)
}

// podsToEvict returns those of a node's pods that must leave for a claim.
func (w *workloads) podsToEvict(n *clusterNode, claim *nodeconfig.Claim, pods []*pod) evictionList {
	rules := drainRules{
		namespace:          w.ownNamespace,
		deleteEmptyDirData: claim.DeleteEmptyDirData,
		force:              claim.Force,
		since:              claim.Since,
		now:                time.Now(),
		nodeReady:          n.ready,
		recentEvictions:    &w.recentEvictions,
	}
	return rules.podsToEvict(pods, w.budgetsIn)
}

// cachedPodsToEvict is podsToEvict for the pods that the informer knows of.
func (w *workloads) cachedPodsToEvict(n *clusterNode, claim *nodeconfig.Claim) evictionList {
	return w.podsToEvict(n, claim, w.podsOn(n.Name))
}

// capacity is what the nodes in service offer, less what all pods ask for, whether or not they have a node.
func (w *workloads) capacity(cluster snapshot) capacity {
	c := capacity{settled: len(cluster.ledger.Slots) == 0}
	for _, n := range cluster.nodes {
		if !n.down(cluster.owner, false).IsSet() {
			c.nodes++
			c.spare.add(n.allocatable, 1)
		}
	}
	for _, p := range w.pods.List() {
		if !p.finished && p.DeletionTimestamp == nil {
			c.spare.add(p.requests, -1)
		}
	}
	return c
}
