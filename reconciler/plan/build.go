package plan

import (
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

func (b *builder) add(pool Pool) {
	for _, group := range pool.Groups {
		pool.Disruption = pool.Disruption.Max(group.Disruption)
	}
	for _, held := range pool.Held {
		pool.Disruption = pool.Disruption.Max(held.Disruption)
	}
	b.Disruption = b.Disruption.Max(pool.Disruption)
	b.Pools = append(b.Pools, pool)
}

// group describes the change of a target, and names no node yet.
func (b *builder) group(target *fleet.Target) Group {
	change := target.Change
	if lifted := target.Pool.Lifted(target.Transition(), b.gates.Now); lifted != "" {
		b.warn(lifted)
	}
	group := Group{
		ID:         change.Group,
		From:       target.Config,
		Nodes:      []string{},
		Disruption: change.Level,
		Actions:    append([]disruption.Action{}, change.Actions...),
		Changes:    b.changes(target.Pool, change),
		Trigger:    change.Trigger,
		Refusal:    change.Refusal,
		Advice:     target.Pool.Advise(change.Decision),
		called:     change.RuledActions(),
	}
	for _, wait := range b.gates.Waits(target) {
		group.Waits = append(group.Waits, wait.String())
	}
	return group
}
