package plan

import (
	"fmt"
	"slices"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// ForBase plans all that merging head can do to nodes with that baseline, as a fleet with those traits would go about it.
// adopt is the default for pools that name none; "" means the fleet's own.
func ForBase(head Head, baseline Baseline, traits fleet.Traits, adopt policy.Adopt) *Plan {
	base := baseline.Base.Repository
	head.Gates.Known = head.Gates.Known.With(base)
	b := baseBuilder{
		builder:        newBuilder(head),
		scenarioFinder: &scenarioFinder{baseline: baseline, head: head.Repository, traits: traits, adopt: adopt},
	}
	b.moves = map[*policy.Repository][]policy.Move{}
	b.sources = map[*policy.Repository]map[*policy.Pool][]*policy.Pool{}
	b.Base = baseline.Base.Commit
	b.HasNotes = len(baseline.Notes) > 0
	into := map[*policy.Pool][]scenario{}
	tried := map[fallbackKey]bool{}
	for _, p := range b.scenarios() {
		// Each host has notes of its own, and most of them lead to the same fallbacks.
		key := fallbackKey{p.to, p.on, p.changesUnknown, p.atLeast}
		if p.fallback && tried[key] {
			continue
		}
		tried[key] = true
		into[p.to] = append(into[p.to], p)
	}
	removed := slices.DeleteFunc(slices.Clone(base.Pools), func(p *policy.Pool) bool { return head.Repository.Pool(p.Name) != nil })
	for _, pool := range head.Repository.Pools {
		if traits.ValidatePool != nil {
			if err := traits.ValidatePool(pool); err != nil {
				b.warn(err.Error())
			}
		}
		planned := b.pool(pool)
		if before := b.predecessor(pool); before != nil {
			b.compare(&planned, pool, before)
			removed = slices.DeleteFunc(removed, func(p *policy.Pool) bool { return p == before })
		}
		planned.Groups = append(planned.Groups, b.groups(into[pool])...)
		b.add(planned)
	}
	for _, pool := range removed {
		b.warn(fmt.Sprintf("the pool %s is removed; its nodes stay as they are unless another pool takes them", pool.Name))
	}
	return &b.Plan
}

// fallbackKey is all that decides the level of a scenario.
type fallbackKey struct {
	to, on         *policy.Pool
	changesUnknown bool
	atLeast        disruption.Level
}

type baseBuilder struct {
	*builder
	*scenarioFinder
}

// predecessor is the pool as the base had it, perhaps under another name; nil for a new pool.
func (b baseBuilder) predecessor(pool *policy.Pool) *policy.Pool {
	base := b.baseline.Base.Repository
	if same := base.Pool(pool.Name); same != nil {
		return same
	}
	var renamed []*policy.Pool
	for _, move := range b.movesFrom(base) {
		if move.To == pool && isRenamed(move, base, b.head) {
			renamed = append(renamed, move.From)
		}
	}
	if len(renamed) != 1 {
		return nil
	}
	return renamed[0]
}

// compare fills in how a pool's settings differ from its predecessor's, and what the notes say of that one.
func (b baseBuilder) compare(planned *Pool, pool, before *policy.Pool) {
	if before.IsDeclared() && !pool.IsDeclared() {
		b.warn(fmt.Sprintf("the pool %s is no longer declared, so its nodes will be held, and not fall into the implied pool %s", before.Name, pool.Name))
	}
	if before.Name != pool.Name {
		planned.Settings = append(planned.Settings, fmt.Sprintf("name: %s -> %s", before.Name, pool.Name))
	}
	for _, setting := range pool.SettingsChanged(before) {
		planned.Settings = append(planned.Settings, b.scrub.Text(setting))
	}
	for _, notes := range b.baseline.Notes {
		planned.addNotes(notes, before.Name)
	}
}

// candidate is a scenario with what it costs.
type candidate struct {
	scenario
	change *fleet.Change
}

// groups shows the scenarios into one pool: each that is known, and the heaviest fallback if it is heavier than those.
func (b baseBuilder) groups(scenarios []scenario) []Group {
	var shown []candidate
	var fallback candidate
	level := disruption.LevelUnchanged
	for _, p := range scenarios {
		c := candidate{p, b.decide(p)}
		twin := slices.IndexFunc(shown, c.repeats)
		switch {
		case p.fallback:
			if fallback.change == nil || c.change.Level.Above(fallback.change.Level) {
				fallback = c
			}
			continue
		case twin >= 0:
			shown[twin].count += c.count
		default:
			shown = append(shown, c)
		}
		level = level.Max(c.change.Level)
	}
	if fallback.change != nil && fallback.change.Level.Above(level) {
		shown = append(shown, fallback)
	}
	var groups []Group
	for _, c := range shown {
		b.warnOf(c.to, c.change)
		if c.change.Level == disruption.LevelReplace {
			b.warn(fmt.Sprintf("replacing the nodes of %s takes a controller with --provider; one without refuses the change", c.to.Name))
		}
		if c.change.Level != disruption.LevelUnchanged {
			groups = append(groups, b.groupOf(c))
		}
	}
	return groups
}

// repeats reports whether two candidates differ only in the reconciler that noted them, as each host has notes of its own.
func (c candidate) repeats(other candidate) bool {
	return c.why != "" && c.why == other.why && c.from == other.from && c.change.Level == other.change.Level
}

func (b baseBuilder) groupOf(c candidate) Group {
	target := fleet.NewTarget("", c.to)
	target.Config = c.from
	target.Change = c.change
	group := b.group(&target)
	group.Nodes = append(group.Nodes, c.nodes...)
	group.NodeCount = c.count
	group.Why = c.why
	group.inherited = c.earlier || c.fallback
	return group
}

func (b baseBuilder) decide(p scenario) *fleet.Change {
	var change *fleet.Change
	switch {
	case p.changesUnknown:
		change = b.traits.DecideForPool(p.to, nil)
	case b.traits.Predict != nil:
		var warnings []string
		change, warnings = b.traits.Predict(b.head, p.on, p.to)
		b.warn(warnings...)
	default:
		change = b.traits.DecideForPool(p.to, differences(p.on, p.to))
	}
	if change.Level == disruption.LevelRefused && p.unsure && p.on != nil {
		// A refusal would fail the plan, with no way out, for nodes that may not exist. It disturbs none.
		if !p.fallback {
			b.warn(p.why + "; any such node would be refused the change")
		}
		return b.traits.DecideForPool(p.to, nil)
	}
	change.Raise(p.atLeast)
	return change
}
