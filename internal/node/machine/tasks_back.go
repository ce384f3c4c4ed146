package machine

import (
	"path"
	"slices"

	"github.com/simmer-gitops/simmer/policy/disruption"
)

// undoPlanner works out the tasks of a rollback from how far the change had come. Like the change itself, a rollback
// first stops, then restarts, and then starts.
type undoPlanner struct {
	*journal
	// acted is set if any task had begun on the new files, and booted if the machine has booted on them.
	acted, booted bool
	// begun has the actions that the change had begun.
	begun map[disruption.Action]bool
	// owed are the actions that the node needed even before the change, to be healthy on its old config.
	owed []disruption.Action
}

func (ch *change) undoPlanner() undoPlanner {
	up := undoPlanner{
		journal: ch.journal,
		acted:   ch.work.Acted,
		booted:  ch.bootedOnNew(),
		begun:   map[disruption.Action]bool{},
	}
	forward := ch.journal.forwardTasks()
	for _, t := range forward[:min(ch.work.Begun, len(forward))] {
		up.begun[t.Action] = true
	}
	if ch.status.Failure != nil {
		up.owed = ch.status.Failure.Owed
	}
	return up
}

// stopTasks returns what runs before the old files are put back: it stops what the change has started, last first.
func (up undoPlanner) stopTasks() []task {
	if !up.acted || up.reboots() {
		return nil
	}
	var tasks []task
	listed := map[unitID]bool{}
	for _, action := range slices.Backward(up.Assignment.Actions) {
		unit := up.unit(unitOf(action))
		stop := task{Action: unitOf(action).action(disruption.Stop), alone: stopsAlone(unit)}
		switch {
		case listed[unit.id()]:
			continue
		case action.Type == disruption.Start:
			// A unit that the plan stops and starts needs that on the way back too, as a service does for its socket.
			wasStopped := up.begun[stop.Action]
			stop.needless = unit.Ran && !wasStopped
			stop.implied = !up.begun[action]
		case action.Type == disruption.Restart && up.staysDown(unit):
			stop.implied = true
		default:
			continue
		}
		listed[unit.id()] = true
		tasks = append(tasks, stop)
	}
	for _, unit := range up.Units {
		// Another unit can have pulled it in.
		if !unit.Existed && !unit.Ran && !listed[unit.id()] {
			tasks = append(tasks, task{Action: unit.id().action(disruption.Stop), implied: true, alone: stopsAlone(unit)})
		}
	}
	return tasks
}

// stopsAlone reports whether a rollback must keep the stop of a unit from its dependents, since those that ran before
// the change did so without it. A target is the exception, as its start may be all that has started its parts.
func stopsAlone(unit touchedUnit) bool { return !unit.Ran && path.Ext(unit.Name) != ".target" }

// staysDown reports whether a Restart is undone by stopping its unit. A oneshot has to run again instead, since
// what it did outlasts it.
func (up undoPlanner) staysDown(unit touchedUnit) bool {
	return unit.Existed && unit.WasIdle && !unit.Oneshot && !slices.Contains(up.owed, unit.id().action(disruption.Restart))
}

// backTasks returns what runs once the old files are back.
func (up undoPlanner) backTasks() []task {
	planned := up.planned(func(a disruption.Action) bool { return up.booted || up.acted && a.Type != disruption.Reboot })
	if up.booted && up.reboots() {
		return up.ordered(planned)
	}
	var tasks []task
	for _, t := range planned {
		if back, repeats := up.repeated(t); repeats {
			tasks = append(tasks, back)
		}
	}
	if up.acted && up.reboots() && slices.ContainsFunc(up.Edits, editsCATrust) {
		// The trust store was rebuilt for a reboot that has not come.
		tasks = append(tasks, task{Action: disruption.Action{Type: disruption.UpdateCATrust}, implied: true})
	}
	return up.ordered(append(tasks, up.startTasks(tasks)...))
}

// repeated returns a task of the plan as the rollback runs it again, if it does.
func (up undoPlanner) repeated(t task) (back task, repeats bool) {
	unit := up.unit(unitOf(t.Action))
	switch {
	case slices.Contains(up.owed, t.Action):
		return t, true
	case t.Type == disruption.Start, t.Type == disruption.Stop:
		return t, false
	case t.Type == disruption.Restart && up.staysDown(unit):
		return t, false
	case t.Type == disruption.TryRestart, t.Type == disruption.Restart && unit.Oneshot:
		t.ifDisturbed = !up.begun[t.Action]
	}
	return t, true
}

// startTasks starts the units that ran before the change and that no earlier task starts.
func (up undoPlanner) startTasks(earlier []task) []task {
	done := map[unitID]bool{}
	for _, t := range earlier {
		done[unitOf(t.Action)] = true
	}
	var sockets, others []task
	for _, unit := range up.Units {
		t, needed := up.startTask(unit)
		switch {
		case !needed, done[unit.id()], unit.id().isSimmers():
		case path.Ext(unit.Name) == ".socket":
			// systemd refuses to start a socket whose service runs.
			sockets = append(sockets, t)
		default:
			others = append(others, t)
		}
	}
	return append(sockets, others...)
}

func (up undoPlanner) startTask(unit touchedUnit) (t task, needed bool) {
	stop := unit.id().action(disruption.Stop)
	t.Action = unit.id().action(disruption.Start)
	switch {
	case slices.Contains(up.owed, stop):
		return t, false
	case up.stopsUnasked(unit):
		return task{Action: unit.id().action(disruption.Restart), implied: true}, unit.Ran
	case up.begun[stop]:
		t.needless = !unit.Ran
		return t, true
	default:
		// systemd stops a unit along with those that it requires.
		t.implied = true
		t.ifDisturbed = true
		return t, unit.Ran && len(up.begun) > 0 && up.listsAny(disruption.Start, disruption.Stop)
	}
}
