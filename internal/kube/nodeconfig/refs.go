package nodeconfig

import (
	"maps"
	"slices"

	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// Refs are those of the configs that a node has been given, by revision. An agent must remember them: a key with
// which it could work out the Ref of any config would also let it guess at the secrets of other nodes.
type Refs map[string]Ref

// refer returns nil for no config.
func (r Refs) refer(config *render.Config) *Reference {
	if config == nil {
		return nil
	}
	return &Reference{ID: config.ID, Ref: r[config.Revision()]}
}

// Next returns the Refs that an agent needs, given its machine's report and the target that it has loaded, if any.
func (r Refs) Next(object *NodeConfig, report node.Report, target *Bundle) Refs {
	next := Refs{}
	if report.Work != nil {
		// The report does not say which revision the work leads to.
		maps.Copy(next, r)
	}
	if target != nil {
		next[target.Config.Revision()] = target.Ref()
	}
	keep := func(revision string, recorded Ref) {
		switch {
		case revision == "" || next[revision] != "":
		case r[revision] != "":
			next[revision] = r[revision]
		case recorded != "" && !next.has(recorded) && !r.has(recorded):
			next[revision] = recorded
		}
	}
	if report.Current != nil {
		keep(report.Current.Revision(), object.recordedRef(report.Current.ID))
	}
	if report.Failure != nil {
		keep(report.Failure.Revision, object.recordedFailureRef(report.Failure))
	}
	return next
}

func (r Refs) has(ref Ref) bool { return slices.Contains(slices.Collect(maps.Values(r)), ref) }

// recordedRef is the Ref that an earlier agent gave the machine's config, or "" if there is any doubt.
// An agent says that it has accepted an assignment before it touches the machine, so only that can have changed it.
func (n *NodeConfig) recordedRef(id string) Ref {
	reported, running := n.Status.Current, n.Running()
	asReported := reported != nil && reported.ID == id
	asAssigned := running != nil && running.To.ID == id
	switch {
	case asReported && (!asAssigned || *reported == running.To):
		return reported.Ref
	case asAssigned && !asReported && (reported != nil || running.From == ""):
		return running.To.Ref
	}
	return ""
}

func (n *NodeConfig) recordedFailureRef(failure *node.Failure) Ref {
	reported := n.Status.Failure
	if reported != nil && reported.Config == failure.Config && reported.At.Equal(failure.At) {
		return Ref(reported.Revision)
	}
	return ""
}
