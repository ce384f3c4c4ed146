package openshift

import (
	"cmp"
	"fmt"
	"slices"
)

// step is what a pool needs next. A rollout takes them in this order.
type step int

const (
	idle step = iota
	writeRules
	awaitRules
	// writeConfigs pauses first, so that the MCO starts on no half-written set.
	writeConfigs
	awaitRender
	unpausePool
	awaitNodes
	finish
)

func (s step) isWait() bool { return s == awaitRules || s == awaitRender || s == awaitNodes }

// nextStep works the step out afresh from what the cluster holds, so that no progress has to be remembered.
func (s *poolState) nextStep() step {
	hasChange := s.hasChangeFromGit()
	switch {
	case s.rules.pending:
		return writeRules
	case !s.rules.isObserved() && (hasChange || s.record.Claim != ""):
		return awaitRules
	case len(s.writes) > 0:
		return writeConfigs
	case !hasChange && s.hasNothingToRecord():
		return idle
	case !hasChange:
		return finish
	case !s.isRendered():
		return awaitRender
	case s.isUpdated():
		return finish
	case !s.isUnpausedForChange():
		return unpausePool
	}
	return awaitNodes
}

// hasNothingToRecord reports whether a pool with no change needs no write. The record is not
// worth a hold on a pool that another tool manages, but a maxUnavailable from git is.
func (s *poolState) hasNothingToRecord() bool {
	if s.maxUnavailableToSet() != nil {
		return false
	}
	recorded := s.record.Config == s.declared.Config.ID && s.record.Claim == ""
	return recorded || trackerOf(&s.pool.ObjectMeta, nil) != ""
}

// isUnpausedForChange reports whether the unpausePool step has been taken for the present change and rendered config.
func (s *poolState) isUnpausedForChange() bool {
	recorded := s.record.RenderedIDs[s.pool.targetConfig()] == s.declared.Config.ID
	return !s.pool.Spec.Paused && s.record.Claim == s.group() && recorded
}

// waiting says what the pool waits for at a step, or returns "" if that step is no wait.
func (s *poolState) waiting(step step) string {
	switch step {
	case awaitRules:
		return "the MCO has yet to observe the node disruption policy"
	case awaitRender:
		return "the MCO has yet to render the change: " + cmp.Or(s.unrendered, s.pool.targetConfig()+" is from before it")
	case awaitNodes:
		isDown := func(n *clusterNode) bool { return n.down != "" && !n.isUpdating() }
		if i := slices.IndexFunc(s.nodes, isDown); i >= 0 {
			return fmt.Sprintf("%s is %s, which counts against a maxUnavailable of %d until that ends",
				s.nodes[i].name, s.nodes[i].down, s.atOnce())
		}
		return "the MCO is taking it to " + s.pool.targetConfig()
	default:
		return ""
	}
}
