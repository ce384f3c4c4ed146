package plan

import (
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/render"
)

// dropped names the nodes that have had a config, and that no pool takes any more.
func (p Progress) dropped() []string {
	var names []string
	for target := range p.Observation.Nodes() {
		if target.Dropped() {
			names = append(names, target.DisplayName())
		}
	}
	return names
}

// emptiedPool names a pool that still exists and has dropped each of its nodes, as a mistyped selector does.
// It returns "" if there is none.
func (p Progress) emptiedPool() string {
	filled := map[string]bool{}
	for target := range p.Observation.Nodes() {
		if target.Pool != nil {
			filled[target.Pool.Name] = true
		}
	}
	for target := range p.Observation.Nodes() {
		if !target.Dropped() {
			continue
		}
		if former := render.PoolOf(target.Config); p.Repository.Pool(former) != nil && !filled[former] {
			return former
		}
	}
	return ""
}

// droppedClause ends the reason of a status.
func droppedClause(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return "; no pool takes " + fleet.Enumerate(names) + " any more"
}
