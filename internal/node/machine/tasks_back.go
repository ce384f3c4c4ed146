package machine

import (
	"cmp"
	"path"
	"slices"

	"github.com/simmer-gitops/simmer/policy/disruption"
)

// undoPlanner works out the tasks of a rollback from how far the change had come. A rollback first stops what
// the change has started, then starts what that has stopped, and then repeats the restarts.
type undoPlanner struct {
	*journal
	// wrote is set if the new files had been written, acted if any task had begun on them, and booted if the machine
	// has booted on them.
	wrote, acted, booted bool
	// begun has the actions that the change had begun.
	begun map[disruption.Action]bool
	// owed are the actions that the node needed even before the change, to be healthy on its old config.
	owed []disruption.Action
}

func (ch *change) undoPlanner() undoPlanner {
	up := undoPlanner{
		journal: ch.journal,
		wrote:   ch.work.Wrote,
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
			stop.ifDisturbed = unit.Job && !up.begun[action]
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
// what it did outlasts it, unless it has only run because the new config starts it.
func (up undoPlanner) staysDown(unit touchedUnit) bool {
	wasDown := unit.JoinsBoot || unit.Existed && unit.WasIdle && !unit.Oneshot
	return wasDown && !slices.Contains(up.owed, unit.id().action(disruption.Restart))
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
	if up.wrote && up.reboots() && slices.ContainsFunc(up.Edits, editsCATrust) {
		// The trust store may have been rebuilt for a reboot that has not come.
		tasks = append(tasks, task{Action: disruption.Action{Type: disruption.UpdateCATrust}, implied: true})
	}
	// The reloads of systemd and the actions for the OS come before any start.
	first := len(tasks)
	for first > 0 && tasks[first-1].Type.OnUnit() {
		first--
	}
	early, late := up.startTasks(tasks)
	return up.ordered(slices.Concat(tasks[:first], early, tasks[first:], late))
}

// repeated returns a task of the plan as the rollback runs it again, if it does.
func (up undoPlanner) repeated(t task) (back task, repeats bool) {
	unit := up.unit(unitOf(t.Action))
	switch {
	case slices.Contains(up.owed, t.Action):
		return t, true
	case t.Type == disruption.Start && up.lists(disruption.Stop, unit.id()):
		// The plan has stopped it for the sake of an action before this one, as it does a socket's service.
		return up.startTask(unit)
	case t.Type == disruption.Start, t.Type == disruption.Stop:
		return t, false
	case t.Type == disruption.Restart && up.staysDown(unit):
		return t, false
	case t.Type == disruption.TryRestart, t.Type == disruption.Restart && (unit.Oneshot || unit.Job):
		t.ifDisturbed = !up.begun[t.Action]
	}
	return t, true
}

// startTasks starts the units that ran before the change and that no repeated task starts. The early ones go before
// the repeated restarts. The late ones wait for one of those, or can only have been stopped along with another unit.
func (up undoPlanner) startTasks(repeated []task) (early, late []task) {
	done := map[unitID]bool{}
	for _, t := range repeated {
		done[unitOf(t.Action)] = true
	}
	var sockets []task
	for _, unit := range up.inStartOrder() {
		t, needed := up.startTask(unit)
		switch {
		case !needed, done[unit.id()]:
		case path.Ext(unit.Name) == ".socket":
			// systemd refuses to start a socket whose service runs.
			sockets = append(sockets, t)
		case unit.FollowsRestart, !unit.Removed && !up.lists(disruption.Stop, unit.id()):
			late = append(late, t)
		default:
			early = append(early, t)
		}
	}
	return append(sockets, early...), late
}

// inStartOrder returns the touched units in the reverse order of the plan's stops, and the rest in that of a boot.
func (up undoPlanner) inStartOrder() []touchedUnit {
	stopped := map[unitID]int{}
	for i, action := range up.Assignment.Actions {
		if action.Type == disruption.Stop {
			stopped[unitOf(action)] = i + 1
		}
	}
	return slices.SortedStableFunc(slices.Values(up.Units), func(a, b touchedUnit) int {
		return cmp.Or(cmp.Compare(stopped[b.id()], stopped[a.id()]), cmp.Compare(a.Depth, b.Depth))
	})
}

func (up undoPlanner) startTask(unit touchedUnit) (t task, needed bool) {
	stop := unit.id().action(disruption.Stop)
	t.Action = unit.id().action(disruption.Start)
	switch {
	case slices.Contains(up.owed, stop), unit.id().isSimmers():
		return t, false
	case up.stopsUnasked(unit):
		return task{Action: unit.id().action(disruption.Restart), implied: true}, unit.wasUp()
	case up.begun[stop]:
		t.needless = !unit.wasUp()
		return t, true
	default:
		// systemd stops a unit along with those that it requires.
		t.implied = true
		t.ifDisturbed = true
		return t, unit.wasUp() && len(up.begun) > 0 && up.listsAny(disruption.Start, disruption.Stop)
	}
}
