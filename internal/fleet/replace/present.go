package replace

import (
	"cmp"
	"slices"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// present returns the observation with targets that say what the journal does. The old node is at work for the whole
// of its replacement, and the new one is kept from the loop until that has ended. The round's own targets stay as the
// base showed them, since upkeep goes by those.
func (o *round) present(observation fleet.Observation) fleet.Observation {
	observation.Replacements = slices.Clone(o.Ended)
	observation.Cycles = map[string]int{}
	troubled := false
	for name, p := range o.Pools {
		observation.Cycles[name] = p.Cycle
		troubled = troubled || p.Failure != nil || len(p.Unanswered) > 0
	}
	if len(o.Open) == 0 && !troubled {
		return observation
	}

	shown := newRound(o.journal, o.goal, slices.Clone(o.targets), o.now)
	shown.blank = o.blank
	shown.suspended = o.suspended
	shown.setAsideUnnamed()
	var absent []fleet.Target
	for _, r := range o.Open {
		step := o.describe(r)
		observation.Replacements = append(observation.Replacements, r.shown(step))
		shown.presentSuccessor(r)
		if old := shown.old(r); old != nil {
			shown.presentOld(r, old, step)
		} else {
			absent = append(absent, shown.absentOld(r, step))
		}
	}
	observation.Absent = append(shown.presentFailures(absent), observation.Absent...)
	observation.Targets = shown.leftOverLast()
	return observation
}

// setAsideUnnamed keeps the loop from adopting a node that the provider has yet to name as its own.
func (o *round) setAsideUnnamed() {
	for i := range o.targets {
		// It may have the name of an old node whose deletion has yet to return.
		target := &o.targets[i]
		if r := o.involving(target.Name); (r == nil || r.New != target.Name) && o.mayBeNew(target) {
			o.setAside(target, "new, and may be the machine that the provider is making")
		}
	}
}

func (o *round) presentSuccessor(r *record) {
	successor := o.successor(r)
	switch {
	case successor == nil:
	case r.Parked && !successor.Replaces():
		successor.Replacement = fleet.Surplus
	default:
		o.setAside(successor, node.Step("replacing "+r.Old))
	}
}

// setAside shows a node as surplus and at work, with none of its troubles: those are the replacement's to judge.
func (o *round) setAside(target *fleet.Target, step node.Step) {
	target.Replacement = fleet.Surplus
	target.Failure = nil
	target.Halts = false
	target.Down = fleet.Reason{}
	o.putToWork(target, &node.Work{Level: disruption.LevelUnchanged, Step: step})
}

// putToWork shows that a node is in the replacement's hands. It hides a drain of ours, so that the loop does not
// withdraw that. While replacements are suspended or the pool lacks secrets, the loop is to do just that.
func (o *round) putToWork(target *fleet.Target, work *node.Work) {
	target.Change = nil
	target.Hold = fleet.LackOfSecrets(target.Pool)
	target.Stuck = fleet.Reason{}
	if o.suspended || target.Hold.IsSet() {
		target.Work = nil
		return
	}
	target.Work = work
	if target.ClaimedForChange() {
		target.Claim = nil
	}
}

func (o *round) presentOld(r *record, old *fleet.Target, step string) {
	if r.Surge {
		old.Replacement = fleet.HasSuccessor
	}
	if !r.Parked {
		o.putToWork(old, &node.Work{
			Config: r.To,
			Group:  r.Group,
			Level:  disruption.LevelReplace,
			Step:   node.Step(step),
			Since:  r.Started,
		})
	}
	if !o.Provider {
		old.Stuck = fleet.Reason{
			Kind:    fleet.ReplacementBlocked,
			Message: "its replacement has begun, and there is no --provider to finish it",
			Since:   r.Started,
		}
	}
}

// absentOld stands for an old node that is gone before its replacement has ended.
func (o *round) absentOld(r *record, step string) fleet.Target {
	old := o.absent(r.Pool, r.Old)
	old.Config = r.From
	if r.Parked && old.Pool != nil {
		old.Change = fleet.Replacing(&old, fleet.Unfinished, 0)
	}
	if !r.Surge {
		old.Replacement = fleet.NeedsSuccessor
		old.Down = fleet.Reason{Kind: fleet.NoMachine, Message: "deleted, and has no successor yet", Since: r.Deleted}
	}
	o.presentOld(r, &old, step)
	return old
}

func (o *round) absent(pool, name string) fleet.Target {
	target := fleet.Target{Name: name, Absence: fleet.Retired}
	if o.goal.Repository == nil {
		target.Recorded.Pool = pool
	} else {
		target.SetPool(o.goal.Repository.Pool(pool))
	}
	return target
}

// presentFailures halts each pool in which a replacement has failed. It returns the absent nodes, and more if needed.
func (o *round) presentFailures(absent []fleet.Target) []fleet.Target {
	if o.goal.Repository == nil {
		return absent
	}
	for _, pool := range o.goal.Repository.Pools {
		f := o.pool(pool.Name).Failure
		if f == nil {
			continue
		}
		target := o.nodes[f.Node]
		if i := slices.IndexFunc(absent, func(t fleet.Target) bool { return t.Name == f.Node }); i >= 0 {
			target = &absent[i]
		} else if target == nil || target.Pool != pool {
			absent = append(absent, o.absent(pool.Name, f.Node))
			target = &absent[len(absent)-1]
			target.Replacement = fleet.Surplus
		}
		target.Failure = new(f.Failure)
		target.Halts = true
	}
	return absent
}

// leftOverLast returns the targets with the machines of failed tries at the end, so that
// the next try claims such a machine before it is given a successor of its own.
func (o *round) leftOverLast() []fleet.Target {
	var first, last []fleet.Target
	for i := range o.targets {
		if target := &o.targets[i]; o.mayBeLeftOver(target) {
			last = append(last, *target)
		} else {
			first = append(first, *target)
		}
	}
	return append(first, last...)
}

// describe says what a replacement is doing, to follow "it is".
func (o *round) describe(r *record) string {
	if r.Parked {
		return o.describeParked(r)
	}
	switch r.Stage {
	case creating:
		return "waiting for the provider to create its successor"
	case joining, verifying:
		if o.poolOf(r) == nil {
			return "waiting for " + r.New
		}
		return "waiting for " + r.New + ": " + cmp.Or(o.lacks(r), "it is taking its config")
	case draining:
		if old := o.old(r); old != nil && old.Claim != nil && old.Claim.Waiting != "" {
			return "being drained: " + old.Claim.Waiting
		}
		return "being drained"
	case deleting:
		return "being deleted"
	default:
		return "waiting for " + r.New + " to be deleted again: " + r.Remark
	}
}

func (o *round) describeParked(r *record) string {
	switch {
	case o.pool(r.Pool).Failure != nil:
		return "waiting for the pool's halt to end"
	case r.Stage == creating:
		return "waiting for its successor to be ordered"
	}
	return "waiting to be drained"
}
