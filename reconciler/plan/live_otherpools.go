package plan

import (
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/rollout"
)

// otherPools is how the pools of a live fleet hold each other back.
type otherPools struct {
	budgets  *rollout.Budgets
	attempts *rollout.Attempts
}

func newOtherPools(repository *policy.Repository, observation fleet.Observation) otherPools {
	return otherPools{rollout.NewBudgets(repository, observation), rollout.NewAttempts(observation)}
}

// addOtherPools slows the group of a target down to its budget, and adds what it waits for in other pools.
func (b *builder) addOtherPools(group *Group, target *fleet.Target, others otherPools) {
	if group.Disruption == disruption.LevelRefused {
		return
	}
	if halt := others.attempts.Halt(target); halt.IsSet() {
		group.Waits = append(group.Waits, b.scrub.Message(halt.String()))
	}
	if !group.Disruption.TakesSlot() {
		return
	}
	if target.Pool.Budget != nil {
		group.AtOnce = min(group.AtOnce, group.Surge+others.budgets.Limit(target.Pool))
	}
	// A new machine that comes first needs no slot.
	if taken := others.budgets.Taken(target); taken.IsSet() && group.Surge == 0 {
		group.Waits = append(group.Waits, b.scrub.Message(taken.String()))
	}
}

// budgetClause names the first target that waits for a shared budget, as the end of a sentence.
func (p Progress) budgetClause() string {
	for target := range p.Observation.All() {
		if wait := p.Step.Waits[target]; wait.Reason.Kind == rollout.SharedBudgetTaken {
			return "; " + p.waitFor(rollout.Turn, target)
		}
	}
	return ""
}
