package plan

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/render"
)

// variousConfigs stands for the IDs of the configs that the nodes of a pool with nodeVars have each of their own.
const variousConfigs = "various"

// groupKeyOf puts the nodes of a pool with nodeVars together by their change, whichever config each is on.
func groupKeyOf(target *fleet.Target) groupKey {
	key := groupKey{target.From(), target.Change.Group}
	if target.Pool.HasNodeVars() && key.from != "" {
		key.from = variousConfigs
	}
	return key
}

// settleOrigins completes a group once it has all its nodes.
func (g *Group) settleOrigins() {
	g.AlsoFrom = slices.Compact(slices.Sorted(slices.Values(g.AlsoFrom)))
	if len(g.AlsoFrom) > 0 || g.hasSeveralConfigs {
		g.labelDiffs(g.Nodes[0])
	}
}

// addOrigin records the configs that a node of the group goes between.
func (g *Group) addOrigin(from string, to *render.Config) {
	g.desired = cmp.Or(g.desired, to)
	if from != g.From {
		g.AlsoFrom = append(g.AlsoFrom, from)
	}
	g.hasSeveralConfigs = g.hasSeveralConfigs || to != g.desired
}

// labelDiffs says whose contents the diffs show, since the group's other nodes have other values.
func (g *Group) labelDiffs(sample string) {
	for i := range g.Changes {
		if change := &g.Changes[i]; change.Diff != "" {
			change.diffNote = "as on " + sample + "; the other nodes have their own values"
			change.Details = append(change.Details, change.diffNote)
		}
	}
}

// warnOfUnknownNodes finds the names in nodeVars that no node of the pool has, which may be misspelt.
func (b *builder) warnOfUnknownNodes(pool *policy.Pool, members []fleet.Node) {
	if !pool.HasNodeVars() || len(members) == 0 {
		return
	}
	present := sets.New[string]()
	for _, node := range members {
		present.Insert(node.Name)
	}
	listed := pool.ListedNodes()
	unknown := slices.DeleteFunc(slices.Clone(listed), present.Has)
	if len(unknown) == 0 {
		return
	}
	at, _ := pool.Declares("nodeVars")
	warning := fmt.Sprintf("%s: the pool %s has no node by these names in nodeVars: %s",
		at.FileLine(), pool.Name, fleet.Enumerate(unknown))
	if unlisted := sets.List(present.Delete(listed...)); len(unlisted) > 0 {
		warning += fmt.Sprintf("; for %s, %s", unknown[0], yamldoc.Suggest(unknown[0], unlisted))
	}
	b.warn(warning)
}
