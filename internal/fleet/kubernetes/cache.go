package kubernetes

import (
	"maps"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
)

// objectCache holds the newest known version of each object of a kind. Unlike an
// informer's cache, it also learns from the answers to our own requests.
type objectCache[T metav1.Object] struct {
	mu    *sync.RWMutex
	items map[string]T
	// watched is the newest resource version that the watch has shown.
	watched string
}

func newer(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err != nil || order > 0
}

// get returns nil if there is no such object.
func (c *objectCache[T]) get(name string) T {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.items[name]
}

// addFromResponse takes in an answer from the API server.
func (c *objectCache[T]) addFromResponse(object T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// If the watch is past this version and the object is not here, it has been deleted since.
	than := c.watched
	if known, found := c.items[object.GetName()]; found {
		than = known.GetResourceVersion()
	}
	if newer(object.GetResourceVersion(), than) {
		c.items[object.GetName()] = object
	}
}

// addFromWatch takes in an object from the watch.
func (c *objectCache[T]) addFromWatch(object T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	version := object.GetResourceVersion()
	if known, found := c.items[object.GetName()]; !found || newer(version, known.GetResourceVersion()) {
		c.items[object.GetName()] = object
	}
	if newer(version, c.watched) {
		c.watched = version
	}
}

// remove drops a deleted object, but not its successor of the same name.
func (c *objectCache[T]) remove(object T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, found := c.items[object.GetName()]; found && known.GetUID() == object.GetUID() {
		delete(c.items, object.GetName())
	}
}

// clusterCache is what is known of the cluster. One lock covers it all, so that a
// snapshot never shows a later write of ours without an earlier one.
type clusterCache struct {
	owner      string
	ledgerName string

	mu          sync.RWMutex
	nodes       objectCache[*clusterNode]
	nodeConfigs objectCache[*nodeconfig.NodeConfig]
	ledgers     objectCache[*ledger]
}

func newClusterCache(options Options) *clusterCache {
	c := &clusterCache{owner: options.owner(), ledgerName: options.recordName()}
	c.nodes = objectCache[*clusterNode]{mu: &c.mu, items: map[string]*clusterNode{}}
	c.nodeConfigs = objectCache[*nodeconfig.NodeConfig]{mu: &c.mu, items: map[string]*nodeconfig.NodeConfig{}}
	c.ledgers = objectCache[*ledger]{mu: &c.mu, items: map[string]*ledger{}}
	return c
}

// ledger returns an empty one if the cluster has none.
func (c *clusterCache) ledger() *ledger { return orEmpty(c.ledgers.get(c.ledgerName)) }

func (c *clusterCache) stateOf(name string) nodeState {
	c.mu.RLock()
	defer c.mu.RUnlock()
	held := orEmpty(c.ledgers.items[c.ledgerName]).Slots[name]
	return newNodeState(c.owner, c.nodes.items[name], c.nodeConfigs.items[name], held)
}

// snapshot is the cluster at one moment. What it points to is read-only.
type snapshot struct {
	owner       string
	nodes       map[string]*clusterNode
	nodeConfigs map[string]*nodeconfig.NodeConfig
	ledger      *ledger
}

func (c *clusterCache) snapshot() snapshot {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return snapshot{
		owner:       c.owner,
		nodes:       maps.Clone(c.nodes.items),
		nodeConfigs: maps.Clone(c.nodeConfigs.items),
		ledger:      orEmpty(c.ledgers.items[c.ledgerName]),
	}
}

func (s snapshot) stateOf(name string) nodeState {
	return newNodeState(s.owner, s.nodes[name], s.nodeConfigs[name], s.ledger.Slots[name])
}
