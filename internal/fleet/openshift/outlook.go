package openshift

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/render"
)

// outlook is what a wish comes to with a cluster's MachineConfigs. Merging is
// costly, so it is kept for as long as its basis is the same.
type outlook struct {
	wish  *wish
	basis string
	// pools are those that both git and the cluster have, by name.
	pools map[string]*poolOutlook
}

type poolOutlook struct {
	faults diag.List
	// unreadable says why nothing can be predicted, through no fault of git's.
	unreadable string
	writes     []write
	// next is the merge of the pool's configs once all is written, and goal what the MCO renders from them.
	next *config
	goal parts
	// identity tells this goal from others.
	identity string
	// fixed are the changes of ours that the MCO cannot make.
	fixed []render.Change
	// unrendered says how the pool's target differs from the goal; "" once it is rendered.
	unrendered string
	// supersedes is set if the writes are sure to give another target, whatever unrendered will then say.
	supersedes bool
}

func (p *poolOutlook) renders() bool {
	return slices.ContainsFunc(p.writes, func(w write) bool { return w.renders })
}

// basisOf sums up all that an outlook depends on, besides the wish.
func basisOf(s snapshot) string {
	var basis []string
	for _, name := range slices.Sorted(maps.Keys(s.configs)) {
		basis = append(basis, name, s.configs[name].ResourceVersion)
	}
	for _, pool := range s.pools {
		basis = append(basis, pool.Name, encode(pool.Spec.ConfigSelector), encode(pool.Spec.Configuration), strings.Join(s.renderedNames(pool), " "))
	}
	return digestOf(basis...)
}

func newOutlook(s snapshot, wished *wish, self owner) outlook {
	o := outlook{wish: wished, basis: basisOf(s), pools: map[string]*poolOutlook{}}
	pools := slices.DeleteFunc(slices.Clone(s.pools), func(p *machinePool) bool { return wished.pools[p.Name] == nil })
	// after gives a pool's configs once the wanted ones are written, and our others are deleted.
	after := func(pool *machinePool, wanted []*machineConfig) []*machineConfig {
		all := slices.Clone(wanted)
		for _, live := range s.configs {
			pruned := self.is(live.Annotations[ownerAnnotation]) && managerOf(live, nil, self) == ""
			if wished.configs[live.Name] == nil && !pruned {
				all = append(all, live)
			}
		}
		return slices.DeleteFunc(all, func(m *machineConfig) bool { return !pool.selects(m) })
	}
	wanted := keepEncodings(wished.sorted(), s.configs, donorsIn(s, pools), func(wanted []*machineConfig) (all []*config) {
		for _, pool := range pools {
			merged, _ := merge(after(pool, wanted)) // The error is reported below.
			all = append(all, merged)
		}
		return all
	})
	writes := writesFor(s, wished, wanted, self)
	for _, pool := range pools {
		p := &poolOutlook{writes: slices.DeleteFunc(slices.Clone(writes), func(w write) bool { return !slices.Contains(w.pools, pool) })}
		p.look(s, pool, wished.repository.Pool(pool.Name), wished.pools[pool.Name], after(pool, wanted))
		o.pools[pool.Name] = p
	}
	return o
}

// donorsIn lists where an entry's live encoding may be found: in what the nodes are on, which
// counts for most, and then in any config that it may have moved from.
func donorsIn(s snapshot, pools []*machinePool) (donors []*config) {
	var names []string
	for _, pool := range pools {
		names = append(names, s.renderedNames(pool)...)
	}
	for _, name := range append(names, slices.Sorted(maps.Keys(s.configs))...) {
		if m := s.configs[name]; m != nil && m.config != nil && !slices.Contains(donors, m.config) {
			donors = append(donors, m.config)
		}
	}
	return donors
}

func (p *poolOutlook) look(s snapshot, live *machinePool, pool *policy.Pool, wished *poolWish, configs []*machineConfig) {
	p.faults = slices.Clone(wished.faults)
	for _, m := range wished.configs {
		if !live.selects(m) {
			p.faults.Errorf(m.position, "%s does not select the MachineConfig %s, which would have no effect there; give it the pool's role", targetName(live.Name), m.Name)
		}
	}
	if p.faults.HasErrors() {
		return
	}
	var err error
	switch p.next, err = merge(configs); {
	case err != nil && slices.ContainsFunc(configs, func(m *machineConfig) bool { return m.config == nil }):
		p.unreadable = err.Error()
		return
	case err != nil:
		p.faults.Errorf(pool.Position, "%v", err)
		return
	}
	p.faults = checkMerged(pool, wished, configs, p.next)

	present := slices.DeleteFunc(slices.Collect(maps.Values(s.configs)), func(m *machineConfig) bool { return !live.selects(m) })
	merged, _ := merge(present) // If one of ours is to blame, it is about to be put right.
	if target := s.configs[live.target()]; target != nil && target.config != nil {
		p.goal = predict(target.config, merged, p.next)
		changes := changesBetween(target.config.parts, p.goal)
		p.unrendered = whyUnrendered(live, configs, changes)
		p.supersedes = merged != nil && supersedes(target.config, merged, p.next, present)
		p.fixed = slices.DeleteFunc(changes, func(c render.Change) bool { return !isFixed(c.Kind) })
	} else {
		p.goal, p.unrendered = p.next.parts, "the pool has no rendered config"
	}
	var encodings []string
	for _, key := range keysOf(p.next.parts, nil) {
		encodings = append(encodings, p.next.parts[key].encoding)
	}
	p.identity = digestOf(encodings...)
}

// supersedes finds the changes that leave no trace in the target's entries once they are written: another
// order, or an image that goes back to the release's. It goes only by what the target is seen to have
// from live, as a wrong guess would have a paused pool wait for ever.
func supersedes(target, live, next *config, configs []*machineConfig) bool {
	replaces := func(image func(*config) string) bool {
		ofRelease := slices.ContainsFunc(configs, func(m *machineConfig) bool { return m.isGenerated() && image(m.config) == image(target) })
		if image(next) != "" {
			return image(next) != image(target)
		}
		return image(live) != "" && image(live) == image(target) && !ofRelease
	}
	return live.order() == target.order() && next.order() != target.order() ||
		replaces(func(c *config) string { return c.OSImageURL }) ||
		live.ExtensionsImage != next.ExtensionsImage && replaces(func(c *config) string { return c.ExtensionsImage })
}

func whyUnrendered(pool *machinePool, configs []*machineConfig, changes []render.Change) string {
	var differing, sources, names []string
	for _, change := range changes {
		differing = append(differing, change.Name)
	}
	for _, source := range pool.Spec.Configuration.Source {
		sources = append(sources, source.Name)
	}
	for _, m := range configs {
		names = append(names, m.Name)
	}
	slices.Sort(sources)
	slices.Sort(names)
	switch {
	case len(differing) > 0:
		return fmt.Sprintf("%s differs in %s", pool.target(), fleet.Enumerate(differing))
	case !slices.Equal(sources, names):
		return pool.target() + " was made from other MachineConfigs"
	}
	return ""
}
