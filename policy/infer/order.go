package infer

import (
	"cmp"
	"maps"
	"slices"

	"github.com/simmer-gitops/simmer/internal/load/unitgraph"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

// stopOrder has the timers, paths and sockets first, so that they start nothing again. The other units stop in the
// reverse of the order in which they have started, and a user's systemd stops last.
func (s *schedule) stopOrder() []unitgraph.ID {
	var units []*unitgraph.Unit
	for _, id := range slices.Backward(slices.SortedFunc(maps.Keys(s.stops), unitgraph.ID.Compare)) {
		units = append(units, s.old.Unit(id))
	}
	var triggers, others, managers []unitgraph.ID
	for _, unit := range slices.Backward(s.bootOrder(units)) {
		switch {
		case unit.Is(".timer", ".path", ".socket"):
			triggers = append(triggers, unit.ID)
		case unit.Name == disruption.ManagerTarget:
			managers = append(managers, unit.ID)
		default:
			others = append(others, unit.ID)
		}
	}
	return slices.Concat(triggers, others, managers)
}

// orderedStarts puts each unit after those that it waits for.
//
// A unit that systemd restarts or runs as a side effect of another's action comes right after that action. The node
// then finds it done, and only checks its health.
func (s *schedule) orderedStarts() []scheduled {
	var steps []scheduled
	listed := map[unitgraph.ID]bool{}
	var listJobsOf func(unit *unitgraph.Unit)
	listJobsOf = func(unit *unitgraph.Unit) {
		for _, job := range unit.Pulls {
			step, hasStep := s.starts[job.ID]
			if !hasStep || !job.RunsAtEachStart() || listed[job.ID] {
				continue
			}
			// A node runs a Start again if the job has ended, but skips a Restart that has just taken place.
			step.Type = disruption.Restart
			step.Why += "; it runs once, as part of the start of " + string(unit.Name)
			s.starts[job.ID] = step
			listed[job.ID] = true
			listJobsOf(job)
			steps = append(steps, step)
		}
	}
	order := s.bootOrder(s.unitsToStart())
	runByOthers := s.jobsRunByOthers(order)
	for _, unit := range order {
		if step, hasStep := s.starts[unit.ID]; hasStep && !runByOthers[unit] && !listed[unit.ID] {
			listed[unit.ID] = true
			step.Why += s.sideEffects(unit, step.Type)
			steps = append(steps, step)
			listJobsOf(unit)
		}
	}
	return steps
}

// jobsRunByOthers finds the jobs that the start of a later unit runs. Running those first would run them twice.
func (s *schedule) jobsRunByOthers(order []*unitgraph.Unit) map[*unitgraph.Unit]bool {
	jobs := map[*unitgraph.Unit]bool{}
	isLater := map[*unitgraph.Unit]bool{}
	for _, unit := range slices.Backward(order) {
		jobs[unit] = unit.RunsAtEachStart() && slices.ContainsFunc(unit.PulledBy, func(by *unitgraph.Unit) bool {
			action := s.starts[by.ID].Type
			return isLater[by] && (action == disruption.Start || action == disruption.Restart)
		})
		isLater[unit] = true
	}
	return jobs
}

// bootOrder sorts units by what they wait for, and otherwise keeps their order.
func (s *schedule) bootOrder(units []*unitgraph.Unit) []*unitgraph.Unit {
	waitsFor := map[*unitgraph.Unit]int{}
	for _, unit := range units {
		for _, later := range s.successors(unit) {
			waitsFor[later]++
		}
	}
	pending := map[*unitgraph.Unit]bool{}
	for _, unit := range units {
		pending[unit] = true
	}
	var order []*unitgraph.Unit
	var place func(unit *unitgraph.Unit)
	place = func(unit *unitgraph.Unit) {
		delete(pending, unit)
		order = append(order, unit)
		for _, later := range s.successors(unit) {
			waitsFor[later]--
			if pending[later] && waitsFor[later] == 0 {
				place(later)
			}
		}
	}
	// The second pass takes what is left of a cycle, which systemd would break somewhere too.
	for _, breaksCycles := range []bool{false, true} {
		for _, unit := range units {
			if pending[unit] && (waitsFor[unit] == 0 || breaksCycles) {
				place(unit)
			}
		}
	}
	return order
}

// successors are the units that come after one. Dependents are first, so that they follow it directly.
func (s *schedule) successors(unit *unitgraph.Unit) []*unitgraph.Unit {
	later := slices.Concat(unit.Dependents, unit.Clients, unit.Before, s.after[unit])
	for _, by := range unit.PulledBy {
		if unit.RunsAtEachStart() && !slices.Contains(by.Before, unit) {
			later = append(later, by)
		}
	}
	return later
}

// unitsToStart returns the units that have a step, and the config's targets between them.
func (s *schedule) unitsToStart() []*unitgraph.Unit {
	// A user's systemd starts before its units.
	rank := func(id unitgraph.ID) int {
		if place, isFirst := s.first[id]; isFirst || id.Name == disruption.ManagerTarget {
			return place
		}
		return len(s.first) + 1
	}
	ids := slices.SortedFunc(maps.Keys(s.starts), func(a, b unitgraph.ID) int {
		return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(rank(a), rank(b)), a.Compare(b))
	})
	var units []*unitgraph.Unit
	known := map[unitgraph.ID]bool{}
	for _, id := range ids {
		units = append(units, s.next.Unit(id))
		known[id] = true
	}
	for i := 0; i < len(units); i++ {
		for _, later := range units[i].Before {
			if later.Own && later.Is(".target") && !known[later.ID] {
				units = append(units, later)
				known[later.ID] = true
			}
		}
	}
	return units
}
