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
	pool, change := target.Pool, target.Change
	if lifted := target.Pool.Lifted(target.Transition(), b.gates.Now); lifted != "" {
		b.warn(lifted)
	}
	var called []disruption.Action
	for _, ruling := range change.Rulings {
		called = append(called, ruling.Actions...)
	}
	return Group{
		called: called,
		ID:     change.Group, Trigger: change.Trigger, Refusal: change.Refusal,
		Waits: b.gates.Waits(target),
		From:  target.Config, Nodes: []string{}, Disruption: change.Level, Actions: append([]disruption.Action{}, change.Actions...),
		Changes: b.changes(pool, change), Advice: pool.Advise(change.Decision),
	}
}
