package clusterapi

import (
	"cmp"
	"fmt"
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

// updatedRecord returns the record with what has become of the rollout since it was written.
func (s *deploymentState) updatedRecord() record {
	next := s.record.clone()
	if request := s.requestedCycle(); request.ID != 0 {
		next.Requested = request
	}
	r := next.Rollout
	if r == nil {
		return next
	}
	now := s.now.Truncate(time.Second)
	s.recordNewMachines(&next)
	s.recordDeletedMachines(&next, now)
	failure := s.updateReplacements(&next, now)
	if failure != "" && r.Failure == "" && s.rolloutMatchesGoal() {
		r.Failure = failure
		r.FailedAt = now
	}
	if s.rolloutFinished() {
		next.finish()
	}
	for len(next.Replacements) > keptReplacements && next.Replacements[0].Step != "" {
		next.Replacements = next.Replacements[1:]
	}
	return next
}

// recordNewMachines enters each Machine that the rollout has made into a replacement.
func (s *deploymentState) recordNewMachines(next *record) {
	for _, m := range s.activeMachines() {
		known := slices.ContainsFunc(next.Replacements, func(pair replacement) bool { return pair.NewMachine == m.Name })
		if known || !m.awaitsAdmission() || m.outdated || slices.Contains(next.Rollout.Recreate, m.Name) {
			continue
		}
		created := m.CreationTimestamp.UTC()
		pair := next.findOrAdd(func(pair replacement) bool { return pair.NewMachine == "" }, created)
		pair.NewMachine = m.Name
		pair.New = m.Name
		pair.Created = created
	}
}

// recordDeletedMachines moves each old Machine that Cluster API has begun to delete into a replacement.
func (s *deploymentState) recordDeletedMachines(next *record, now time.Time) {
	r := next.Rollout
	r.OldMachines = maps.Clone(r.OldMachines)
	for _, name := range slices.Sorted(maps.Keys(r.OldMachines)) {
		if m := s.machineNamed(name); m != nil && !m.deleting() {
			continue
		}
		lacksOldMachine := func(pair replacement) bool { return pair.OldMachine == "" && pair.NewMachine != name }
		pair := next.findOrAdd(lacksOldMachine, now)
		pair.OldMachine = name
		pair.Old = cmp.Or(r.OldMachines[name], name)
		delete(r.OldMachines, name)
	}
}

// updateReplacements brings those in progress up to date. It says why the rollout has failed, or returns "".
func (s *deploymentState) updateReplacements(next *record, now time.Time) (failure string) {
	failure = s.whyStalled(*next)
	for i := range next.Replacements {
		if pair := &next.Replacements[i]; pair.Step == "" {
			failure = cmp.Or(s.updateReplacement(pair, next.Rollout, now), failure)
		}
	}
	if template := s.deployment.bootstrap(); next.Rollout.Bootstrap != template {
		return fmt.Sprintf("somebody else has pointed its template to %s; leave spec.template.spec.bootstrap to Simmer",
			template)
	}
	return failure
}

// updateReplacement fills in the times of a replacement. It says why that fails the rollout, or returns "".
func (s *deploymentState) updateReplacement(pair *replacement, r *rollout, now time.Time) (failure string) {
	if pair.OldMachine != "" && pair.Deleted.IsZero() && s.machineNamed(pair.OldMachine) == nil {
		pair.Deleted = now
	}
	if pair.NewMachine != "" && pair.Ready.IsZero() {
		failure = s.checkNewMachine(pair, r, now)
	}
	if !pair.Ready.IsZero() && !pair.Deleted.IsZero() {
		pair.Step = stepReplaced
	}
	return failure
}

// checkNewMachine records whether a replacement's new Machine has become ready or has been given up.
// It says why that Machine fails the rollout, or returns "".
func (s *deploymentState) checkNewMachine(pair *replacement, r *rollout, now time.Time) (failure string) {
	m := s.machineNamed(pair.NewMachine)
	if m != nil {
		pair.New = cmp.Or(m.nodeName(), pair.New)
	}
	switch {
	case slices.Contains(r.Recreate, pair.NewMachine) || m != nil && !s.isCurrent(m.set):
		pair.Step = stepGivenUp
	case m == nil || m.deleting():
		pair.Step = stepGivenUp
		// It is no failure if the MachineDeployment was scaled down, and no longer needs this Machine.
		if len(s.activeMachines()) < s.deployment.Spec.Replicas || s.hasOutdatedMachine() {
			return fmt.Sprintf("the new machine %s was deleted before it became a healthy node, "+
				"as a MachineHealthCheck does with one that does not come up", pair.New)
		}
	case !m.awaitsAdmission():
		pair.Ready = now
		r.CanaryPassed = true
	case m.node != nil && m.node.Halts:
		return fmt.Sprintf("the new node %s failed: %s", pair.New, m.node.Failure.Cause)
	case s.overdue(pair.Created):
		return fmt.Sprintf("the new machine %s was no healthy node within replace.readyTimeout (%s), and is %s",
			pair.New, s.pool.Replace.ReadyTimeout, s.machineStep(m))
	}
	return ""
}

// overdue reports whether replace.readyTimeout has passed since an event. A pause restarts that clock.
func (s *deploymentState) overdue(since time.Time) bool {
	if !s.rolloutRunning() {
		return false
	}
	start := latest(since, s.record.Rollout.Since, s.history.resumedAt)
	return s.now.Sub(start) > s.pool.Replace.ReadyTimeout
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

// whyStalled says why a rollout fails in which no machine has come or gone for too long, or returns "".
func (s *deploymentState) whyStalled(next record) string {
	var last time.Time
	for _, pair := range next.Replacements {
		// A Machine that is on its way in or out means that the rollout is moving.
		starting := pair.NewMachine != "" && pair.Ready.IsZero()
		deleting := pair.OldMachine != "" && pair.Deleted.IsZero()
		if pair.Step == "" && (starting || deleting) {
			return ""
		}
		last = latest(last, pair.Ready, pair.Deleted)
	}
	if s.hasDeletingMachine() || !s.overdue(last) {
		return ""
	}
	return fmt.Sprintf("no machine has come or gone within replace.readyTimeout (%s); %s",
		s.pool.Replace.ReadyTimeout, s.rolloutStep())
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
