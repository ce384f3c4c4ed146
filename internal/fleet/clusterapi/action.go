package clusterapi

import (
	"slices"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// rolloutAction is what a site's template must do.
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

// assess sets the pool's nodes beside the Machines, and decides on a course.
func (s *deploymentState) assess(pool *policy.Pool, goal fleet.Goal, nodes []*fleet.Target) {
	s.pool, s.goal = pool, goal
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

func (s *deploymentState) chooseAction() rolloutAction {
	needed := func(among func(*machineState) bool) bool {
		return slices.ContainsFunc(s.activeMachines(), func(m *machineState) bool { return among(m) && m.needsReplacing(s.pool) })
	}
	r, template := s.record.Rollout, s.deployment.bootstrap()
	managed := s.record.dataFor(template)
	serves := (managed == nil || managed.suits(s.pool)) && !needed(func(m *machineState) bool { return s.isCurrent(m.set) })
	for _, set := range s.sets {
		// To go back must cost no machine, or it is quicker to finish.
		if s.cycleCancelled() && !s.isCurrent(set) && s.canRollBackTo(set) && len(s.activeMachinesIn(set)) >= s.deployment.Spec.Replicas {
			return rolloutAction{kind: rollBack, rollBackTo: set}
		}
	}
	switch {
	case s.cyclePending && serves && managed != nil:
		return rolloutAction{kind: restartRollout}
	case s.cyclePending:
		return rolloutAction{kind: switchTemplate}
	case r == nil && !needed(func(*machineState) bool { return true }):
		return rolloutAction{kind: noRollout}
	case r == nil:
		return rolloutAction{kind: switchTemplate}
	case r.Bootstrap != template && r.Config == s.pool.Config.ID && s.goal.Requests[s.pool.Name].Retry <= r.Retry:
		// Somebody else has changed the template. That fails the rollout; to start another would start a fight.
		return rolloutAction{kind: continueRollout}
	case r.Bootstrap == template && serves && (managed == nil || !managed.isRefusedBy(s.pool)):
		return rolloutAction{kind: continueRollout}
	}
	for _, set := range slices.Backward(s.sets) {
		if !r.Cycles && s.canRollBackTo(set) {
			return rolloutAction{kind: rollBack, rollBackTo: set}
		}
	}
	return rolloutAction{kind: switchTemplate}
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
