package clusterapi

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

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
