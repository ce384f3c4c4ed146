package fleet

import "github.com/simmer-gitops/simmer/reconciler/fleet/node"

// NodeRepair asks for one node to be repaired.
type NodeRepair struct {
	// Repair is in one series with the counters of the pools.
	Repair int
	// Pool, if set, is the pool that the node must be in.
	Pool string
}

// RequestsOf returns the counters for one node of a pool.
func (g Goal) RequestsOf(pool, name string) node.Requests {
	requests := g.Requests[pool]
	if own := g.NodeRepairs[name]; own.Pool == "" || own.Pool == pool {
		requests.Repair = max(requests.Repair, own.Repair)
	}
	return requests
}

// requestedOf is requested with the repairs that are asked of the target alone.
func (a *Assessor) requestedOf(target *Target, seen node.Requests) node.Requests {
	if a.goal.Requests == nil {
		return seen
	}
	return a.goal.RequestsOf(target.Pool.Name, target.Name)
}
