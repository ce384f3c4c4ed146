package plan

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// Pending counts the nodes that have yet to get from one config to their pool's.
// It lets a plan against a base start from where the nodes really are.
type Pending struct {
	// Config is "" for first-seen nodes, and variousConfigs for those past maxPendingConfigs.
	Config     string           `yaml:"config,omitempty"`
	Nodes      int              `yaml:"nodes"`
	Disruption disruption.Level `yaml:"disruption"`
	// Unadopted is set if they are first-seen, and held for that.
	Unadopted bool `yaml:"unadopted,omitempty"`
	// Owing is set if a failure has left them with work that no config explains.
	Owing bool `yaml:"owing,omitempty"`
	// OSUpdate is set if they are on the config, and only have to reboot for an OS update.
	OSUpdate bool `yaml:"osUpdate,omitempty"`
	// LacksValues is set if they are held until nodeVars gives them a value.
	LacksValues bool `yaml:"lacksValues,omitempty"`
	// Names are theirs, if their pool has nodeVars and they are few. The config alone does not tell who is on it.
	Names []string `yaml:"names,omitempty,flow"`
}

// With nodeVars each node can be on a config of its own. A note names so many of them, which keeps it short.
const maxPendingConfigs = 50

// maxPendingNames bounds the Names of one Pending, for the same reason.
const maxPendingNames = 10

// pendingByPool lists where the unfinished nodes of each pool are.
func pendingByPool(observation fleet.Observation) map[string][]Pending {
	byPool := map[string][]Pending{}
	for target := range observation.Nodes() {
		if target.Peer != nil || target.Pool == nil || target.Done() && !target.OnlyOSUpdate() {
			continue
		}
		name := target.Pool.Name
		unadopted := target.Hold.Kind == fleet.NotAdopted
		owing := target.Failure != nil && (len(target.Failure.Owed) > 0 || target.Change == nil)
		from := Pending{
			Config:      target.From(),
			Disruption:  levelAhead(target.Target),
			Unadopted:   unadopted,
			Owing:       owing,
			OSUpdate:    target.OnlyOSUpdate(),
			LacksValues: target.LacksValues() && target.Work == nil,
		}
		if target.Pool.HasNodeVars() {
			from.Names = []string{target.Name}
		}
		byPool[name] = withNode(byPool[name], from)
		// Work in flight ends on its own config, or back on the last.
		if work := target.Work; work != nil && work.Config != "" && work.Config != target.Desired.ID {
			byPool[name] = withNode(byPool[name], Pending{Config: work.Config, Disruption: work.Level, Names: from.Names})
		}
	}
	for _, list := range byPool {
		slices.SortFunc(list, func(a, b Pending) int {
			return cmp.Or(cmp.Compare(a.Config, b.Config), heaviestFirst(a.Disruption, b.Disruption))
		})
	}
	return byPool
}

// withNode counts one more node among those that are like it. The Nodes of node must be 0.
func withNode(list []Pending, node Pending) []Pending {
	if node.Config != "" && len(list) >= maxPendingConfigs &&
		!slices.ContainsFunc(list, func(like Pending) bool { return like.Config == node.Config }) {
		node.Config = variousConfigs
	}
	for i, like := range list {
		like.Nodes, like.Names = 0, node.Names
		if !reflect.DeepEqual(like, node) {
			continue
		}
		list[i].Nodes++
		list[i].Names = slices.Sorted(slices.Values(slices.Concat(list[i].Names, node.Names)))
		if list[i].Nodes > maxPendingNames {
			list[i].Names = nil
		}
		return list
	}
	node.Nodes = 1
	return append(list, node)
}

// levelAhead is the most that a target in a pool has yet to go through.
func levelAhead(target *fleet.Target) disruption.Level {
	switch {
	case target.Change != nil:
		return target.Change.Level
	case target.Work != nil:
		return target.Work.Level
	case target.Pool.LacksSecrets():
		// Even on its config, it may have a rotation ahead.
	case target.Config == target.Desired.ID && !target.Halts, target.LacksValues():
		return disruption.LevelUnchanged
	}
	return worstLevel(target.Pool)
}

// worstLevel is the most that any change can cost a node of the pool.
func worstLevel(pool *policy.Pool) disruption.Level {
	if pool.Replace.Always || pool.FirstBootChanges == policy.FirstBootReplace {
		return disruption.LevelReplace
	}
	return disruption.LevelReboot
}
