package clusterapi

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// keptReplacements is how many swaps that have ended are remembered.
const keptReplacements = 20

// How a swap ends.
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
	if r.Rollout != nil && target.Config != "" && slices.Contains(slices.Collect(maps.Values(r.Rollout.OldMachines)), target.Name) {
		return true
	}
	return slices.ContainsFunc(r.Replacements, func(pair replacement) bool {
		return pair.Old == target.Name && (pair.Deleted.IsZero() || target.Machine.Created.Before(pair.Started))
	})
}

// findOrAdd returns the first swap in flight that lacks something, or else a new one.
func (r *record) findOrAdd(lacks func(replacement) bool, at time.Time) *replacement {
	i := slices.IndexFunc(r.Replacements, func(pair replacement) bool { return pair.Step == "" && lacks(pair) })
	if i < 0 {
		i, r.Replacements = len(r.Replacements), append(r.Replacements, replacement{Replacement: fleet.Replacement{Started: at}})
	}
	return &r.Replacements[i]
}

// updatedRecord returns the record with what has become of the rollout since it was written.
func (s *deploymentState) updatedRecord() record {
	next := s.record.clone()
	if scope := s.requestedCycle(); scope.ID != 0 {
		next.Requested = scope
	}
	r, now := next.Rollout, s.now.Truncate(time.Second)
	if r == nil {
		return next
	}
	r.OldMachines = maps.Clone(r.OldMachines)
	for _, m := range s.activeMachines() {
		known := slices.ContainsFunc(next.Replacements, func(pair replacement) bool { return pair.NewMachine == m.Name })
		if !known && m.awaitsAdmission() && !m.outdated && !slices.Contains(r.Recreate, m.Name) {
			pair := next.findOrAdd(func(pair replacement) bool { return pair.NewMachine == "" }, m.CreationTimestamp.UTC())
			pair.NewMachine, pair.New, pair.Created = m.Name, m.Name, m.CreationTimestamp.UTC()
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.OldMachines)) {
		if m := s.machineNamed(name); m == nil || m.deleting() {
			pair := next.findOrAdd(func(pair replacement) bool { return pair.OldMachine == "" && pair.NewMachine != name }, now)
			pair.OldMachine, pair.Old = name, cmp.Or(r.OldMachines[name], name)
			delete(r.OldMachines, name)
		}
	}
	failure := s.whyStalled(next)
	for i := range next.Replacements {
		if pair := &next.Replacements[i]; pair.Step == "" {
			failure = cmp.Or(s.updateReplacement(pair, r, now), failure)
		}
	}
	if template := s.deployment.bootstrap(); r.Bootstrap != template {
		failure = fmt.Sprintf("somebody else has pointed its template to %s; leave spec.template.spec.bootstrap to Simmer", template)
	}
	if failure != "" && r.Failure == "" && s.rolloutMatchesGoal() {
		r.Failure, r.FailedAt = failure, now
	}
	if s.rolloutFinished() {
		next.finish()
	}
	for excess := len(next.Replacements) - keptReplacements; excess > 0 && next.Replacements[0].Step != ""; excess-- {
		next.Replacements = next.Replacements[1:]
	}
	return next
}

// updateReplacement fills in a swap's times, and says why it fails the rollout if it does.
func (s *deploymentState) updateReplacement(pair *replacement, r *rollout, now time.Time) (failure string) {
	if pair.OldMachine != "" && pair.Deleted.IsZero() && s.machineNamed(pair.OldMachine) == nil {
		pair.Deleted = now
	}
	if pair.NewMachine != "" && pair.Ready.IsZero() {
		m := s.machineNamed(pair.NewMachine)
		if m != nil {
			pair.New = cmp.Or(m.nodeName(), pair.New)
		}
		switch timeout := s.pool.Replace.ReadyTimeout; {
		case slices.Contains(r.Recreate, pair.NewMachine) || m != nil && !s.isCurrent(m.set):
			pair.Step = stepGivenUp
		case m == nil || m.deleting():
			// With fewer replicas asked for, it was one too many.
			if pair.Step = stepGivenUp; len(s.activeMachines()) < s.deployment.Spec.Replicas || slices.ContainsFunc(s.machines, func(m *machineState) bool { return m.outdated }) {
				return fmt.Sprintf("the new machine %s was deleted before it became a healthy node, as a MachineHealthCheck does with one that does not come up", pair.New)
			}
		case !m.awaitsAdmission():
			pair.Ready, r.CanaryPassed = now, true
		case m.node != nil && m.node.Halts:
			return fmt.Sprintf("the new node %s failed: %s", pair.New, m.node.Failure.Cause)
		case s.overdue(pair.Created):
			return fmt.Sprintf("the new machine %s was no healthy node within replace.readyTimeout (%s), and is %s", pair.New, timeout, s.machineStep(m))
		}
	}
	if !pair.Ready.IsZero() && !pair.Deleted.IsZero() {
		pair.Step = stepReplaced
	}
	return ""
}

func (s *deploymentState) overdue(since time.Time) bool {
	return s.rolloutRunning() && s.now.Sub(latest(since, s.record.Rollout.Since, s.history.resumedAt)) > s.pool.Replace.ReadyTimeout
}

// whyStalled says why a rollout fails in which no machine has come or gone for too long, or returns "".
func (s *deploymentState) whyStalled(next record) string {
	var last time.Time
	for _, pair := range next.Replacements {
		// These have only just happened, and get their times next.
		if pair.Step == "" && (pair.NewMachine != "" && pair.Ready.IsZero() || pair.OldMachine != "" && pair.Deleted.IsZero()) {
			return ""
		}
		last = latest(last, pair.Ready, pair.Deleted)
	}
	if slices.ContainsFunc(s.machines, func(m *machineState) bool { return m.deleting() }) || !s.overdue(last) {
		return ""
	}
	return fmt.Sprintf("no machine has come or gone within replace.readyTimeout (%s); %s", s.pool.Replace.ReadyTimeout, s.rolloutStep())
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

// replacements are the swaps as notes show them.
func (s *deploymentState) replacements() (shown []fleet.Replacement) {
	for _, pair := range s.record.Replacements {
		coming, going := s.machineNamed(pair.NewMachine), s.machineNamed(pair.OldMachine)
		switch pair.Pool = s.pool.Name; {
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
