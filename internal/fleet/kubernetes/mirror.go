package kubernetes

import (
	"maps"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
)

// mirror holds the newest known version of each object of a kind. Unlike an
// informer's cache, it also learns from the answers to our own requests.
type mirror[T metav1.Object] struct {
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
func (m *mirror[T]) get(name string) T {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.items[name]
}

// learn takes in an answer from the API server.
func (m *mirror[T]) learn(object T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// If the watch is past this version and the object is not here, it has been deleted since.
	than := m.watched
	if known, found := m.items[object.GetName()]; found {
		than = known.GetResourceVersion()
	}
	if newer(object.GetResourceVersion(), than) {
		m.items[object.GetName()] = object
	}
}

// show takes in an object from the watch.
func (m *mirror[T]) show(object T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	version := object.GetResourceVersion()
	if known, found := m.items[object.GetName()]; !found || newer(version, known.GetResourceVersion()) {
		m.items[object.GetName()] = object
	}
	if newer(version, m.watched) {
		m.watched = version
	}
}

// forget drops a deleted object, but not its successor of the same name.
func (m *mirror[T]) forget(object T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if known, found := m.items[object.GetName()]; found && known.GetUID() == object.GetUID() {
		delete(m.items, object.GetName())
	}
}

// cluster is what is known of the cluster. One lock covers it all, so that a
// snapshot never shows a later write of ours without an earlier one.
type cluster struct {
	mu      sync.RWMutex
	nodes   mirror[*clusterNode]
	objects mirror[*nodeconfig.NodeConfig]
	ledgers mirror[*ledger]
}

func newCluster() *cluster {
	c := &cluster{}
	c.nodes = mirror[*clusterNode]{mu: &c.mu, items: map[string]*clusterNode{}}
	c.objects = mirror[*nodeconfig.NodeConfig]{mu: &c.mu, items: map[string]*nodeconfig.NodeConfig{}}
	c.ledgers = mirror[*ledger]{mu: &c.mu, items: map[string]*ledger{}}
	return c
}

// snapshot is the cluster at one moment. What it points to is read-only.
type snapshot struct {
	nodes   map[string]*clusterNode
	objects map[string]*nodeconfig.NodeConfig
	ledger  *ledger
}

func (o *Observer) snapshot() snapshot {
	c := o.cluster
	c.mu.RLock()
	defer c.mu.RUnlock()
	return snapshot{maps.Clone(c.nodes.items), maps.Clone(c.objects.items), orBlank(c.ledgers.items[o.options.recordName()])}
}
