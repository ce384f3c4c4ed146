package clusterapi

import (
	"maps"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// keptReplacements is how many replacements the record keeps. One that is in progress is never dropped.
const keptReplacements = 20

// The steps with which a replacement ends.
const (
	stepReplaced = "replaced"
	stepAdded    = "added"
	stepDeleted  = "deleted"
	stepGivenUp  = "given up"
)

// replacement pairs a Machine that comes with one that goes, in the order in which Cluster API takes them. Step is ""
// until it has ended.
type replacement struct {
	fleet.Replacement
	OldMachine string `json:"oldMachine,omitempty"`
	NewMachine string `json:"newMachine,omitempty"`
}

// hasReplaced reports whether a Node is that of a Machine which a rollout has deleted.
func (r record) hasReplaced(target *fleet.Target) bool {
	if r.Rollout != nil && target.Config != "" {
		oldNodes := slices.Collect(maps.Values(r.Rollout.OldMachines))
		if slices.Contains(oldNodes, target.Name) {
			return true
		}
	}
	return slices.ContainsFunc(r.Replacements, func(pair replacement) bool {
		return pair.Old == target.Name && (pair.Deleted.IsZero() || target.Machine.Created.Before(pair.Started))
	})
}

// findOrAdd returns the first replacement in progress that matches, or else a new one with the given start time.
func (r *record) findOrAdd(matches func(replacement) bool, started time.Time) *replacement {
	i := slices.IndexFunc(r.Replacements, func(pair replacement) bool { return pair.Step == "" && matches(pair) })
	if i < 0 {
		i = len(r.Replacements)
		r.Replacements = append(r.Replacements, replacement{Replacement: fleet.Replacement{Started: started}})
	}
	return &r.Replacements[i]
}

// patchFor returns the parts of a merge patch that holds just what an edit changes.
func (s *deploymentState) patchFor(next deploymentEdit) (annotations map[string]*string, spec jsonObject) {
	last := s.newEdit()
	annotations = map[string]*string{}
	if next.record.String() != last.record.String() {
		next.record.Owner = s.owner
		annotations[recordAnnotation] = new(next.record.String())
	}
	if next.paused && !last.paused {
		annotations[pausedAnnotation] = new(annotationValueOf(s.owner))
	} else if last.paused && !next.paused {
		annotations[pausedAnnotation] = nil
	}
	return annotations, s.specPatch(last, next)
}

// specPatch is untyped, since a merge patch must tell a field that is left out from one that is null.
func (s *deploymentState) specPatch(last, next deploymentEdit) jsonObject {
	template := jsonObject{}
	if b := next.bootstrap; b != last.bootstrap && b.isSecret() {
		template["bootstrap"] = jsonObject{"dataSecretName": b.DataSecretName, "configRef": nil}
	} else if b != last.bootstrap {
		template["bootstrap"] = jsonObject{"dataSecretName": nil, "configRef": b.ConfigRef}
	}
	if next.gated != last.gated {
		template["readinessGates"] = s.readinessGates(next.gated)
	}
	rollout := jsonObject{}
	if next.strategy != last.strategy {
		rollout["strategy"] = next.strategy
	}
	if !next.after.Equal(&last.after) {
		rollout["after"] = next.after
	}
	spec := jsonObject{}
	if len(template) > 0 {
		spec["template"] = jsonObject{"spec": template}
	}
	if len(rollout) > 0 {
		spec["rollout"] = rollout
	}
	return spec
}

// readinessGates returns the template's gates with or without ours.
// With no gate left it returns nil, as Cluster API refuses an empty list.
func (s *deploymentState) readinessGates(withOurs bool) (gates []readinessGate) {
	for _, gate := range s.deployment.Spec.Template.Spec.ReadinessGates {
		if !isOurGate(gate) {
			gates = append(gates, gate)
		}
	}
	if withOurs {
		gates = append(gates, readinessGate{ConditionType: gateCondition})
	}
	return gates
}

func (r *record) finish() {
	r.Rollout = nil
	for i := range r.Replacements {
		switch pair := &r.Replacements[i]; {
		case pair.Step != "":
		case pair.OldMachine == "":
			pair.Step = stepAdded
		default:
			pair.Step = stepDeleted
		}
	}
}

// replacements returns the recorded replacements as notes and `status` show them.
func (s *deploymentState) replacements() (shown []fleet.Replacement) {
	for _, pair := range s.record.Replacements {
		coming := s.machineNamed(pair.NewMachine)
		going := s.machineNamed(pair.OldMachine)
		pair.Pool = s.pool.Name
		switch {
		case pair.Step != "":
		case coming != nil && pair.Ready.IsZero():
			pair.Step = "the new machine is " + s.machineStep(coming)
		case going != nil:
			pair.Step = "the old machine is " + s.machineStep(going)
		case pair.OldMachine == "":
			pair.Step = "waiting for Cluster API to delete an old machine"
		default:
			pair.Step = "waiting for Cluster API to make a new machine"
		}
		shown = append(shown, pair.Replacement)
	}
	return shown
}
