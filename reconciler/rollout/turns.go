package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// courtesy is how long after its own turn a host leaves a free slot to one that has been waiting.
// That one takes it at its next fetch, or never if it has been switched off.
const courtesy = 5 * time.Minute

// Turns remembers in which order pools have taken slots of their budgets, so that a busy one cannot starve the others.
// It decides only who is next, and is safe to lose.
type Turns map[string]int

// Note records the start of a target.
func (t Turns) Note(target *fleet.Target) {
	if target.Pool.Budget == nil || !target.Change.Level.TakesSlot() {
		return
	}
	last := 0
	for _, turn := range t {
		last = max(last, turn)
	}
	t[target.Pool.Name] = last + 1
}

// inOrder puts the pool first whose last turn is longest ago.
func (t Turns) inOrder(pools []*policy.Pool) []*policy.Pool {
	return slices.SortedStableFunc(slices.Values(pools), func(a, b *policy.Pool) int {
		return cmp.Compare(t[a.Name], t[b.Name])
	})
}

// turnAmongPools says whom in other pools a target must still let pass, once its own pool would let it start.
func (p *poolScheduler) turnAmongPools(target *fleet.Target) fleet.Reason {
	if target.Members != nil {
		return fleet.Reason{}
	}
	var reason fleet.Reason
	if p.goesDown(target) {
		reason = p.budgets.Taken(target)
	}
	if reason.IsSet() || hasBegun(target) || target.Failure != nil {
		return reason
	}
	return cmp.Or(p.failedNodeElsewhere(target), p.canaryElsewhere(target), p.longerWait(target))
}

// goesDown reports whether a target's start leaves the fleet with a node less.
func (p *poolScheduler) goesDown(target *fleet.Target) bool {
	return target.Change.Level.TakesSlot() && target.Replacement != fleet.HasSuccessor && !p.surges(target)
}

// blocksEarlierPool reports whether a degraded target keeps a pool that goes first from the last slot of their budget.
// Each would wait for the other for ever. The target is out of service as it is, so it tries the commit first.
func (p *poolScheduler) blocksEarlierPool(target *fleet.Target) bool {
	if p.pool.Budget == nil || target.Failure == nil || !target.Failure.Degraded {
		return false
	}
	_, holders := p.budgets.holders(target)
	lasting := slices.DeleteFunc(slices.Clone(holders), func(holder *fleet.Target) bool {
		return !IsDown(holder) || holder.Work != nil || holder.Claim != nil || holder.Lent
	})
	if len(lasting) < p.budgets.Limit(p.pool) {
		return false
	}
	return slices.ContainsFunc(poolsBefore(p.repository, p.pool), func(name string) bool {
		return p.pool.Budget.Has(name) && slices.ContainsFunc(p.schedulers[name].members, needsSlot)
	})
}

func needsSlot(target *fleet.Target) bool {
	return target.Change != nil && target.Change.Level.TakesSlot() && !IsDown(target)
}

// longerWait keeps a host that has just had a slot from taking the next one too. It always sees first that the slot is
// free, so the others would never get one while commits keep coming.
func (p *poolScheduler) longerWait(target *fleet.Target) fleet.Reason {
	until := target.LastTurn.Add(courtesy)
	// A turn that ended in the future is a clock that has been set back.
	recent := !p.gates.Now.Before(target.LastTurn) && p.gates.Now.Before(until)
	if p.pool.Budget == nil || target.LastTurn.IsZero() || !recent || !p.goesDown(target) {
		return fleet.Reason{}
	}
	var ahead []*fleet.Target
	for _, name := range p.pool.Budget.Pools {
		scheduler := p.schedulers[name]
		for _, other := range scheduler.members {
			if other.LastTurn.Before(target.LastTurn) && scheduler.isQueued(other) {
				ahead = append(ahead, other)
			}
		}
	}
	if _, holders := p.budgets.holders(target); len(holders)+len(ahead) < p.budgets.Limit(p.pool) {
		return fleet.Reason{}
	}
	p.wake = until
	return othersHaveWaitedLonger(p.pool.Budget, ahead, until)
}

// isQueued reports whether a peer waits for nothing but a slot.
func (p *poolScheduler) isQueued(target *fleet.Target) bool {
	if target.Peer == nil || target.Change == nil || !target.Peer.Queued || IsDown(target) {
		return false
	}
	stopped := p.halted != nil || p.earlierPool(target).IsSet() || p.gates.pause(target).IsSet()
	return !stopped && len(p.gates.Judge(target).Closed) == 0
}
