package replace

import (
	"cmp"
	"slices"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// show makes the targets say what the journal does. The old node is at work for the whole of
// its replacement, and the new one is kept from the loop until that has ended.
func (o *round) show(observation *fleet.Observation) {
	observation.Replacements = slices.Clone(o.Ended)
	for i := range o.targets {
		// It may have the name of an old node whose deletion has yet to return.
		target := &o.targets[i]
		if r := o.involving(target.Name); (r == nil || r.New != target.Name) && o.mayBeNew(target) {
			o.setAside(target, "new, and may be the machine that the provider is making")
		}
	}
	var ghosts []fleet.Target
	for _, r := range o.Open {
		step := o.describe(r)
		observation.Replacements = append(observation.Replacements, r.shown(step))
		if successor := o.successor(r); successor != nil && r.Parked && !successor.Replaces() {
			successor.Extra = true
		} else if successor != nil {
			o.setAside(successor, node.Step("replacing "+r.Old))
		}
		if old := o.old(r); old != nil {
			o.showOld(r, old, step)
			continue
		}
		ghost := o.ghost(r.Pool, r.Old)
		if ghost.Config, ghost.Gone = r.From, !r.Surge; r.Parked && ghost.Pool != nil {
			ghost.Change = fleet.Replacing(&ghost, fleet.Unfinished, 0)
		}
		if !r.Surge {
			ghost.Down = "deleted, and has no successor yet"
		}
		o.showOld(r, &ghost, step)
		ghosts = append(ghosts, ghost)
	}
	// A machine that a failed try left goes last, so that the next try claims it before it is given a successor of its own.
	var leftOver []fleet.Target
	observation.Targets = o.showFailures(ghosts)
	for i := range o.targets {
		if target := &o.targets[i]; o.mayBeLeftOver(target) {
			leftOver = append(leftOver, *target)
		} else {
			observation.Targets = append(observation.Targets, *target)
		}
	}
	observation.Targets = append(observation.Targets, leftOver...)
}

func (o *round) setAside(target *fleet.Target, step node.Step) {
	target.Extra, target.Work = true, &node.Work{Level: disruption.LevelUnchanged, Step: step}
	target.Change, target.Failure, target.Halts, target.Hold, target.Stuck, target.Down = nil, nil, false, "", "", ""
	o.hideClaim(target)
}

// hideClaim keeps the loop from withdrawing a drain of ours. Without a sound commit it is to do just that.
func (o *round) hideClaim(target *fleet.Target) {
	if o.stalled {
		target.Work = nil
	} else if !target.ClaimedForLoan() {
		target.Claim = nil
	}
}

func (o *round) showOld(r *record, old *fleet.Target, step string) {
	if old.Surged = r.Surge; !r.Parked {
		old.Work = &node.Work{Config: r.To, Group: r.Group, Level: disruption.LevelReplace, Step: node.Step(step), Since: r.Started}
		old.Change, old.Hold, old.Stuck = nil, "", ""
		o.hideClaim(old)
	}
	if !o.Provider {
		old.Stuck = "its replacement has begun, and there is no --provider to finish it"
	}
}

// ghost stands for a node that is gone.
func (o *round) ghost(pool, name string) fleet.Target {
	if o.goal.Repository == nil {
		return fleet.Target{Name: goneName(name), Recorded: fleet.Recorded{Pool: pool}}
	}
	return fleet.Target{Name: goneName(name), Pool: o.goal.Repository.Pool(pool)}
}

// showFailures halts each pool that has one, and returns the ghosts with those that this takes.
func (o *round) showFailures(ghosts []fleet.Target) []fleet.Target {
	if o.goal.Repository == nil {
		return ghosts
	}
	for _, pool := range o.goal.Repository.Pools {
		f := o.pool(pool.Name).Failure
		if f == nil {
			continue
		}
		target := o.nodes[f.Node]
		if i := slices.IndexFunc(ghosts, func(g fleet.Target) bool { return g.Name == goneName(f.Node) }); i >= 0 {
			target = &ghosts[i]
		} else if target == nil || target.Pool != pool {
			ghosts = append(ghosts, o.ghost(pool.Name, f.Node))
			target = &ghosts[len(ghosts)-1]
			target.Extra = true
		}
		target.Failure, target.Halts = &f.Failure, true
	}
	return ghosts
}

// describe says what a replacement is doing, to follow "it is".
func (o *round) describe(r *record) string {
	switch {
	case r.Parked && o.pool(r.Pool).Failure != nil:
		return "waiting for the pool's halt to end"
	case r.Parked && r.Stage == creating:
		return "waiting for its successor to be ordered"
	case r.Parked:
		return "waiting to be drained"
	case r.Stage == creating:
		return "waiting for the provider to create its successor"
	case r.Stage == joining || r.Stage == proving:
		if o.poolOf(r) == nil {
			return "waiting for " + r.New
		}
		return "waiting for " + r.New + ": " + cmp.Or(o.lacks(r), "it is taking its config")
	case r.Stage == draining:
		if old := o.old(r); old != nil && old.Claim != nil && old.Claim.Waiting != "" {
			return "being drained: " + old.Claim.Waiting
		}
		return "being drained"
	case r.Stage == deleting:
		return "being deleted"
	}
	return "waiting for " + r.New + " to be deleted again: " + r.Remark
}
