package clusterapi

import (
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// cycleRequest says which machines a request to cycle is for: those that existed when it was first seen.
type cycleRequest struct {
	ID int `json:"id"`
	// Newest is when the newest of them was created, by the clock of the API server that dates them all.
	Newest time.Time `json:"newest,omitzero"`
}

// requestedCycle returns the pool's request to cycle. It is zero if there is none that counts.
func (s *deploymentState) requestedCycle() cycleRequest {
	request := s.goal.Cycles[s.pool.Name]
	switch {
	case request.ID == s.record.Requested.ID:
		return s.record.Requested
	case request.ID == 0 || request.Old:
		return cycleRequest{}
	}
	requested := cycleRequest{ID: request.ID}
	for _, m := range s.activeMachines() {
		requested.Newest = latest(requested.Newest, m.CreationTimestamp.UTC())
	}
	return requested
}

func (s *deploymentState) hasCycleToStart() bool {
	requested := s.requestedCycle()
	isDue := func(m *machineState) bool { return !m.CreationTimestamp.After(requested.Newest) }
	return requested.ID != 0 && requested.ID != s.record.Cycle && slices.ContainsFunc(s.activeMachines(), isDue)
}

// cycleCancelled reports whether the rollout is for a cycle that is no longer asked for.
func (s *deploymentState) cycleCancelled() bool {
	r := s.record.Rollout
	return r != nil && r.Cycles && s.goal.Cycles != nil && s.goal.Cycles[s.pool.Name].ID == 0
}

// showCycle shows a request to cycle on a node whose MachineDeployment is not at hand to record it.
func showCycle(target *fleet.Target, goal fleet.Goal) {
	request := goal.Cycles[target.Pool.Name]
	if request.ID != 0 && !request.Old && target.Work == nil && !target.Replaces() && !target.Refused() {
		target.Change = fleet.Replacing(target, fleet.Cycle, request.ID)
	}
}
