package rollout

import (
	"slices"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// Budgets is how much of the budgets that pools share is taken. It grows as one step starts targets.
// A pool's own maxUnavailable holds as well, and is not its concern.
type Budgets struct {
	// slots are by the name of the pool. Pools of one budget have the same, and any other pool has its own.
	slots map[string]*slots
	// former are the targets whose slot was taken under a budget. It counts there until it is
	// free again, whatever another commit says: the node is just as much down.
	former []*fleet.Target
}

type slots struct {
	size, limit int
	holders     []*fleet.Target
}

// NewBudgets counts the slots that an observation shows as taken.
func NewBudgets(repository *policy.Repository, observation fleet.Observation) *Budgets {
	b := &Budgets{slots: map[string]*slots{}}
	shared := map[*policy.Budget]*slots{}
	for _, pool := range repository.Pools {
		if pool.Budget == nil || shared[pool.Budget] == nil {
			shared[pool.Budget] = &slots{}
		}
		b.slots[pool.Name] = shared[pool.Budget]
	}
	for target := range observation.All() {
		b.add(target)
	}
	for _, pool := range repository.Pools {
		if s := b.slots[pool.Name]; pool.Budget == nil {
			s.limit = pool.MaxUnavailable.Of(s.size)
		} else if s.limit == 0 {
			s.limit = repository.Limit(pool.Budget, s.size)
		}
	}
	return b
}

// add counts a target. One that has failed and is back in service holds no slot here, unlike in its own pool:
// its halt can last for days, and must not keep other pools from their own changes and OS updates.
func (b *Budgets) add(target *fleet.Target) {
	holds := IsDown(target) || target.Stuck.IsSet()
	if holds && target.TakenUnder != nil {
		b.former = append(b.former, target)
	}
	s := b.slotsOf(target)
	if s == nil {
		return
	}
	// A node that is gone must not raise a percentage.
	if target.Replacement != fleet.Surplus && target.Absence == "" {
		s.size++
	}
	if holds {
		s.holders = append(s.holders, target)
	}
}

func (b *Budgets) slotsOf(target *fleet.Target) *slots {
	if target.Pool == nil {
		return nil
	}
	return b.slots[target.Pool.Name]
}

// Limit is how many nodes may be down at once in a pool's budget, or in the pool if it has none.
func (b *Budgets) Limit(pool *policy.Pool) int { return b.slots[pool.Name].limit }

// Taken says who keeps a target from a slot of its budget, if anybody does.
func (b *Budgets) Taken(target *fleet.Target) fleet.Reason {
	budget, holders := b.holders(target)
	if budget == nil {
		return fleet.Reason{}
	}
	limit := b.Limit(target.Pool)
	others := len(holders)
	if slices.Contains(holders, target) {
		// A drain gives way to nodes that have gone down since it began. Any other holder is out of service as it is.
		if target.Claim == nil || target.Failure != nil || target.Down.IsSet() {
			return fleet.Reason{}
		}
		others--
	}
	if others < limit {
		return fleet.Reason{}
	}
	return sharedBudgetIsTaken(budget, limit, holders)
}

// holders returns the budget that a target goes by, or nil, and the targets that count against it.
func (b *Budgets) holders(target *fleet.Target) (*policy.Budget, []*fleet.Target) {
	own := b.slotsOf(target)
	pool := target.Pool
	budget := pool.Budget
	holders := slices.Clip(own.holders)
	for _, holder := range b.former {
		under := holder.TakenUnder
		concerns := under.Has(pool.Name) || pool.Budget != nil && pool.Budget.Name == under.Name
		if !concerns || b.slotsOf(holder) == own {
			continue
		}
		holders = append(holders, holder)
		if budget == nil {
			budget = under
		}
	}
	return budget, holders
}

// take counts a target that goes down in this step.
func (b *Budgets) take(target *fleet.Target) {
	if !IsDown(target) {
		s := b.slotsOf(target)
		s.holders = append(s.holders, target)
	}
}
