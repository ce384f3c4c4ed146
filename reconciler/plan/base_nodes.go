package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/render"
)

// otherNodes stands for the nodes that neither of two pools names.
const otherNodes = ""

// configPair is the way from one config to one other, for some of the nodes that go from a pool to a pool.
type configPair struct {
	// on and to are those pools, each with just the config of these nodes. on is nil if they come from none.
	on, to *policy.Pool
	nodes  []string
}

func (p configPair) differs() bool { return len(differences(p.on, p.to)) > 0 }

func hasNodeVars(pool *policy.Pool) bool { return pool != nil && pool.HasNodeVars() }

func lacksValues(pool *policy.Pool, node string) bool {
	return pool != nil && len(pool.Lacks(node)) > 0
}

// configPairs has one pair for pools without nodeVars. on may be nil.
func configPairs(on, to *policy.Pool) []configPair {
	if !hasNodeVars(on) && !hasNodeVars(to) {
		return []configPair{{on: on, to: to}}
	}
	return pairsFor(on, to, commonNodes(on, to))
}

// commonNodes returns the nodes that can be in both pools, with otherNodes first.
func commonNodes(on, to *policy.Pool) []string {
	on = cmp.Or(on, to)
	inOn := sets.New(on.NamedNodes()...)
	inTo := sets.New(to.NamedNodes()...)
	return slices.DeleteFunc(sets.List(inOn.Union(inTo).Insert(otherNodes)), func(node string) bool {
		return !on.IsOpen() && !inOn.Has(node) || !to.IsOpen() && !inTo.Has(node)
	})
}

// pairsFor leaves out the nodes that lack a value on either side.
func pairsFor(on, to *policy.Pool, nodes []string) []configPair {
	var pairs []configPair
	indexes := map[[2]*render.Config]int{}
	for _, node := range nodes {
		if lacksValues(on, node) || lacksValues(to, node) {
			continue
		}
		configs := [2]*render.Config{nil, to.ConfigOf(node)}
		if on != nil {
			configs[0] = on.ConfigOf(node)
		}
		if _, known := indexes[configs]; !known {
			indexes[configs] = len(pairs)
			pair := configPair{to: to.WithConfig(configs[1])}
			if on != nil {
				pair.on = on.WithConfig(configs[0])
			}
			pairs = append(pairs, pair)
		}
		pair := &pairs[indexes[configs]]
		pair.nodes = append(pair.nodes, node)
	}
	return pairs
}

// pendingNodes returns the nodes of a pool that a note may mean, and that can go on to the pool to.
func pendingNodes(from Pending, before, to *policy.Pool) []string {
	if len(from.Names) == 0 {
		return commonNodes(before, to)
	}
	return slices.DeleteFunc(slices.Clone(from.Names), to.RulesOut)
}

func highestLevel(pairs []configPair, levelOf func(configPair) disruption.Level) disruption.Level {
	level := disruption.LevelUnchanged
	for _, pair := range pairs {
		level = level.Max(levelOf(pair))
	}
	return level
}

// candidates decides the scenarios. With nodeVars, a scenario has a candidate for each change that its nodes get.
func (b baseBuilder) candidates(scenarios []scenario) []candidate {
	var all []candidate
	for _, sc := range scenarios {
		// A fleet that predicts has one config for a pool, and refuses nodeVars.
		if sc.changesUnknown || b.traits.Predict != nil || !hasNodeVars(sc.on) && !hasNodeVars(sc.to) {
			all = append(all, candidate{scenario: sc, change: b.decide(sc)})
			continue
		}
		nodes := sc.nodes
		if sc.onlyFrom {
			nodes = sc.among
		} else if nodes == nil {
			nodes = commonNodes(sc.on, sc.to)
		}
		all = append(all, b.candidatesByNode(sc, nodes)...)
		all = append(all, b.gainingValues(sc, nodes)...)
	}
	return all
}

