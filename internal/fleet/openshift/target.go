package openshift

import (
	"cmp"
	"slices"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// outline is a pool's target with what needs no goal.
func (s *situation) outline() fleet.Target {
	whole := fleet.NewTarget(targetName(s.pool.Name), s.declared)
	whole.Config = s.record.Config
	whole.Claim = s.claim()
	whole.Members = &fleet.Members{}
	for _, n := range s.nodes {
		member := fleet.NewTarget(n.name, s.declared)
		member.Config = s.configOf(n)
		if n.down != "" {
			member.Down = fleet.Reason{Kind: fleet.NotReady, Message: n.down}
		}
		if n.isUpdating() && s.record.To != "" {
			member.Work = &node.Work{Config: s.record.To, Step: n.step, Since: n.since}
		}
		whole.Members.Nodes = append(whole.Members.Nodes, fleet.Member{Target: member})
	}
	return whole
}

// unmanaged shows a pool that git does not have, or any pool while there is no sound commit.
func (v *survey) unmanaged(s *situation) fleet.Target {
	whole := s.outline()
	if v.goal.Repository != nil {
		if s.pool.isPausedBy(s.self) {
			v.warn("%s is no longer in git, and Simmer left it paused in the middle of a change; to let the MCO go on: %s", whole.Name, unpauseCommand(s.pool.Name))
		}
		return whole
	}
	for i := range whole.Members.Nodes {
		whole.Members.Nodes[i].Recorded = fleet.Recorded{Pool: s.pool.Name, Config: cmp.Or(s.record.To, s.record.Config)}
	}
	s.markFailures(&whole, s.failures(v.now))
	return whole
}

func (s *situation) markFailures(whole *fleet.Target, failures []trouble) {
	for _, failure := range failures {
		said := s.maskEchoes(failure.said)
		whole.Stuck = cmp.Or(whole.Stuck, fleet.Reason{
			Kind:    fleet.Degraded,
			Message: failure.about + said,
			Remedy:  "push a fix or a revert, or mend it by hand, as the MCO keeps trying",
		})
		if i := slices.Index(s.nodes, failure.node); i >= 0 {
			member := &whole.Members.Nodes[i]
			member.Stuck = fleet.Reason{Kind: fleet.Degraded, Message: said}
			member.Work = nil
		}
	}
}

func (v *survey) managed(s *situation) fleet.Target {
	whole := s.outline()
	if s.pool.isPausedBy(s.self) && s.record.Claim == "" {
		v.warn("Simmer has paused %s in the middle of a change; until that goes on, its nodes get no cluster upgrade or other change either", whole.Name)
	}
	if faults := v.faultsOf(s); faults.HasErrors() {
		whole.Change = refuse(faults)
		for i := range whole.Members.Nodes {
			whole.Members.Nodes[i].Change = whole.Change
		}
		if len(whole.Members.Nodes) == 0 {
			// With no member to show the refusal, the pool must do so itself.
			whole.Members = nil
		}
		return whole
	}
	if s.unreadable != "" {
		s.markFailures(&whole, troublesOf(s.pool, s.nodes))
		whole.Stuck = cmp.Or(whole.Stuck, fleet.Reason{Kind: fleet.Unreadable, Message: s.unreadable, Remedy: "mend or delete it"})
		return whole
	}
	step := s.next()
	if step != idle {
		s.plan(&whole)
		whole.Hold = v.holdOf(s, step)
	}
	if !s.isEngaged() && slices.ContainsFunc(s.nodes, func(n *clusterNode) bool { return n.current != s.pool.target() }) {
		v.warn("%s has yet to reach %s, for a change that is not from this repository", whole.Name, s.pool.target())
	}
	if claim := whole.Claim; claim != nil {
		// A pool that somebody let loose needs no pause if the gates are open.
		claim.Group = cmp.Or(claim.Group, s.group())
		claim.Ready, claim.Waiting = !step.isWait() || s.record.Claim == "", s.waiting(step)
	}
	if len(troublesOf(s.pool, s.nodes)) > 0 && whole.Change != nil {
		// This lets a revert past the gates.
		whole.Failure = &node.Failure{Config: s.record.To}
	}
	// What has yet to be written may be the fix.
	if !s.rules.changes && !s.renders() && step != awaitRules {
		s.markFailures(&whole, s.failures(v.now))
	}
	return whole
}

// faultsOf says why a pool is refused as it is declared.
func (v *survey) faultsOf(s *situation) diag.List {
	faults := slices.Concat(s.faults, v.faults)
	if i := slices.IndexFunc(s.nodes, func(n *clusterNode) bool { return !s.declared.Selects(n.name, n.labels) }); i >= 0 {
		if at, declared := s.declared.Declares("nodeSelector"); declared {
			faults.Errorf(at, "the MCO would also change %s, which is in %s and which this selector leaves out; make the two agree", s.nodes[i].name, targetName(s.pool.Name))
		}
	}
	return faults
}

// changeFrom gives what a node does to get from a rendered config to the goal. No content of either is in it.
func (s *situation) changeFrom(rendered string, retargeted bool) *fleet.Change {
	m := s.moves[rendered]
	m.rolls = m.rolls || retargeted
	hidden := func(render.Key) *render.Entry { return nil }
	return showOnly(decide(s.declared, s.rules.effective, m), "the cluster", hidden, func(key render.Key) *render.Entry { return inGit(s.declared, key) })
}

// plan gives the pool and its members their changes.
func (s *situation) plan(whole *fleet.Target) {
	whole.Change = &fleet.Change{Group: s.group()}
	whole.Change.Level = disruption.LevelUnchanged
	recording := &fleet.Change{Decision: whole.Change.Decision}
	engaged := s.isEngaged()
	whole.Members.AtOnce = s.atOnce()
	type start struct {
		rendered   string
		retargeted bool
	}
	changes := map[start]*fleet.Change{}
	changeFrom := func(from start) *fleet.Change {
		if changes[from] == nil {
			changes[from] = s.changeFrom(from.rendered, from.retargeted)
		}
		return changes[from]
	}
	for i, n := range s.nodes {
		member := &whole.Members.Nodes[i]
		if !engaged || len(s.writes) > 0 {
			member.Change = recording
		}
		if !engaged {
			continue
		}
		if member.Work != nil {
			member.Work.Level = changeFrom(start{rendered: n.current}).Level
		}
		member.Waiting = "the MCO has not come to it yet"
		if change := changeFrom(start{n.start(), n.failure != "" && n.desired != n.current}); change.Level != disruption.LevelUnchanged {
			member.Change = change
			s.include(whole, &member.Target)
		}
	}
	// A pool with no node has nothing to disturb, but the MCO still renders for it.
	if len(s.nodes) == 0 && engaged {
		if change := changeFrom(start{rendered: s.pool.target()}); change.Level == disruption.LevelRefused {
			whole.Change, whole.Members = change, nil
		}
	}
}

// include makes the gates judge the pool by its heaviest member, and by one that no approval covers if there is one.
func (s *situation) include(whole, member *fleet.Target) {
	if whole.Change.Level == disruption.LevelUnchanged || s.declared.Unapproved(policy.Transition{From: whole.Config, Level: disruption.LevelNone}, disruption.LevelNone) == "" {
		whole.Config = member.Config
	}
	if change := member.Change; change.Level.Above(whole.Change.Level) || change.Level == whole.Change.Level && len(whole.Change.Rulings) == 0 {
		whole.Change.Decision = change.Decision
	}
}
