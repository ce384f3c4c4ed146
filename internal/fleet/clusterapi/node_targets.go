package clusterapi

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// refuse turns a target's replacement into a refused change.
func refuse(target *fleet.Target, reason string) {
	switch {
	case !target.Replaces():
	case target.Change.Trigger == fleet.Cycle:
		target.Change.Refuse(reason + "; or withdraw the request with " +
			"`simmer cycle --cancel --pool " + target.Pool.Name + "`")
	case target.Change.Trigger != "":
		target.Change.Refuse(reason)
	default:
		var changes []render.Change
		for _, ruling := range target.Change.Rulings {
			changes = append(changes, ruling.Change)
		}
		target.Change = fleet.Traits{NoReplace: reason}.Decide(target, changes)
	}
}

// blocked is the hold of a node or pool whose replacement cannot begin or go on.
func blocked(message string) fleet.Reason {
	return fleet.Reason{Kind: fleet.ReplacementBlocked, Message: message}
}

func refuseAll(nodes []*fleet.Target, goal fleet.Goal, reason string) {
	for _, target := range nodes {
		showCycle(target, goal)
		refuse(target, reason)
	}
}

// holdAll holds what is not safe without a look at the Machines: a node's first config, and whatever may take it down.
func holdAll(nodes []*fleet.Target, goal fleet.Goal, reason fleet.Reason) {
	for _, target := range nodes {
		showCycle(target, goal)
		if target.Change != nil && (target.Config == "" || target.Change.Level.TakesSlot()) {
			target.Hold = cmp.Or(target.Hold, reason)
		}
	}
}

// updateNodeTargets adjusts the targets of the pool's nodes to the state of their Machines.
func (s *deploymentState) updateNodeTargets() {
	for _, m := range s.machines {
		target := m.node
		switch {
		case target == nil || target.Refused() && !m.deleting():
		case m.deleting() && s.needsRollout() && target.Claim == nil && !target.Lent:
			leaving := fleet.NewTarget(target.Name, s.pool)
			leaving.State = fleet.State{Config: target.Config, Down: target.Down, Work: s.workOf(m)}
			*target = leaving
		case m.deleting():
			target.Down = fleet.Reason{Kind: fleet.NoMachine, Message: "Cluster API is deleting its Machine"}
		case m.outdated:
			s.updateOutdatedNode(target, m.awaitsAdmission())
		case m.awaitsAdmission():
			s.updateNewNode(m)
		case s.lacksFirstBoot(m) && isIdle(target):
			// Changes in place go on, but none of them brings the node to its config.
			target.Hold = blocked(s.overriddenTemplateWarning())
		}
	}
	for _, target := range s.nodesWithoutMachine {
		s.updateNodeWithoutMachine(target)
	}
}

func isIdle(target *fleet.Target) bool { return target.Done() && !target.OnlyOSUpdate() }

// updateOutdatedNode gives a node whose Machine is to be replaced the change that says so.
func (s *deploymentState) updateOutdatedNode(target *fleet.Target, awaitsAdmission bool) {
	if awaitsAdmission {
		// It never had a config, so neither its differences nor its failure matter now.
		liftAdoptionHold(target)
		target.Change = nil
		target.Failure = nil
		target.Halts = false
		target.Stuck = fleet.Reason{}
		if !target.Machine.HeldByOthers {
			target.Hold = fleet.Reason{}
			target.Work = nil
		}
	}
	switch r := s.record.Rollout; {
	case target.Replaces() || target.Work != nil:
	case s.cycleCancelled():
		target.Change = fleet.Replacing(target, fleet.Unfinished, 0)
	case s.cyclePending || r != nil && r.Cycles:
		target.Change = fleet.Replacing(target, fleet.Cycle, s.goal.Cycles[s.pool.Name].ID)
	default:
		target.Change = fleet.Replacing(target, fleet.Template, 0)
	}
	if s.refusal != "" {
		refuse(target, s.refusal)
	}
}

func liftAdoptionHold(target *fleet.Target) {
	if !target.Machine.HeldByOthers && target.Hold.Kind == fleet.NotAdopted {
		target.Hold = fleet.Reason{}
	}
}

// updateNewNode lets a node that booted from Simmer's bootstrap data take its config. Outside a rollout, that is a
// change like any other.
func (s *deploymentState) updateNewNode(m *machineState) {
	target := m.node
	liftAdoptionHold(target)
	switch {
	case s.needsRollout() && target.Claim == nil:
		stopped := target.Hold.IsSet() || target.Down.IsSet() || target.Halts || target.Stuck.IsSet()
		if target.Change != nil && m.bootedFromConfig(s.pool) && !stopped {
			m.admission = fleet.Admitting(target, s.group())
		}
		target.Change = nil
	case target.Change != nil && target.Change.Level != disruption.LevelUnchanged && m.bootedFromConfig(s.pool):
		target.Change = fleet.Admitting(target, target.Change.Group)
	}
}

// updateNodeWithoutMachine handles a node of the pool that no Machine of the MachineDeployment names.
func (s *deploymentState) updateNodeWithoutMachine(target *fleet.Target) {
	unnamed := func(m *machineState) bool {
		return m.nodeName() == "" && !target.Machine.Created.Before(m.CreationTimestamp.Add(-time.Minute))
	}
	isNew := target.Config == "" && s.now.Sub(target.Machine.Created) < s.pool.Replace.ReadyTimeout
	switch {
	case target.Claim != nil:
	case s.record.hasReplaced(target) && target.Work == nil:
		target.Change = nil
		target.Hold = fleet.Reason{
			Kind:    fleet.NoMachine,
			Message: "its Machine is gone",
			Remedy:  fmt.Sprintf("if the Node stays, run `kubectl delete node %s`", target.Name),
		}
	case isNew && slices.ContainsFunc(s.machines, unnamed):
		// A Node is there a moment before its Machine says so, and must not be adopted as a first-seen node.
		unclaimed := fleet.NewTarget(target.Name, s.pool)
		unclaimed.Replacement = fleet.Surplus
		unclaimed.Work = &node.Work{
			Level: disruption.LevelUnchanged,
			Step:  "waiting for Cluster API to say whether it is a new Machine's",
			Since: target.Machine.Created,
		}
		*target = unclaimed
	default:
		refuse(target, fmt.Sprintf("it takes a new machine, and %s is no Machine of the %s; "+
			"give it a pool of its own", target.Name, s.title()))
	}
}
