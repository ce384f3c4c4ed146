package kubernetes

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
)

// A drain that timed out is tried again after firstRetry, even if nothing seems
// to have changed. That doubles with each attempt, at most maxDoublings times.
const (
	firstRetry   = 10 * time.Minute
	maxDoublings = 5
)

// slowRetries is how often a drain that was only slow, with no budget in its way,
// is tried again without waiting for firstRetry.
const immediateRetries = 2

// capacity is a rough measure of the room in a cluster. It counts pods that wait
// for a node, so it stays the same while pods only move about.
type capacity struct {
	nodes int
	spare resources
	// settled is unset while nodes are changing, when pods that are yet to be replaced pass for room.
	settled bool
}

// room is how many more pods like p would fit once the node is drained; below zero if its own pods do not.
func (c capacity) room(n *clusterNode, pods []*pod, p *pod) int64 {
	spare := c.spare
	spare.add(n.allocatable, -1)
	for _, other := range pods {
		if other.nodeBound {
			spare.add(other.requests, 1)
		}
	}
	room := int64(math.MaxInt32)
	for i, wanted := range p.requests {
		if wanted > 0 {
			room = min(room, int64(math.Floor(float64(spare[i])/float64(wanted))))
		}
	}
	return room
}

// budgetVersion changes when the budget that covers a pod is edited, replaced or deleted.
func (l podToEvict) budgetVersion() string {
	if len(l.budgets) != 1 {
		return ""
	}
	return fmt.Sprintf("%s/%d", l.budgets[0].UID, l.budgets[0].Generation)
}

// newBlocked records a drain that has timed out with pods left. pods are all those of the node.
func newBlocked(s nodeState, left evictionList, evictionError string, c capacity, pods []*pod) *nodeconfig.Blocked {
	claim := s.claim()
	obstacle, how := left.mainBlocker(evictionError)
	blocked := &nodeconfig.Blocked{
		Config:    s.nodeConfig.Spec.Target.ID,
		Retry:     claim.Retry,
		Attempts:  1,
		Workloads: claim.Workloads,
		Reason:    fmt.Sprintf("its drain timed out after %s: %s", claim.Deadline.Sub(claim.Since), how),
		Pod:       obstacle.UID,
		Nodes:     c.nodes,
		Room:      c.room(s.node, pods, obstacle.pod),
	}
	if obstacle.blockingBudget() != nil {
		blocked.Budget = obstacle.budgetVersion()
	}
	if last := s.nodeConfig.Spec.Blocked; last != nil && last.Config == blocked.Config {
		blocked.Attempts = last.Attempts + 1
	}
	blocked.RetryAt = s.now.Add(firstRetry << min(blocked.Attempts-1, maxDoublings)).UTC()
	return blocked
}

// stillBlocked reports whether another drain would meet what the last one did.
func stillBlocked(s nodeState, left evictionList, c capacity, pods []*pod) bool {
	blocked := s.nodeConfig.Spec.Blocked
	i := slices.IndexFunc(left, func(l podToEvict) bool { return l.UID == blocked.Pod })
	if len(left) == 0 || c.nodes > blocked.Nodes || !s.now.Before(blocked.RetryAt) {
		return false
	}
	if i < 0 {
		// A drain that is merely too slow always ends on a pod that is about to go.
		return blocked.Budget == "" && blocked.Attempts > immediateRetries
	}
	obstacle := left[i]
	if c.settled && blocked.Room < 0 && c.room(s.node, pods, obstacle.pod) > blocked.Room {
		return false
	}
	if blocked.Budget == "" {
		return true
	}
	if obstacle.budgetVersion() != blocked.Budget {
		return false
	}
	covered := slices.DeleteFunc(slices.Clone(left), func(l podToEvict) bool {
		return l.budgetVersion() != blocked.Budget
	})
	return int(obstacle.budgets[0].allowed) < len(covered)
}

// firstPendingReplacement returns the first by name of the Pending pods whose workload lost a pod
// to a drain that timed out, or nil. unscheduled are all pods without a node.
func firstPendingReplacement(blocked *nodeconfig.Blocked, unscheduled []*pod) (first *pod) {
	for _, p := range unscheduled {
		isReplacement := p.pending && p.DeletionTimestamp == nil && slices.Contains(blocked.Workloads, p.workload)
		if isReplacement && (first == nil || p.String() < first.String()) {
			first = p
		}
	}
	return first
}
