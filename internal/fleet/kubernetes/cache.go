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
func (m *objectCache[T]) get(name string) T {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.items[name]
}

// addFromResponse takes in an answer from the API server.
func (m *objectCache[T]) addFromResponse(nodeConfig T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// If the watch is past this version and the object is not here, it has been deleted since.
	than := m.watched
	if known, found := m.items[nodeConfig.GetName()]; found {
		than = known.GetResourceVersion()
	}
	if newer(nodeConfig.GetResourceVersion(), than) {
		m.items[nodeConfig.GetName()] = nodeConfig
	}
}

// addFromWatch takes in an object from the watch.
func (m *objectCache[T]) addFromWatch(nodeConfig T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	version := nodeConfig.GetResourceVersion()
	if known, found := m.items[nodeConfig.GetName()]; !found || newer(version, known.GetResourceVersion()) {
		m.items[nodeConfig.GetName()] = nodeConfig
	}
	if newer(version, m.watched) {
		m.watched = version
	}
}

// remove drops a deleted object, but not its successor of the same name.
func (m *objectCache[T]) remove(nodeConfig T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if known, found := m.items[nodeConfig.GetName()]; found && known.GetUID() == nodeConfig.GetUID() {
		delete(m.items, nodeConfig.GetName())
	}
}

// cluster is what is known of the cluster. One lock covers it all, so that a
// snapshot never shows a later write of ours without an earlier one.
type cluster struct {
	mu          sync.RWMutex
	nodes       objectCache[*clusterNode]
	nodeConfigs objectCache[*nodeconfig.NodeConfig]
	ledgers     objectCache[*ledger]
}

func newClusterCache() *cluster {
	c := &cluster{}
	c.nodes = objectCache[*clusterNode]{mu: &c.mu, items: map[string]*clusterNode{}}
	c.nodeConfigs = objectCache[*nodeconfig.NodeConfig]{mu: &c.mu, items: map[string]*nodeconfig.NodeConfig{}}
	c.ledgers = objectCache[*ledger]{mu: &c.mu, items: map[string]*ledger{}}
	return c
}

// snapshot is the cluster at one moment. What it points to is read-only.
type snapshot struct {
	nodes       map[string]*clusterNode
	nodeConfigs map[string]*nodeconfig.NodeConfig
	ledger      *ledger
}

func (o *Observer) snapshot() snapshot {
	c := o.cluster
	c.mu.RLock()
	defer c.mu.RUnlock()
	return snapshot{maps.Clone(c.nodes.items), maps.Clone(c.nodeConfigs.items), orEmpty(c.ledgers.items[o.options.recordName()])}
}
