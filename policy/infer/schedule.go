package infer

import (
	"maps"
	"slices"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/load/unitgraph"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

// scheduled is a step, with the index of the changed entry that first called for it.
type scheduled struct {
	disruption.Step
	entry int
}

// schedule gathers actions, keeps one of each unit's, and puts them in order.
type schedule struct {
	*Analysis
	// entry is the index of the changed entry that is being followed.
	entry int

	stops   map[unitgraph.ID]scheduled
	reloads map[string]scheduled
	// forOS are the actions that name no unit.
	forOS []scheduled
	// starts has every other action on a unit.
	starts map[unitgraph.ID]scheduled
	// first are the mounts and the units of the OS, which go before the rest as they do in a boot, each with its place.
	first map[unitgraph.ID]int
	// after has further units that must come after one.
	after map[*unitgraph.Unit][]*unitgraph.Unit
}

func newSchedule(a *Analysis) *schedule {
	return &schedule{
		Analysis: a,
		after:    map[*unitgraph.Unit][]*unitgraph.Unit{},
		stops:    map[unitgraph.ID]scheduled{},
		reloads:  map[string]scheduled{},
		starts:   map[unitgraph.ID]scheduled{},
		first:    map[unitgraph.ID]int{},
	}
}

func (s *schedule) newStep(action disruption.Action, why string) scheduled {
	return scheduled{disruption.Step{Action: action, Why: why}, s.entry}
}

// add enters an action on a unit. Of several, the unit gets the one that covers them all.
func (s *schedule) add(action disruption.ActionType, id unitgraph.ID, why string) {
	list := s.starts
	if action == disruption.Stop {
		list = s.stops
	}
	earlier, found := list[id]
	if !found {
		list[id] = s.newStep(actionOn(action, id), why)
		return
	}
	earlier.Type = covering(earlier.Type, action)
	list[id] = earlier
}

func covering(a, b disruption.ActionType) disruption.ActionType {
	switch {
	case a == b:
		return a
	case a == disruption.Reload && b != disruption.Start:
		return b
	case b == disruption.Reload && a != disruption.Start:
		return a
	}
	return disruption.Restart
}

func (s *schedule) putFirst(id unitgraph.ID) {
	if _, found := s.first[id]; !found {
		s.first[id] = len(s.first)
	}
}

func (s *schedule) putAfter(first, then *unitgraph.Unit) {
	s.after[first] = append(s.after[first], then)
}

func (s *schedule) addForOS(action disruption.Action, why string) {
	if action.Type == disruption.DaemonReload {
		s.daemonReload(action.User, cause{what: why})
	} else if !slices.ContainsFunc(s.forOS, func(step scheduled) bool { return step.Action == action }) {
		s.forOS = append(s.forOS, s.newStep(action, why))
	}
}

func (s *schedule) daemonReload(user string, why cause) {
	if _, found := s.reloads[user]; !found {
		s.reloads[user] = s.newStep(disruption.Action{Type: disruption.DaemonReload, User: user}, why.line(""))
	}
}

// final returns the action that stands for one that was added. It must be called after steps.
func (s *schedule) final(action disruption.Action) disruption.Action {
	if !action.Type.OnUnit() || action.Type == disruption.Stop {
		return action
	}
	id := unitgraph.ID{User: action.User, Name: unitfile.Name(action.Unit)}
	if step, found := s.starts[id]; found {
		return step.Action
	}
	return actionOn(disruption.Stop, id)
}

// steps returns the stops, the actions for the OS, the reloads of systemd, and then the rest in the order of a boot.
func (s *schedule) steps() []scheduled {
	var steps []scheduled
	for _, id := range s.stopOrder() {
		steps = append(steps, s.stops[id])
		// Only a unit that a boot would start, or that was asked to, comes up again.
		_, managerStops := s.stops[unitgraph.ID{User: id.User, Name: disruption.ManagerTarget}]
		if managerStops || s.next.Unit(id).Boot != unitgraph.Started && s.starts[id].Type != disruption.Start {
			delete(s.starts, id)
		}
	}
	// A module can bring the kernel parameters and devices that the actions for the OS are for.
	modules := unitgraph.ID{Name: "systemd-modules-load.service"}
	starts := s.orderedStarts()
	if step, found := s.starts[modules]; found && len(s.forOS) > 0 {
		steps = append(steps, step)
		starts = slices.DeleteFunc(starts, func(other scheduled) bool { return other.Action == step.Action })
	}
	// systemd must read its units after the hostname is set.
	steps = append(steps, s.forOS...)
	for _, user := range slices.Sorted(maps.Keys(s.reloads)) {
		steps = append(steps, s.reloads[user])
	}
	return append(steps, starts...)
}
