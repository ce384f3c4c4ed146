package kubernetes

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// stores read from and write to the API server. They put each answer into the cache, so that the
// next decision sees it even if the watch is behind.
type stores struct {
	owner       string
	nodes       *nodeStore
	nodeConfigs *nodeConfigStore
	ledger      *ledgerStore
}

func newStores(c clients, options Options, cache *clusterCache) stores {
	core := c.core.CoreV1()
	return stores{
		owner:       options.owner(),
		nodes:       &nodeStore{cordoner: cordoner{core.Nodes()}, cache: &cache.nodes},
		nodeConfigs: &nodeConfigStore{client: c.nodeConfigs, options: options, cache: &cache.nodeConfigs},
		ledger:      &ledgerStore{client: core.ConfigMaps(options.Namespace), options: options, cache: cache},
	}
}

// fetchState asks the API server, and reads the ledger last. A release writes the ledger last too. So if a
// controller finds the slot still held and then stalls, while another gives the slot up, the versions of the
// Node and the NodeConfig that it has read are out of date, and its writes are refused.
func (s stores) fetchState(ctx context.Context, name string) (nodeState, error) {
	n, err := s.nodes.fetch(ctx, name)
	if err != nil {
		return nodeState{}, err
	}
	nodeConfig, err := s.nodeConfigs.fetch(ctx, name)
	if err != nil {
		return nodeState{}, err
	}
	l, err := s.ledger.fetch(ctx)
	return newNodeState(s.owner, n, nodeConfig, l.Slots[name]), err
}

type cachedObject interface {
	metav1.Object
	comparable
}

// fetch reads an object from the API server, and updates the cache with the answer. It returns nil if there is none.
func fetch[Raw any, Kept cachedObject](
	cache *objectCache[Kept], name string, trim func(Raw) Kept, get func(name string) (Raw, error),
) (Kept, error) {
	var none Kept
	known := cache.get(name)
	raw, err := get(name)
	if err == nil {
		kept := trim(raw)
		cache.addFromResponse(kept)
		return kept, nil
	}
	if !apierrors.IsNotFound(err) {
		return none, err
	}
	if known != none {
		cache.remove(known)
	}
	return none, nil
}

func staleOnConflict(err error) error {
	if apierrors.IsConflict(err) {
		return fleet.ErrStale
	}
	return err
}
