package requests

import (
	"context"
	"time"

	"github.com/simmer-gitops/simmer/sources"
)

// NodeRepair is the last request to repair one node. A node keeps one number for these and its pool's, so each request
// of either kind is higher than all that came before it.
type NodeRepair struct {
	Repair int `json:"repair"`
	// Pool, if set, is the pool that the node must be in.
	Pool string `json:"pool,omitempty"`
}

// ReadNodes returns the requests for single nodes by name, as of the repository's last look.
func ReadNodes(ctx context.Context, repository *sources.Repository) (map[string]NodeRepair, error) {
	d, err := read(ctx, repository)
	return d.Nodes, err
}

// RepairNode asks for one node to be repaired. pool can be "".
func RepairNode(ctx context.Context, repository *sources.Repository, pool, node string) error {
	return updateDocument(ctx, repository, "Ask to repair the node "+node, func(d *document) {
		if d.Nodes == nil {
			d.Nodes = map[string]NodeRepair{}
		}
		d.Nodes[node] = NodeRepair{Repair: max(d.lastRepair()+1, int(time.Now().Unix())), Pool: pool}
	})
}

// lastRepair is the highest request to repair, for any pool or node.
func (d *document) lastRepair() int {
	last := 0
	for _, counter := range d.Pools {
		last = max(last, counter.Repair)
	}
	for _, request := range d.Nodes {
		last = max(last, request.Repair)
	}
	return last
}
