package clusterapi

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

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
