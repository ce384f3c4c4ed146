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

// cycle shows a request to cycle on a node whose MachineDeployment is not at hand to record it.
func cycle(target *fleet.Target, goal fleet.Goal) {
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
		cycle(target, goal)
		refuse(target, reason)
	}
}

// holdAll holds what is not safe without a look at the Machines: a node's first config, and whatever may take it down.
func holdAll(nodes []*fleet.Target, goal fleet.Goal, reason fleet.Reason) {
	for _, target := range nodes {
		if cycle(target, goal); target.Change != nil && (target.Config == "" || target.Change.Level.TakesSlot()) {
			target.Hold = cmp.Or(target.Hold, reason)
		}
	}
}

// mark puts on the pool's nodes what their Machines mean for them.
func (s *site) mark() {
	for _, u := range s.units {
		target := u.node
		switch {
		case target == nil || target.Refused() && !u.deleting():
		case u.deleting() && s.replaces() && target.Claim == nil && !target.Lent:
			leaving := fleet.NewTarget(target.Name, s.pool)
			leaving.State = fleet.State{Config: target.Config, Down: target.Down, Work: s.workOf(u)}
			*target = leaving
		case u.deleting():
			target.Down = fleet.Reason{Kind: fleet.NoMachine, Message: "Cluster API is deleting its Machine"}
		case u.leaves:
			s.markLeaving(target, u.newcomer())
		case u.newcomer():
			s.markNewcomer(u)
		case s.lacksFirstBoot(u) && target.Done():
			// Changes in place go on, but none of them brings the node to its config.
			target.Hold = blocked(s.unsupplied())
		}
	}
	for _, target := range s.strays {
		s.markStray(target)
	}
}

