package clusterapi

import (
	"slices"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// rolloutAction is what must happen to a MachineDeployment's template for the pool to reach its config.
type rolloutAction struct {
	kind actionKind
	// rollBackTo is the set to go back to.
	rollBackTo *machineSet
}

type actionKind int

const (
	noRollout actionKind = iota
	// continueRollout finishes the rollout that has started.
	continueRollout
	// rollBack makes an earlier MachineSet the current one again, so that its machines stay.
	rollBack
	// restartRollout replaces every machine from the bootstrap data that the template has.
	restartRollout
	// switchTemplate replaces every machine from new bootstrap data.
	switchTemplate
)

func (s *deploymentState) needsRollout() bool { return s.action.kind != noRollout }

// assess matches the pool's nodes with the Machines, chooses the action, and finds out which Machines that replaces and
// whether it is refused.
func (s *deploymentState) assess(pool *policy.Pool, goal fleet.Goal, nodes []*fleet.Target) {
	s.pool = pool
	s.goal = goal
	byNode := map[string]*machineState{}
	for _, m := range s.machines {
		byNode[m.nodeName()] = m
	}
	for _, target := range nodes {
		if m := byNode[target.Name]; m != nil {
			m.node = target
		} else {
			s.nodesWithoutMachine = append(s.nodesWithoutMachine, target)
		}
	}
	s.cyclePending = s.hasCycleToStart()
	s.action = s.chooseAction()
	for _, m := range s.activeMachines() {
		switch s.action.kind {
		case noRollout:
		case continueRollout:
			m.outdated = !s.isCurrent(m.set)
		case rollBack:
			m.outdated = m.set != s.action.rollBackTo
		case restartRollout, switchTemplate:
			m.outdated = true
		}
	}
	if s.needsRollout() {
		s.refusal = s.whyRefused()
		s.needsData = s.refusal == ""
	}
	if s.needsData {
		s.refusal = s.whyNoData()
	}
}

// chooseAction picks the action that replaces the fewest machines.
func (s *deploymentState) chooseAction() rolloutAction {
	if set := s.setBeforeCancelledCycle(); set != nil {
		return rolloutAction{kind: rollBack, rollBackTo: set}
	}
	needsReplacing := func(m *machineState) bool { return m.needsReplacing(s.pool) }
	switch {
	case s.cyclePending && s.templateSuitsPool() && s.record.dataFor(s.deployment.bootstrap()) != nil:
		return rolloutAction{kind: restartRollout}
	case s.cyclePending:
		return rolloutAction{kind: switchTemplate}
	case s.record.Rollout != nil:
		return s.actionDuringRollout()
	case slices.ContainsFunc(s.activeMachines(), needsReplacing):
		return rolloutAction{kind: switchTemplate}
	}
	return rolloutAction{kind: noRollout}
}

// actionDuringRollout continues the rollout if it can, and otherwise prefers a rollback to a new template.
func (s *deploymentState) actionDuringRollout() rolloutAction {
	r := s.record.Rollout
	template := s.deployment.bootstrap()
	managed := s.record.dataFor(template)
	switch {
	case r.Bootstrap != template && s.goalIsUnchanged():
		// Somebody else has changed the template. That fails the rollout; to start another would start a fight.
		return rolloutAction{kind: continueRollout}
	case r.Bootstrap == template && s.templateSuitsPool() && (managed == nil || !managed.isRefusedBy(s.pool)):
		return rolloutAction{kind: continueRollout}
	}
	for _, set := range slices.Backward(s.sets) {
		if !r.Cycles && s.canRollBackTo(set) {
			return rolloutAction{kind: rollBack, rollBackTo: set}
		}
	}
	return rolloutAction{kind: switchTemplate}
}

// templateSuitsPool reports whether the machines of the current template can stay, and more can be made from it.
func (s *deploymentState) templateSuitsPool() bool {
	if managed := s.record.dataFor(s.deployment.bootstrap()); managed != nil && !managed.suits(s.pool) {
		return false
	}
	return !slices.ContainsFunc(s.activeMachines(), func(m *machineState) bool {
		return s.isCurrent(m.set) && m.needsReplacing(s.pool)
	})
}

// setBeforeCancelledCycle returns the MachineSet that a cancelled cycle rolls back to, or nil.
// That set must still have all of its machines, or it is quicker to finish the cycle.
func (s *deploymentState) setBeforeCancelledCycle() *machineSet {
	if !s.cycleCancelled() {
		return nil
	}
	for _, set := range s.sets {
		if !s.isCurrent(set) && s.canRollBackTo(set) && len(s.activeMachinesIn(set)) >= s.deployment.Spec.Replicas {
			return set
		}
	}
	return nil
}

// canRollBackTo reports whether a set's machines can all stay, and any that it lacks would get the pool's config.
func (s *deploymentState) canRollBackTo(set *machineSet) bool {
	wanted := s.deployment.Spec.Template.Spec.rolloutFields
	wanted.Bootstrap = set.bootstrap()
	own := s.activeMachinesIn(set)
	if set.Spec.Template.Spec.rolloutFields != wanted || !slices.ContainsFunc(own, (*machineState).hasConfig) ||
		slices.ContainsFunc(own, func(m *machineState) bool { return m.needsReplacing(s.pool) }) {
		return false
	}
	if managed := s.record.dataFor(set.bootstrap()); managed != nil {
		return managed.suits(s.pool)
	}
	return len(own) >= s.deployment.Spec.Replicas
}
