package openshift

import (
	"cmp"
	"fmt"
	"slices"
)

// step is what a pool needs next. A handover takes them in this order.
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

func (s *poolState) nextStep() step {
	hasChange := s.hasChangeFromGit()
	switch {
	case s.rules.pending:
		return writeRules
	case !s.rules.isObserved() && (hasChange || s.record.Claim != ""):
		return awaitRules
	case len(s.writes) > 0:
		return writeConfigs
	case !hasChange && (s.isRecorded() || trackerOf(&s.pool.ObjectMeta, nil) != "" && s.maxUnavailableToSet() == nil):
		return idle
	case !hasChange:
		return finish
	case !s.isRendered():
		return awaitRender
	case s.isUpdated():
		return finish
	case s.pool.Spec.Paused || s.record.Claim != s.group() || s.record.RenderedIDs[s.pool.targetConfig()] != s.declared.Config.ID:
		return unpausePool
	}
	return awaitNodes
}

// waiting says what a step that is a wait waits for.
func (s *poolState) waiting(step step) string {
	switch step {
	case awaitRules:
		return "the MCO has yet to observe the node disruption policy"
	case awaitRender:
		return "the MCO has yet to render the change: " + cmp.Or(s.unrendered, s.pool.targetConfig()+" is from before it")
	case awaitNodes:
		if i := slices.IndexFunc(s.nodes, func(n *clusterNode) bool { return n.down != "" && !n.isUpdating() }); i >= 0 {
			return fmt.Sprintf("%s is %s, which counts against a maxUnavailable of %d until that ends", s.nodes[i].name, s.nodes[i].down, s.atOnce())
		}
		return "the MCO is taking it to " + s.pool.targetConfig()
	default:
		return ""
	}
}
