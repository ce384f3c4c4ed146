package clusterapi

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/internal/text/redact"
	"github.com/simmer-gitops/simmer/policy"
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
		target.Change.Refuse(reason + "; or withdraw the request with `simmer cycle --cancel --pool " + target.Pool.Name + "`")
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

// showCycle shows a request to cycle on a node whose MachineDeployment is not at hand to record it.
func showCycle(target *fleet.Target, goal fleet.Goal) {
	request := goal.Cycles[target.Pool.Name]
	if request.ID != 0 && !request.Old && target.Work == nil && !target.Replaces() && !target.Refused() {
		target.Change = fleet.Replacing(target, fleet.Cycle, request.ID)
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
		if showCycle(target, goal); target.Change != nil && (target.Config == "" || target.Change.Level.TakesSlot()) {
			target.Hold = cmp.Or(target.Hold, reason)
		}
	}
}

// updateNodeTargets puts on the pool's nodes what their Machines mean for them.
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
		case s.lacksFirstBoot(m) && target.Done():
			// Changes in place go on, but none of them brings the node to its config.
			target.Hold = blocked(s.overriddenTemplateWarning())
		}
	}
	for _, target := range s.nodesWithoutMachine {
		s.updateNodeWithoutMachine(target)
	}
}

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

// updateNewNode lets a machine that Simmer supplied take its config. Outside a rollout, that is a change like any other.
func (s *deploymentState) updateNewNode(m *machineState) {
	target := m.node
	liftAdoptionHold(target)
	switch {
	case s.needsRollout() && target.Claim == nil:
		if target.Change != nil && m.bootedFromConfig(s.pool) && !target.Hold.IsSet() && !target.Down.IsSet() && !target.Halts && !target.Stuck.IsSet() {
			m.admission = fleet.Admitting(target, s.group())
		}
		target.Change = nil
	case target.Change != nil && target.Change.Level != disruption.LevelUnchanged && m.bootedFromConfig(s.pool):
		target.Change = fleet.Admitting(target, target.Change.Group)
	}
}

func (s *deploymentState) updateNodeWithoutMachine(target *fleet.Target) {
	unnamed := func(m *machineState) bool {
		return m.nodeName() == "" && !target.Machine.Created.Before(m.CreationTimestamp.Add(-time.Minute))
	}
	switch {
	case target.Claim != nil:
	case s.record.hasReplaced(target) && target.Work == nil:
		target.Change = nil
		target.Hold = fleet.Reason{
			Kind:    fleet.NoMachine,
			Message: "its Machine is gone",
			Remedy:  fmt.Sprintf("if the Node stays, run `kubectl delete node %s`", target.Name),
		}
	case target.Config == "" && s.now.Sub(target.Machine.Created) < s.pool.Replace.ReadyTimeout && slices.ContainsFunc(s.machines, unnamed):
		// A Node is there a moment before its Machine says so, and must not be adopted as a stranger.
		unclaimed := fleet.NewTarget(target.Name, s.pool)
		unclaimed.Replacement = fleet.Surplus
		unclaimed.Work = &node.Work{
			Level: disruption.LevelUnchanged,
			Step:  "waiting for Cluster API to say whether it is a new Machine's",
			Since: target.Machine.Created,
		}
		*target = unclaimed
	default:
		refuse(target, fmt.Sprintf("it takes a new machine, and %s is no Machine of the %s; give it a pool of its own", target.Name, s.title()))
	}
}

// machineStep says what a machine that is coming or going waits for.
func (s *deploymentState) machineStep(m *machineState) string {
	because := func(what string, kinds ...string) string {
		if message := m.Status.Conditions.message(kinds...); message != "" {
			return what + ": " + s.redacted(message)
		}
		return what
	}
	switch {
	case m.deleting():
		return because("being drained and deleted by Cluster API", "Deleting")
	case m.nodeName() == "":
		return because("waiting for its Node", "BootstrapConfigReady", "InfrastructureReady", "NodeHealthy")
	case m.node == nil:
		return fmt.Sprintf("waiting for its Node %s to be selected by the pool", m.nodeName())
	case m.node.Work != nil:
		return string(m.node.Work.Step)
	case m.node.Down.IsSet():
		return "waiting while its Node is " + m.node.Down.String()
	}
	return cmp.Or(m.node.Stuck.String(), m.node.Hold.String(), "about to take its config")
}

func (s *deploymentState) workOf(m *machineState) *node.Work {
	since := cmp.Or(m.DeletionTimestamp, &m.CreationTimestamp).Time
	return &node.Work{Config: s.pool.Config.ID, Level: disruption.LevelReplace, Step: node.Step(s.machineStep(m)), Since: since}
}

// group is the same for as long as the pool wants the same of its machines.
func (s *deploymentState) group() string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%s %s %d", s.name, s.pool.Config.ID, s.goal.Cycles[s.pool.Name].ID)))
}

