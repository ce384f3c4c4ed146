package clusterapi

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// keptSwaps is how many swaps that have ended are remembered.
const keptSwaps = 20

// How a swap ends.
const (
	replaced = "replaced"
	added    = "added"
	deleted  = "deleted"
	givenUp  = "given up"
)

// swap pairs a Machine that comes with one that goes, in the order in which Cluster API takes them. Step is "" until it has ended.
type swap struct {
	fleet.Replacement
	OldMachine string `json:"oldMachine,omitempty"`
	NewMachine string `json:"newMachine,omitempty"`
}

func (s *site) unit(name string) *unit {
	if i := slices.IndexFunc(s.units, func(u *unit) bool { return u.Name == name }); i >= 0 {
		return s.units[i]
	}
	return nil
}

// hasReplaced reports whether a Node is that of a Machine which a rollout has deleted.
func (r record) hasReplaced(target *fleet.Target) bool {
	if r.Rollout != nil && target.Config != "" && slices.Contains(slices.Collect(maps.Values(r.Rollout.Leaving)), target.Name) {
		return true
	}
	return slices.ContainsFunc(r.Swaps, func(w swap) bool {
		return w.Old == target.Name && (w.Deleted.IsZero() || target.Machine.Created.Before(w.Started))
	})
}

// open returns the first swap in flight that lacks something, or else a new one.
func (r *record) open(lacks func(swap) bool, at time.Time) *swap {
	i := slices.IndexFunc(r.Swaps, func(w swap) bool { return w.Step == "" && lacks(w) })
	if i < 0 {
		i, r.Swaps = len(r.Swaps), append(r.Swaps, swap{Replacement: fleet.Replacement{Started: at}})
	}
	return &r.Swaps[i]
}

// followed returns the record with what has become of the rollout since it was written.
func (s *site) followed() record {
	next := s.record.clone()
	if scope := s.requestedCycle(); scope.ID != 0 {
		next.Requested = scope
	}
	r, now := next.Rollout, s.now.Truncate(time.Second)
	if r == nil {
		return next
	}
	r.Leaving = maps.Clone(r.Leaving)
	for _, u := range s.living() {
		known := slices.ContainsFunc(next.Swaps, func(w swap) bool { return w.NewMachine == u.Name })
		if !known && u.newcomer() && !u.leaves && !slices.Contains(r.Remake, u.Name) {
			w := next.open(func(w swap) bool { return w.NewMachine == "" }, u.CreationTimestamp.UTC())
			w.NewMachine, w.New, w.Created = u.Name, u.Name, u.CreationTimestamp.UTC()
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Leaving)) {
		if u := s.unit(name); u == nil || u.deleting() {
			w := next.open(func(w swap) bool { return w.OldMachine == "" && w.NewMachine != name }, now)
			w.OldMachine, w.Old = name, cmp.Or(r.Leaving[name], name)
			delete(r.Leaving, name)
		}
	}
	failure := s.stall(next)
	for i := range next.Swaps {
		if w := &next.Swaps[i]; w.Step == "" {
			failure = cmp.Or(s.followSwap(w, r, now), failure)
		}
	}
	if template := s.deployment.bootstrap(); r.Bootstrap != template {
		failure = fmt.Sprintf("somebody else has pointed its template to %s; leave spec.template.spec.bootstrap to Simmer", template)
	}
	if failure != "" && r.Failure == "" && s.covered() {
		r.Failure, r.FailedAt = failure, now
	}
	if s.finished() {
		next.finish()
	}
	for excess := len(next.Swaps) - keptSwaps; excess > 0 && next.Swaps[0].Step != ""; excess-- {
		next.Swaps = next.Swaps[1:]
	}
	return next
}

// followSwap fills in a swap's times, and says why it fails the rollout if it does.
func (s *site) followSwap(w *swap, r *rollout, now time.Time) (failure string) {
	if w.OldMachine != "" && w.Deleted.IsZero() && s.unit(w.OldMachine) == nil {
		w.Deleted = now
	}
	if w.NewMachine != "" && w.Ready.IsZero() {
		u := s.unit(w.NewMachine)
		if u != nil {
			w.New = cmp.Or(u.nodeName(), w.New)
		}
		switch timeout := s.pool.Replace.ReadyTimeout; {
		case slices.Contains(r.Remake, w.NewMachine) || u != nil && !s.isCurrent(u.set):
			w.Step = givenUp
		case u == nil || u.deleting():
			// With fewer replicas asked for, it was one too many.
			if w.Step = givenUp; len(s.living()) < s.deployment.Spec.Replicas || slices.ContainsFunc(s.units, func(u *unit) bool { return u.leaves }) {
				return fmt.Sprintf("the new machine %s was deleted before it became a healthy node, as a MachineHealthCheck does with one that does not come up", w.New)
			}
		case !u.newcomer():
			w.Ready, r.Proved = now, true
		case u.node != nil && u.node.Halts:
			return fmt.Sprintf("the new node %s failed: %s", w.New, u.node.Failure.Cause)
		case s.overdue(w.Created):
			return fmt.Sprintf("the new machine %s was no healthy node within replace.readyTimeout (%s), and is %s", w.New, timeout, s.step(u))
		}
	}
	if !w.Ready.IsZero() && !w.Deleted.IsZero() {
		w.Step = replaced
	}
	return ""
}

func (s *site) overdue(since time.Time) bool {
	return s.running() && s.now.Sub(latest(since, s.record.Rollout.Since, s.memory.resumedAt)) > s.pool.Replace.ReadyTimeout
}

// stall says why a rollout fails in which no machine has come or gone for too long, or returns "".
func (s *site) stall(next record) string {
	var last time.Time
	for _, w := range next.Swaps {
		// These have only just happened, and get their times next.
		if w.Step == "" && (w.NewMachine != "" && w.Ready.IsZero() || w.OldMachine != "" && w.Deleted.IsZero()) {
			return ""
		}
		last = latest(last, w.Ready, w.Deleted)
	}
	if slices.ContainsFunc(s.units, func(u *unit) bool { return u.deleting() }) || !s.overdue(last) {
		return ""
	}
	return fmt.Sprintf("no machine has come or gone within replace.readyTimeout (%s); %s", s.pool.Replace.ReadyTimeout, s.waiting())
}

func (r *record) finish() {
	r.Rollout = nil
	for i := range r.Swaps {
		switch w := &r.Swaps[i]; {
		case w.Step != "":
		case w.OldMachine == "":
			w.Step = added
		default:
			w.Step = deleted
		}
	}
}

// replacements are the swaps as notes show them.
func (s *site) replacements() (shown []fleet.Replacement) {
	for _, w := range s.record.Swaps {
		coming, going := s.unit(w.NewMachine), s.unit(w.OldMachine)
		switch w.Pool = s.pool.Name; {
		case w.Step != "":
		case coming != nil && w.Ready.IsZero():
			w.Step = "the new machine is " + s.step(coming)
		case going != nil:
			w.Step = "the old machine is " + s.step(going)
		case w.OldMachine == "":
			w.Step = "waiting for Cluster API to delete an old machine"
		default:
			w.Step = "waiting for Cluster API to make a new machine"
		}
		shown = append(shown, w.Replacement)
	}
	return shown
}
