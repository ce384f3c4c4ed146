package plan

import (
	"slices"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/rollout"
)

// addTurns says of each group that takes slots which other pools of its budget need them too.
// needsSlot has the pools that do for work which the plan has no group for.
func (b *builder) addTurns(repository *policy.Repository, needsSlot map[string]bool) {
	for _, pool := range b.Pools {
		needsSlot[pool.Name] = needsSlot[pool.Name] || slices.ContainsFunc(pool.Groups, takesSlot)
	}
	for _, pool := range b.Pools {
		turns := rollout.TakesTurns(repository.Pool(pool.Name), needsSlot)
		for i, group := range pool.Groups {
			if turns.IsSet() && takesSlot(group) {
				pool.Groups[i].Waits = append(pool.Groups[i].Waits, turns.String())
			}
		}
	}
}

func takesSlot(group Group) bool {
	return group.Disruption != disruption.LevelRefused && group.Disruption.TakesSlot()
}

// poolsOfBusyPeers are those in which another reconciler has a change to make, of a level that only it knows.
func poolsOfBusyPeers(observation fleet.Observation) map[string]bool {
	pools := map[string]bool{}
	for target := range observation.All() {
		if target.Peer != nil && target.Pool != nil && target.Change != nil {
			pools[target.Pool.Name] = true
		}
	}
	return pools
}
