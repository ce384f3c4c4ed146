package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/rollout"
)

// ForFleet plans head against live nodes.
func ForFleet(head Head, observation fleet.Observation) *Plan {
	b := newBuilder(head)
	b.warn(observation.Warnings...)
	members := map[*policy.Pool][]*fleet.Target{}
	for target := range observation.Nodes() {
		members[target.Pool] = append(members[target.Pool], target)
	}
	for i := range observation.Targets {
		if whole := &observation.Targets[i]; whole.Members != nil && whole.Pool != nil {
			b.warnOfWhole(whole)
		}
	}
	var strays []string
	for _, target := range members[nil] {
		if !target.Peer {
			strays = append(strays, target.Name)
		}
	}
	if len(strays) > 0 {
		b.warn("in no pool, and left alone: " + fleet.Enumerate(strays))
	}
	for _, pool := range head.Repository.Pools {
		// Beside nodes that are in no pool, an empty one is probably a mistyped selector.
		if len(members[pool]) == 0 && len(strays) > 0 {
			b.warn(fmt.Sprintf("%s: no node is in the pool %s", pool.Position.FileLine(), pool.Name))
		}
		if len(members[pool]) > 1 {
			b.warn(pool.LintShared().Strings()...)
		}
		b.add(b.livePool(pool, members[pool]))
	}
	return &b.Plan
}

// warnOfWhole says what stops a target that is a whole pool.
func (b *builder) warnOfWhole(whole *fleet.Target) {
	if whole.Halts || whole.Stuck != "" {
		b.warn(fmt.Sprintf("the pool %s is halted: %s", whole.Pool.Name, rollout.Halt(whole)))
	} else if whole.Hold != "" {
		b.warn(fmt.Sprintf("the pool %s is held: %s", whole.Pool.Name, whole.Hold))
	}
}

func (b *builder) livePool(pool *policy.Pool, members []*fleet.Target) Pool {
	planned, size := b.pool(pool), 0
	for _, target := range members {
		if !target.Extra {
			size++
		}
	}
	b.warnOfLeftovers(members)
	groups := map[[2]string]int{}
	for _, target := range members {
		if target.Peer {
			continue
		}
		for _, drift := range target.Drift {
			planned.Drift = append(planned.Drift, Drift{target.Name, drift.Kind, drift.Name, drift.What})
		}
		if target.Halts {
			b.warn(fmt.Sprintf("the pool %s is halted: %s", pool.Name, rollout.Halt(target)))
		}
		change := target.Change
		switch hold := b.holdOf(target); {
		case hold != "":
			planned.Held = append(planned.Held, b.held(target, hold))
		case change == nil:
		case change.Level == disruption.LevelUnchanged:
			planned.Recording = append(planned.Recording, target.Name)
			b.warnOf(pool, change)
		default:
			key := [2]string{target.Config, change.Group}
			i, known := groups[key]
			if !known {
				i, groups[key] = len(planned.Groups), len(planned.Groups)
				planned.Groups = append(planned.Groups, b.group(target))
				planned.Groups[i].setPace(target, size)
				b.warnOf(pool, change)
			}
			planned.Groups[i].add(target)
		}
	}
	return planned
}

func (b *builder) warnOfLeftovers(members []*fleet.Target) {
	nodes := map[string][]string{}
	for _, target := range members {
		if target.Change != nil {
			for _, key := range target.Change.Leaves {
				nodes[key.Name] = append(nodes[key.Name], target.Name)
			}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(nodes)) {
		b.warn(fmt.Sprintf("%s leaves the config, but was written to on %s, so it stays there and in effect; delete it by hand if it should go",
			path, fleet.Enumerate(nodes[path])))
	}
}

// holdOf says why a target's change is not among the groups, or returns "".
func (b *builder) holdOf(target *fleet.Target) string {
	work := target.Work
	switch {
	case target.Stuck != "":
		return b.scrub.Message(target.Stuck)
	case target.Hold != "" && !target.Refused():
		return target.Hold
	case target.Change != nil:
		return b.gates.Orphaned(target)
	case b.WorkingTree && work != nil && work.Config != "" && work.Config != target.Pool.Config.ID:
		// The loop plans such a node when its work ends, but a command has no second look.
		return "it is still changing to " + work.Config + ", so what it needs next is not known"
	}
	return ""
}

func (b *builder) held(target *fleet.Target, reason string) Held {
	held := Held{Node: target.Name, Reason: reason, From: target.Config, Disruption: levelAhead(target), Changes: b.changes(target.Pool, target.Change)}
	if target.Change != nil {
		held.Actions = target.Change.Actions
	}
	// A held node does not get as far as a refusal, which would fail the whole commit.
	if target.Refused() || target.Work != nil && target.Work.Config != target.Pool.Config.ID {
		held.Disruption = worstLevel(target.Pool)
	}
	return held
}

func (g *Group) add(target *fleet.Target) {
	g.Nodes, g.Pods = append(g.Nodes, target.Name), g.Pods+target.Evictions.Pods
	if target.Gone {
		g.Gone++
	}
	for _, blocker := range target.Evictions.Blockers {
		if !slices.Contains(g.Blockers, blocker) {
			g.Blockers = append(g.Blockers, blocker)
		}
	}
}

func (g *Group) setPace(target *fleet.Target, size int) {
	switch pool := target.Pool; {
	case g.Disruption == disruption.LevelRefused:
	case target.AtOnce > 0:
		g.AtOnce = target.AtOnce
	case g.Disruption == disruption.LevelReplace:
		surge, unavailable := pool.Replace.Limits(size)
		g.Surge, g.AtOnce = surge, surge+unavailable
	case g.Disruption.TakesSlot():
		g.AtOnce = pool.MaxUnavailable.Of(size)
	default:
		g.AtOnce = pool.MaxLive.Of(size)
	}
}