func (b baseBuilder) candidatesByNode(sc scenario, nodes []string) []candidate {
	var candidates []candidate
	indexes := map[string]int{}
	for _, pair := range pairsFor(sc.on, sc.to, nodes) {
		c := candidate{scenario: sc}
		c.on, c.to, c.nodes = pair.on, pair.to, pair.nodes
		if pair.on != nil && !sc.onlyFrom {
			c.from = pair.on.Config.ID
		}
		c.change = b.decide(c.scenario)
		i, known := indexes[c.change.Group]
		if !known {
			indexes[c.change.Group] = len(candidates)
			candidates = append(candidates, c)
			continue
		}
		first := &candidates[i]
		first.addConfigs(c)
		first.sample = cmp.Or(first.nodes[0], "the nodes that nodeVars does not list")
		first.nodes = append(first.nodes, c.nodes...)
	}
	for i := range candidates {
		candidates[i].nameNodes(sc, nodes)
	}
	return candidates
}

// addConfigs records that the nodes of another candidate are among this one's.
func (c *candidate) addConfigs(other candidate) {
	for _, from := range append([]string{other.from}, other.alsoFrom...) {
		if from != c.from {
			c.alsoFrom = append(c.alsoFrom, from)
		}
	}
}

// nameNodes says which of a scenario's nodes a candidate is for, as far as that is known.
func (c *candidate) nameNodes(sc scenario, all []string) {
	own := sets.New(c.nodes...)
	switch {
	case sc.nodes == nil && (sc.on == nil || sc.onlyFrom):
		// The scenario is for some nodes of the pool, and does not say which.
		c.nodes = nil
	case !own.Has(otherNodes):
		c.nodes = sets.List(own)
		c.count = 0
	default:
		c.nodes = nil
		rest := slices.DeleteFunc(slices.Clone(all), own.Has)
		if len(rest) > 0 {
			c.count = max(0, c.count-len(rest))
			c.why = cmp.Or(c.why, "the change reaches every node of "+c.to.Name) + ", apart from " + fleet.Enumerate(rest)
		}
	}
}

// gainingValues is for the nodes that were held for want of a value. They may be on any config, or on none.
func (b baseBuilder) gainingValues(sc scenario, nodes []string) []candidate {
	gaining := slices.DeleteFunc(slices.Clone(nodes), func(node string) bool {
		return !lacksValues(sc.on, node) || lacksValues(sc.to, node)
	})
	if len(gaining) == 0 || sc.onlyFrom {
		return nil
	}
	released := scenario{to: sc.to, nodes: gaining, atLeast: b.worst(sc.to), certainty: max(sc.certainty, possible)}
	who := fleet.Enumerate(gaining)
	if gaining[0] == otherNodes {
		released.nodes = nil
		who = "any node"
	}
	released.why = fmt.Sprintf("%s now has the values for %s; only a live plan can tell what those run, "+
		"so the worst counts", sc.to.Name, who)
	return b.candidatesByNode(released, gaining)
}

// compareValues names the values of nodeVars that change, and the nodes that come to lack one. It shows no value.
func (b baseBuilder) compareValues(planned *Pool, pool, before *policy.Pool) {
	changed := pool.ValuesChanged(before)
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		planned.Settings = append(planned.Settings,
			fmt.Sprintf("nodeVars: %s changes for %s", name, fleet.Enumerate(changed[name])))
	}
	if !pool.HasNodeVars() {
		return
	}
	for _, node := range commonNodes(before, pool) {
		switch {
		case !lacksValues(pool, node) || lacksValues(before, node):
		case node == otherNodes:
			b.warn(fmt.Sprintf("any node of %s that nodeVars does not list will be held, as it has no value for %s",
				pool.Name, fleet.Enumerate(pool.Lacks(node))))
		default:
			reason := fleet.WithoutValues(pool, node).String()
			planned.Held = append(planned.Held, Held{Node: node, Reason: reason, Disruption: disruption.LevelUnchanged})
		}
	}
}