// poolTarget returns the one target that stands for a pool that is being replaced, and the nodes that it stands for.
func (s *deploymentState) poolTarget() (*fleet.Target, map[*fleet.Target]bool) {
	if !s.needsRollout() {
		return nil, nil
	}
	poolTarget := new(fleet.NewTarget(s.title(), s.pool))
	poolTarget.Members = &fleet.Members{}
	if paused := s.foreignPause(); paused != "" {
		poolTarget.Hold = fleet.Reason{Kind: fleet.HeldByOthers, Message: paused}
	}
	poolTarget.Change = &fleet.Change{Group: s.group()}
	poolTarget.Change.Level, poolTarget.Change.Actions = disruption.LevelReplace, []disruption.Action{{Type: disruption.Replace}}
	taken := map[*fleet.Target]bool{}
	for _, m := range s.machines {
		if target := m.node; target != nil && (target.Claim != nil || target.Lent) {
			// It stays a target of its own, so that the loop can end what it has begun.
			poolTarget.Hold = cmp.Or(poolTarget.Hold, blocked(m.nodeName()+" must first give up its slot"))
			if target.Replaces() {
				target.Hold = blocked("it is replaced with its pool, once it has given up its slot")
			}
			continue
		}
		taken[m.node] = true
		member := s.member(m)
		poolTarget.Members.Nodes = append(poolTarget.Members.Nodes, member)
		s.mergeMember(poolTarget, &member.Target, m)
	}
	if s.refusal != "" {
		poolTarget.Change.Refuse(s.refusal)
	}
	r := s.record.Rollout
	if s.rolloutMatchesGoal() && r.Failure != "" {
		poolTarget.Halts, poolTarget.Failure = true, &node.Failure{Config: r.Config, Level: disruption.LevelReplace, Cause: r.Failure, At: r.FailedAt}
	}
	if s.rolloutRunning() {
		poolTarget.Work, poolTarget.Claim = nil, &fleet.Claim{Since: r.Since, Waiting: s.rolloutStep()}
		if s.rolloutMatchesGoal() {
			poolTarget.Claim.Group = poolTarget.Change.Group
		}
	}
	return poolTarget, taken
}

func (s *deploymentState) member(m *machineState) fleet.Member {
	member := fleet.Member{Target: fleet.NewTarget(cmp.Or(m.nodeName(), m.Name), s.pool)}
	if m.node != nil {
		member.Target = *m.node
	} else if m.nodeName() == "" {
		member.Down = fleet.Reason{Kind: fleet.NoMachine, Message: "without a Node"}
	}
	r := s.record.Rollout
	switch {
	case m.deleting():
		member.Work = s.workOf(m)
		if m.node == nil {
			member.Replacement = fleet.Surplus
		}
	case m.outdated && m.node == nil:
		s.updateOutdatedNode(&member.Target, false)
	case m.outdated:
		member.Waiting = "Cluster API has yet to come to it"
		// While another node's pods are on their way, a budget can look as if it would never let one go.
		if len(member.Evictions.Blockers) > 0 && !member.Machine.HeldByOthers && slices.ContainsFunc(s.machines, func(m *machineState) bool { return m.deleting() }) {
			member.Hold = fleet.Reason{}
		}
	case m.awaitsAdmission() && s.rolloutMatchesGoal() && r.Failure != "":
		member.Replacement = fleet.Surplus
		member.Work = nil
		member.Halts = true
		member.Failure = &node.Failure{Config: r.Config, Level: disruption.LevelReplace, Cause: r.Failure, At: r.FailedAt}
	case m.awaitsAdmission():
		member.Replacement = fleet.Surplus
		member.Work = s.workOf(m)
		member.Hold = fleet.Reason{}
		member.Stuck = fleet.Reason{}
		member.Halts = false
	default:
		member.Waiting = "the pool's old machines are replaced first"
	}
	return member
}

// mergeMember gives the whole what stops one of its members, since Cluster API cannot pass a machine by.
func (s *deploymentState) mergeMember(poolTarget, member *fleet.Target, m *machineState) {
	if m.deleting() || m.awaitsAdmission() && !m.outdated {
		return
	}
	switch {
	case member.Refused():
		poolTarget.Change.Refuse(member.Change.Refusal)
	case member.Stuck.IsSet():
		poolTarget.Stuck = member.Stuck.Prefixed(member.Name + ": ")
	case member.Halts:
		failure := *member.Failure
		failure.Cause = member.Name + " failed: " + failure.Cause
		poolTarget.Halts, poolTarget.Failure = true, &failure
	case member.Work != nil:
		poolTarget.Work = member.Work
	case member.Hold.IsSet() && m.outdated:
		poolTarget.Hold = cmp.Or(poolTarget.Hold, member.Hold.Prefixed(member.Name+" is held: "))
	}
	// Gates judge the whole by one member: one that lacks approval, if there is such a one.
	if change := member.Change; member.Replaces() && !change.OnlyRepairs() {
		unapproved := s.pool.Unapproved(policy.Transition{From: member.Config, Level: disruption.LevelReplace}, disruption.LevelReplace) != ""
		if len(poolTarget.Change.Rulings) == 0 || unapproved {
			poolTarget.Config, poolTarget.Change.Rulings, poolTarget.Change.Repairs = member.Config, change.Rulings, change.Repairs
		}
	}
}

// rolloutStep says what a rollout waits for while no machine is coming or going.
func (s *deploymentState) rolloutStep() string {
	if message := s.deployment.Status.Conditions.message("ScalingUp", "Available", "RollingOut"); message != "" {
		return "Cluster API says: " + s.redacted(message)
	}
	return "Cluster API has yet to take the next step"
}

// redacted takes the bootstrap data out of what a controller or the API server says.
func (s *deploymentState) redacted(message string) string {
	return s.pool.Config.RedactContents(redact.Encoded(message))
}
