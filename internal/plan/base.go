package plan

import (
	"fmt"
	"slices"

	"github.com/simmer-gitops/simmer/internal/fleet"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/render"
)

// ForBase plans head against the pools of an earlier commit, as a fleet with those traits would go about it.
func ForBase(head Head, baseCommit string, base *policy.Repository, traits fleet.Traits) *Plan {
	b := newBuilder(head)
	b.Base = baseCommit
	removed := slices.DeleteFunc(slices.Clone(base.Pools), func(p *policy.Pool) bool { return head.Repository.Pool(p.Name) != nil })
	for _, pool := range head.Repository.Pools {
		old := base.Pool(pool.Name)
		// A new pool with the very config of a removed one is that pool under a new name.
		if i := slices.IndexFunc(removed, func(p *policy.Pool) bool { return len(render.Diff(p.Config, pool.Config)) == 0 }); old == nil && i >= 0 {
			old, removed = removed[i], slices.Delete(removed, i, i+1)
		}
		var from string
		var changes []render.Change
		if old != nil {
			from, changes = old.Config.ID, render.Diff(old.Config, pool.Config)
		} else {
			changes = slices.DeleteFunc(render.Diff(nil, pool.Config), func(c render.Change) bool { return c.Kind.IsFirstBoot() })
		}
		if traits.Doubt != nil && traits.Doubt(pool) != "" {
			b.warn(traits.Doubt(pool))
		}
		planned, change := b.pool(pool), traits.Decide(pool, changes)
		if traits.Foresee != nil {
			var warnings []string
			change, warnings = traits.Foresee(head.Repository, old, pool)
			b.warn(warnings...)
		}
		if old != nil {
			for _, setting := range pool.SettingsChanged(old) {
				planned.Settings = append(planned.Settings, b.scrub.Text(setting))
			}
		}
		if b.warnOf(pool, change); change.Level == policy.LevelReplace {
			b.warn(fmt.Sprintf("replacing the nodes of %s takes a controller with --provider; one without refuses the change", pool.Name))
		}
		if change.Level != policy.LevelUnchanged {
			planned.Groups = append(planned.Groups, b.group(&fleet.Target{Pool: pool, Config: from, Change: change}))
		}
		b.add(planned)
	}
	for _, pool := range removed {
		b.warn(fmt.Sprintf("the pool %s is removed; its nodes stay as they are unless another pool takes them", pool.Name))
	}
	return &b.Plan
}
