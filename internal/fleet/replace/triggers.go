package replace

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// trigger gives the change Replace to the nodes that are due one for a cycle, for their health, or because theirs has begun.
// It reports whether it may have changed a target, whose drain has then to be foreseen again.
func (o *round) trigger() (triggered bool) {
	triggered = slices.ContainsFunc(o.Open, func(r *record) bool { return r.Parked })
	members := map[*policy.Pool][]*fleet.Target{}
	for i := range o.targets {
		target := &o.targets[i]
		members[target.Pool] = append(members[target.Pool], target)
	}
	o.followRenames()
	for _, pool := range o.goal.Repository.Pools {
		p := o.pool(pool.Name)
		due := o.cycle(pool, members[pool])
		if f := p.Failure; f != nil && (!pool.Config.Is(f.Config) || o.goal.Requests[pool.Name].Retry > f.Retries) {
			p.Failure = nil
		}
		storm := o.storm(pool, members[pool])
		for _, target := range members[pool] {
			if trigger := o.triggerOf(target, due, storm); trigger != "" {
				if target.Change, triggered = fleet.Replacing(target, trigger, p.Cycle), true; !o.Provider {
					target.Change.Refuse(refusalOf(trigger, pool))
				}
			}
		}
	}
	return triggered
}

// followRenames hands the halt of a pool that is gone to the pool that now has its config.
func (o *round) followRenames() {
	for _, name := range slices.Sorted(maps.Keys(o.Pools)) {
		gone := o.Pools[name]
		if gone.Failure == nil || o.goal.Repository.Pool(name) != nil {
			continue
		}
		halt := gone.Failure
		for _, heir := range o.goal.Repository.PoolsWithConfig(halt.Config) {
			o.pool(heir.Name).Failure = new(*halt)
			gone.Failure = nil
		}
	}
}

func refusalOf(trigger fleet.Trigger, pool *policy.Pool) string {
	if trigger == fleet.Cycle {
		return fleet.NoProvider + "; `simmer cycle --cancel --pool " + pool.Name + "` withdraws the request"
	}
	return fleet.NoProvider
}

func (o *round) triggerOf(target *fleet.Target, due map[fingerprint]bool, storm string) fleet.Trigger {
	r := o.involving(target.Name)
	switch {
	case target.Work != nil || target.Stuck != "" || target.Refused() || r != nil && (!r.Parked || r.Old != target.Name):
		return ""
	case r != nil:
		// What kept it from a change in place is no reason to keep its machine.
		if target.Hold = o.obstacle(r, target); !target.Replaces() {
			return fleet.Unfinished
		}
	case o.isOverdue(target) && storm != "":
		target.Hold = storm
	case o.isOverdue(target):
		target.Hold = ""
		return fleet.Unhealthy
	case len(due) > 0 && due[fingerprintOf(target.Name, target.UID)] && !target.Replaces():
		return fleet.Cycle
	}
	return ""
}

// cycle returns the nodes that a pool's cycle has yet to replace: those that it had when the request was first seen.
func (o *round) cycle(pool *policy.Pool, members []*fleet.Target) map[fingerprint]bool {
	p, requested := o.pool(pool.Name), o.goal.Cycles[pool.Name]
	if requested != p.Cycle {
		p.Cycle, p.Due, p.Failure = requested, nil, nil
		for _, target := range members {
			// The counter is also a time, so that an old request does not come back to life with a lost journal.
			if requested != 0 && target.Born.Unix() <= int64(requested) {
				p.Due = append(p.Due, fingerprintOf(target.Name, target.UID))
			}
		}
	}
	if len(p.Due) == 0 {
		return nil
	}
	present, due := map[fingerprint]bool{}, map[fingerprint]bool{}
	for _, target := range members {
		present[fingerprintOf(target.Name, target.UID)] = true
	}
	p.Due = slices.DeleteFunc(p.Due, func(f fingerprint) bool { return !present[f] })
	for _, f := range p.Due {
		due[f] = true
	}
	return due
}

// isOverdue reports whether a node has been not Ready for too long, through nobody's doing.
func (o *round) isOverdue(target *fleet.Target) bool {
	after, since := target.Pool.Replace.UnhealthyAfter, target.UnreadySince
	if after == 0 || since.IsZero() || target.Spared || target.Lent || target.Failure != nil {
		return false
	}
	// After an outage nodes come back one by one, and the last must have its time too.
	if calm := o.pool(target.Pool.Name).Calm; calm.After(since) {
		since = calm
	}
	return o.passed(since.Add(after))
}

// storm says why no node of a pool is replaced for its health, or returns "".
func (o *round) storm(pool *policy.Pool, members []*fleet.Target) (reason string) {
	p := o.pool(pool.Name)
	if pool.Replace.UnhealthyAfter == 0 {
		p.Storm, p.Calm = false, time.Time{}
		return ""
	}
	var size, unready, othersUnready int
	for i := range o.targets {
		target := &o.targets[i]
		r, down := o.involving(target.Name), !target.UnreadySince.IsZero()
		switch {
		case r != nil && r.New == target.Name || o.mayBeNew(target):
		case target.Pool == pool && down:
			size, unready = size+1, unready+1
		case target.Pool == pool:
			size++
		case down:
			othersUnready++
		}
	}
	const release = "; it is replaced only once fewer are, since the fault is then unlikely to be its own"
	if limit := pool.Replace.MaxUnhealthy.Of(size); unready > limit {
		reason = fmt.Sprintf("it is one of %d nodes that are not Ready, and replace.maxUnhealthy is %d%s", unready, limit, release)
	} else if othersUnready > 1 && 2*othersUnready > len(o.targets)-len(members) {
		reason = "it is not Ready, and neither are most nodes outside its pool" + release
	}
	if p.Storm && reason == "" {
		p.Calm = o.now
	}
	p.Storm = reason != ""
	return reason
}
