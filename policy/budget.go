package policy

import (
	"maps"
	"math"
	"slices"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

// Budget is one maxUnavailable that several pools share. Fleets store it beside the slots that are taken under it.
type Budget struct {
	Name string `json:"name"`
	// Pools are the names of the pools that share it, in order.
	Pools []string `json:"pools"`
}

// Has reports whether a pool shares the budget. A nil Budget has no pools.
func (b *Budget) Has(pool string) bool {
	if b == nil {
		return false
	}
	_, found := slices.BinarySearch(b.Pools, pool)
	return found
}

// Limit is how many of a budget's nodes may be down at once, if its pools have that many nodes together.
// It is the lowest maxUnavailable among them.
func (r *Repository) Limit(budget *Budget, size int) int {
	limit := math.MaxInt
	for _, pool := range r.Pools {
		if budget.Has(pool.Name) {
			limit = min(limit, pool.MaxUnavailable.Of(size))
		}
	}
	return limit
}

// leavesBudget reports whether the pool no longer shares its slots with all that an earlier version of it did.
func (p *Pool) leavesBudget(earlier *Pool) bool {
	return earlier.Budget != nil && slices.ContainsFunc(earlier.Budget.Pools, func(name string) bool {
		return name != earlier.Name && !p.Budget.Has(name)
	})
}

func (s *poolSpec) checkBudget() (faults diag.List) {
	if s.Budget.IsSet() && !isName(s.Budget.Value) {
		faults.Errorf(s.Budget.Position,
			"%q cannot name a budget; "+
				"use up to 63 letters, digits, dashes, dots and underscores, with a letter or digit at each end",
			s.Budget.Value)
	}
	return faults
}

// bindBudgets gives each pool the budget that it names. A budget with the name of a pool takes that pool in too,
// since whoever writes `budget: nas` beside a pool nas does not want the two to go down together.
func (l *loader) bindBudgets() {
	budgets := map[string]*Budget{}
	for _, pool := range l.repository.Pools {
		if name := pool.budgetName.Value; name != "" {
			budgets[name] = &Budget{Name: name}
		}
	}
	for _, pool := range l.repository.Pools {
		pool.Budget = budgets[pool.budgetName.Or(pool.Name)]
		if pool.Budget != nil {
			pool.Budget.Pools = append(pool.Budget.Pools, pool.Name)
		}
	}
	names := slices.Sorted(maps.Keys(budgets))
	for _, pool := range l.repository.Pools {
		if pool.budgetName.Value != "" {
			l.checkBudgetName(pool, names)
		}
	}
}

// checkBudgetName finds a budget that is not shared with the pools that its name suggests.
func (l *loader) checkBudgetName(pool *Pool, names []string) {
	name, at := pool.budgetName.Value, pool.budgetName.Position
	if namesake := l.repository.Pool(name); namesake != nil && namesake.Budget != pool.Budget {
		l.faults.Errorf(at, "the budget %s has the name of a pool that is in the budget %s; "+
			"write `budget: %[2]s` to share with that pool, or choose another name", name, namesake.budgetName.Value)
		return
	}
	if len(pool.Budget.Pools) > 1 || l.poolsUnknown {
		return
	}
	i := slices.IndexFunc(names, func(other string) bool { return other != name && yamldoc.IsNear(name, other) })
	if i >= 0 {
		l.faults.Warnf(at, "no other pool is in the budget %s; write `budget: %s` if you meant that one, or remove the field",
			name, names[i])
	}
}
