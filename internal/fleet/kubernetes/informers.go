package kubernetes

import (
	"context"
	"reflect"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/simmer-gitops/simmer/internal/kube/informer"
	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/internal/wait"
)

// workloadDebounce is how long changes to pods and budgets gather before the loop is told of them.
const workloadDebounce = 500 * time.Millisecond

// listener is told of the changes in the cluster that may call for work.
type listener struct {
	enqueue         func(node string)
	assignmentEnded func(*nodeconfig.NodeConfig)
}

// eventHandlers put what the informers see into the cache, and tell the loop and the listener of it.
type eventHandlers struct {
	cache    *clusterCache
	listener listener
	changed  wait.Signal
	// workloadsMatter is set while the loop's observations depend on pods and budgets.
	workloadsMatter atomic.Bool
	// debouncing is set while the loop is yet to be told of a change to those.
	debouncing atomic.Bool
}

// watchCluster fills the cache, and keeps it current until ctx ends.
func (h *eventHandlers) watchCluster(ctx context.Context, c clients, options Options) error {
	core := c.core.CoreV1().RESTClient()
	_, err := informer.StartAndSync(ctx, informer.Options[*corev1.ConfigMap, *ledger]{
		Source:    cache.NewListWatchFromClient(core, "configmaps", options.Namespace, byName(options.recordName())),
		Object:    &corev1.ConfigMap{},
		Transform: informer.Infallible(readLedger),
		OnChange:  h.ledgerChanged,
		OnDelete:  h.ledgerDeleted,
	})
	if err != nil {
		return err
	}
	_, err = informer.StartAndSync(ctx, informer.Options[*corev1.Node, *clusterNode]{
		Source:    cache.NewListWatchFromClient(core, "nodes", "", fields.Everything()),
		Object:    &corev1.Node{},
		Transform: informer.Infallible(trimNode),
		OnChange:  h.nodeChanged,
		OnDelete:  h.nodeDeleted,
	})
	if err != nil {
		return err
	}
	_, err = informer.StartAndSync(ctx, informer.Options[*nodeconfig.NodeConfig, *nodeconfig.NodeConfig]{
		Source:    c.nodeConfigs.ListWatch(""),
		Object:    &nodeconfig.NodeConfig{},
		Transform: informer.Infallible(trimNodeConfig),
		OnChange:  h.nodeConfigChanged,
		OnDelete:  h.nodeConfigDeleted,
	})
	return err
}

func byName(name string) fields.Selector {
	return fields.OneTermEqualSelector(metav1.ObjectNameField, name)
}

// notify has the loop and the workers look at a node.
func (h *eventHandlers) notify(node string) {
	h.listener.enqueue(node)
	h.changed.Raise()
}

func (h *eventHandlers) nodeChanged(before, after *clusterNode) {
	h.cache.nodes.addFromWatch(after)
	// Most changes to a Node, such as its heartbeats, are to fields that are not kept.
	same := before != nil && before.UID == after.UID &&
		before.nodeStatus == after.nodeStatus && reflect.DeepEqual(before.Labels, after.Labels)
	if !same {
		h.notify(after.Name)
	}
}

func (h *eventHandlers) nodeDeleted(n *clusterNode) {
	h.cache.nodes.remove(n)
	h.notify(n.Name)
}

func (h *eventHandlers) nodeConfigChanged(before, after *nodeconfig.NodeConfig) {
	if before != nil && after.Spec.Owner == h.cache.owner && justEnded(before, after) {
		h.listener.assignmentEnded(after)
	}
	h.cache.nodeConfigs.addFromWatch(after)
	h.notify(after.Name)
}

func justEnded(before, after *nodeconfig.NodeConfig) bool {
	return after.Ended() != nil && (before.Ended() == nil || before.Ended().ID != after.Ended().ID)
}

func (h *eventHandlers) nodeConfigDeleted(nodeConfig *nodeconfig.NodeConfig) {
	h.cache.nodeConfigs.remove(nodeConfig)
	h.notify(nodeConfig.Name)
}

func (h *eventHandlers) ledgerChanged(before, after *ledger) {
	h.cache.ledgers.addFromWatch(after)
	h.enqueueSlotsOnlyIn(orEmpty(before), after)
	h.enqueueSlotsOnlyIn(after, orEmpty(before))
	h.changed.Raise()
}

func (h *eventHandlers) ledgerDeleted(l *ledger) {
	h.cache.ledgers.remove(l)
	h.enqueueSlotsOnlyIn(l, &ledger{})
	h.changed.Raise()
}

// enqueueSlotsOnlyIn enqueues each node whose slot in one ledger is not in the other.
func (h *eventHandlers) enqueueSlotsOnlyIn(one, other *ledger) {
	for name, held := range one.Slots {
		if !other.has(name, held) {
			h.listener.enqueue(name)
		}
	}
}

func (h *eventHandlers) podChanged(p *pod) {
	if h.cache.ledger().Slots[p.node] != nil {
		h.listener.enqueue(p.node)
	}
	h.workloadsChanged()
}

func (h *eventHandlers) budgetChanged(*budget) {
	for name := range h.cache.ledger().Slots {
		h.listener.enqueue(name)
	}
	h.workloadsChanged()
}

func (h *eventHandlers) workloadsChanged() {
	if h.workloadsMatter.Load() && !h.debouncing.Swap(true) {
		time.AfterFunc(workloadDebounce, func() {
			h.debouncing.Store(false)
			h.changed.Raise()
		})
	}
}