func (s *site) markLeaving(target *fleet.Target, newcomer bool) {
	if newcomer {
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
	case s.cancelled():
		target.Change = fleet.Replacing(target, fleet.Unfinished, 0)
	case s.cycles || r != nil && r.Cycles:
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

// markNewcomer lets a machine that Simmer supplied take its config. Outside a rollout, that is a change like any other.
func (s *site) markNewcomer(u *unit) {
	target := u.node
	liftAdoptionHold(target)
	switch {
	case s.replaces() && target.Claim == nil:
		if target.Change != nil && u.fresh(s.pool) && !target.Hold.IsSet() && !target.Down.IsSet() && !target.Halts && !target.Stuck.IsSet() {
			u.admission = fleet.Admitting(target, s.group())
		}
		target.Change = nil
	case target.Change != nil && target.Change.Level != disruption.LevelUnchanged && u.fresh(s.pool):
		target.Change = fleet.Admitting(target, target.Change.Group)
	}
}

func (s *site) markStray(target *fleet.Target) {
	unnamed := func(u *unit) bool {
		return u.nodeName() == "" && !target.Machine.Created.Before(u.CreationTimestamp.Add(-time.Minute))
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
	case target.Config == "" && s.now.Sub(target.Machine.Created) < s.pool.Replace.ReadyTimeout && slices.ContainsFunc(s.units, unnamed):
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

// step says what a machine that is coming or going waits for.
func (s *site) step(u *unit) string {
	because := func(what string, kinds ...string) string {
		if message := u.Status.Conditions.message(kinds...); message != "" {
			return what + ": " + s.quotable(message)
		}
		return what
	}
	switch {
	case u.deleting():
		return because("being drained and deleted by Cluster API", "Deleting")
	case u.nodeName() == "":
		return because("waiting for its Node", "BootstrapConfigReady", "InfrastructureReady", "NodeHealthy")
	case u.node == nil:
		return fmt.Sprintf("waiting for its Node %s to be selected by the pool", u.nodeName())
	case u.node.Work != nil:
		return string(u.node.Work.Step)
	case u.node.Down.IsSet():
		return "waiting while its Node is " + u.node.Down.String()
	}
	return cmp.Or(u.node.Stuck.String(), u.node.Hold.String(), "about to take its config")
}

func (s *site) workOf(u *unit) *node.Work {
	since := cmp.Or(u.DeletionTimestamp, &u.CreationTimestamp).Time
	return &node.Work{Config: s.pool.Config.ID, Level: disruption.LevelReplace, Step: node.Step(s.step(u)), Since: since}
}

// group is the same for as long as the pool wants the same of its machines.
func (s *site) group() string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%s %s %d", s.name, s.pool.Config.ID, s.goal.Cycles[s.pool.Name].ID)))
}

// whole returns the one target that stands for a pool that is being replaced, and the nodes that it stands for.
func (s *site) whole() (*fleet.Target, map[*fleet.Target]bool) {
	if !s.replaces() {
		return nil, nil
	}
	whole := new(fleet.NewTarget(s.title(), s.pool))
	whole.Members = &fleet.Members{}
	if paused := s.foreignPause(); paused != "" {
		whole.Hold = fleet.Reason{Kind: fleet.HeldByOthers, Message: paused}
	}
	whole.Change = &fleet.Change{Group: s.group()}
	whole.Change.Level, whole.Change.Actions = disruption.LevelReplace, []disruption.Action{{Type: disruption.Replace}}
	taken := map[*fleet.Target]bool{}
	for _, u := range s.units {
		if target := u.node; target != nil && (target.Claim != nil || target.Lent) {
			// It stays a target of its own, so that the loop can end what it has begun.
			whole.Hold = cmp.Or(whole.Hold, blocked(u.nodeName()+" must first give up its slot"))
			if target.Replaces() {
				target.Hold = blocked("it is replaced with its pool, once it has given up its slot")
			}
			continue
		}
		taken[u.node] = true
		member := s.member(u)
		whole.Members.Nodes = append(whole.Members.Nodes, member)
		s.inherit(whole, &member.Target, u)
	}
	if s.refusal != "" {
		whole.Change.Refuse(s.refusal)
	}
	r := s.record.Rollout
	if s.covered() && r.Failure != "" {
		whole.Halts, whole.Failure = true, &node.Failure{Config: r.Config, Level: disruption.LevelReplace, Cause: r.Failure, At: r.FailedAt}
	}
	if s.running() {
		whole.Work, whole.Claim = nil, &fleet.Claim{Since: r.Since, Waiting: s.waiting()}
		if s.covered() {
			whole.Claim.Group = whole.Change.Group
		}
	}
	return whole, taken
}

func (s *site) member(u *unit) fleet.Member {
	member := fleet.Member{Target: fleet.NewTarget(cmp.Or(u.nodeName(), u.Name), s.pool)}
	if u.node != nil {
		member.Target = *u.node
	} else if u.nodeName() == "" {
		member.Down = fleet.Reason{Kind: fleet.NoMachine, Message: "without a Node"}
	}
	r := s.record.Rollout
	switch {
	case u.deleting():
		member.Work = s.workOf(u)
		if u.node == nil {
			member.Replacement = fleet.Surplus
		}
	case u.leaves && u.node == nil:
		s.markLeaving(&member.Target, false)
	case u.leaves:
		member.Waiting = "Cluster API has yet to come to it"
		// While another node's pods are on their way, a budget can look as if it would never let one go.
		if len(member.Evictions.Blockers) > 0 && !member.Machine.HeldByOthers && slices.ContainsFunc(s.units, func(u *unit) bool { return u.deleting() }) {
			member.Hold = fleet.Reason{}
		}
	case u.newcomer() && s.covered() && r.Failure != "":
		member.Replacement = fleet.Surplus
		member.Work = nil
		member.Halts = true
		member.Failure = &node.Failure{Config: r.Config, Level: disruption.LevelReplace, Cause: r.Failure, At: r.FailedAt}
	case u.newcomer():
		member.Replacement = fleet.Surplus
		member.Work = s.workOf(u)
		member.Hold = fleet.Reason{}
		member.Stuck = fleet.Reason{}
		member.Halts = false
	default:
		member.Waiting = "the pool's old machines are replaced first"
	}
	return member
}

// inherit gives the whole what stops one of its members, since Cluster API cannot pass a machine by.
func (s *site) inherit(whole, member *fleet.Target, u *unit) {
	if u.deleting() || u.newcomer() && !u.leaves {
		return
	}
	switch {
	case member.Refused():
		whole.Change.Refuse(member.Change.Refusal)
	case member.Stuck.IsSet():
		whole.Stuck = member.Stuck.Prefixed(member.Name + ": ")
	case member.Halts:
		failure := *member.Failure
		failure.Cause = member.Name + " failed: " + failure.Cause
		whole.Halts, whole.Failure = true, &failure
	case member.Work != nil:
		whole.Work = member.Work
	case member.Hold.IsSet() && u.leaves:
		whole.Hold = cmp.Or(whole.Hold, member.Hold.Prefixed(member.Name+" is held: "))
	}
	// Gates judge the whole by one member: one that lacks approval, if there is such a one.
	if change := member.Change; member.Replaces() && !change.OnlyRepairs() {
		unapproved := s.pool.Unapproved(policy.Transition{From: member.Config, Level: disruption.LevelReplace}, disruption.LevelReplace) != ""
		if len(whole.Change.Rulings) == 0 || unapproved {
			whole.Config, whole.Change.Rulings, whole.Change.Repairs = member.Config, change.Rulings, change.Repairs
		}
	}
}

// waiting says what a rollout waits for while no machine is coming or going.
func (s *site) waiting() string {
	if message := s.deployment.Status.Conditions.message("ScalingUp", "Available", "RollingOut"); message != "" {
		return "Cluster API says: " + s.quotable(message)
	}
	return "Cluster API has yet to take the next step"
}

// quotable takes the bootstrap data out of what a controller or the API server says.
func (s *site) quotable(message string) string {
	return s.pool.Config.RedactContents(redact.Encoded(message))
}
