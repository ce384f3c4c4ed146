package clusterapi

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// withPoolTargets returns the observation with one target in place of the nodes of each pool that is to be replaced.
func withPoolTargets(observation fleet.Observation, states []*deploymentState) fleet.Observation {
	var shown []fleet.Target
	taken := map[*fleet.Target]bool{}
	observation.Cycles = map[string]int{}
	for _, s := range states {
		observation.Warnings = append(observation.Warnings, s.warnings()...)
		observation.Replacements = append(observation.Replacements, s.replacements()...)
		observation.Cycles[s.pool.Name] = s.record.Requested.ID
		if poolTarget, members := s.poolTarget(); poolTarget != nil {
			shown = append(shown, *poolTarget)
			maps.Copy(taken, members)
		}
	}
	for i := range observation.Targets {
		if !taken[&observation.Targets[i]] {
			shown = append(shown, observation.Targets[i])
		}
	}
	observation.Targets = shown
	return observation
}

// group identifies the pool's change. It stays the same until the pool gets another config or another request to cycle.
func (s *deploymentState) group() string {
	identity := fmt.Appendf(nil, "%s %s %d", s.name, s.pool.Config.ID, s.goal.Cycles[s.pool.Name].ID)
	return fmt.Sprintf("%.8x", sha256.Sum256(identity))
}

// poolTarget returns the one target that stands for a pool that is being replaced, and the nodes that it stands for.
// It returns nil if the pool needs no rollout.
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
	poolTarget.Change.Level = disruption.LevelReplace
	poolTarget.Change.Actions = []disruption.Action{{Type: disruption.Replace}}
	members := s.addMembers(poolTarget)
	if s.refusal != "" {
		poolTarget.Change.Refuse(s.refusal)
	}
	r := s.record.Rollout
	if s.rolloutMatchesGoal() && r.Failure != "" {
		poolTarget.Halts = true
		poolTarget.Failure = r.nodeFailure()
	}
	if s.rolloutRunning() {
		poolTarget.Work = nil
		poolTarget.Claim = &fleet.Claim{Since: r.Since, Waiting: s.rolloutStep()}
		if s.rolloutMatchesGoal() {
			poolTarget.Claim.Group = poolTarget.Change.Group
		}
	}
	return poolTarget, members
}

func (r *rollout) nodeFailure() *node.Failure {
	return &node.Failure{Config: r.Config, Level: disruption.LevelReplace, Cause: r.Failure, At: r.FailedAt}
}

// addMembers adds the Machines to the pool's target, and returns the node targets that it now stands for.
func (s *deploymentState) addMembers(poolTarget *fleet.Target) map[*fleet.Target]bool {
	members := map[*fleet.Target]bool{}
	for _, m := range s.machines {
		if target := m.node; target != nil && (target.Claim != nil || target.Lent) {
			// A node that holds a slot stays a target of its own, so that the loop can end what it has begun.
			poolTarget.Hold = cmp.Or(poolTarget.Hold, blocked(m.nodeName()+" must first give up its slot"))
			if target.Replaces() {
				target.Hold = blocked("it is replaced with its pool, once it has given up its slot")
			}
			continue
		}
		members[m.node] = true
		member := s.member(m)
		poolTarget.Members.Nodes = append(poolTarget.Members.Nodes, member)
		s.mergeMember(poolTarget, &member.Target, m)
	}
	return members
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
		if len(member.Evictions.Blockers) > 0 && !member.Machine.HeldByOthers && s.hasDeletingMachine() {
			member.Hold = fleet.Reason{}
		}
	case m.awaitsAdmission() && s.rolloutMatchesGoal() && r.Failure != "":
		member.Replacement = fleet.Surplus
		member.Work = nil
		member.Halts = true
		member.Failure = r.nodeFailure()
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

// mergeMember passes whatever stops one member on to the pool's target, since Cluster API cannot skip a machine.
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
		poolTarget.Halts = true
		poolTarget.Failure = &failure
	case member.Work != nil:
		poolTarget.Work = member.Work
	case member.Hold.IsSet() && m.outdated:
		poolTarget.Hold = cmp.Or(poolTarget.Hold, member.Hold.Prefixed(member.Name+" is held: "))
	}
	// Gates judge the pool by one member: one that lacks approval, if there is such a one.
	if change := member.Change; member.Replaces() && !change.OnlyRepairs() {
		transition := policy.Transition{From: member.Config, Level: disruption.LevelReplace}
		unapproved := s.pool.Unapproved(transition, disruption.LevelReplace) != ""
		if len(poolTarget.Change.Rulings) == 0 || unapproved {
			poolTarget.Config = member.Config
			poolTarget.Change.Rulings = change.Rulings
			poolTarget.Change.Repairs = change.Repairs
		}
	}
}
