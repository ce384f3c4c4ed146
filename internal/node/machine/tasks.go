package machine

import (
	"cmp"
	"path"
	"slices"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/load/unitgraph"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// task is an action to run.
type task struct {
	disruption.Action
	// implied is set if it is not in the plan, but follows from it. It is not announced.
	implied bool
	// needless is set if it is announced, but has nothing to undo.
	needless bool
	// ifDisturbed is set if it leaves alone a unit that is still as it was before the change.
	ifDisturbed bool
	// alone is set for a Stop that systemd must not pass on to other units.
	alone bool
}

// unitID names a unit in the systemd of a user or, if user is "", in the system's.
type unitID struct{ user, name string }

func unitOf(a disruption.Action) unitID { return unitID{user: a.User, name: a.Unit} }

func (id unitID) action(kind disruption.ActionType) disruption.Action {
	return disruption.Action{Type: kind, Unit: id.name, User: id.user}
}

func (id unitID) inGraph() unitgraph.ID {
	return unitgraph.ID{User: id.user, Name: unitfile.Name(id.name)}
}

func (id unitID) String() string {
	if id.user == "" {
		return id.name
	}
	return id.name + " (user " + id.user + ")"
}

// isSimmers reports whether stopping the unit can end this process.
func (id unitID) isSimmers() bool { return id.user == "" && node.IsSimmerUnit(id.name) }

func (t task) restarts() bool { return t.Type == disruption.Restart || t.Type == disruption.TryRestart }

// starts reports whether the task can give its unit a new invocation.
func (t task) starts() bool { return t.restarts() || t.Type == disruption.Start }

// lists reports whether the plan has an action of some type on a unit.
func (j *journal) lists(kind disruption.ActionType, id unitID) bool {
	return slices.Contains(j.Assignment.Actions, id.action(kind))
}

// names reports whether the plan has any action on a unit.
func (j *journal) names(id unitID) bool {
	return slices.ContainsFunc(j.Assignment.Actions, func(a disruption.Action) bool { return unitOf(a) == id })
}

func (j *journal) listsAny(kinds ...disruption.ActionType) bool {
	isOfKind := func(a disruption.Action) bool { return slices.Contains(kinds, a.Type) }
	return slices.ContainsFunc(j.Assignment.Actions, isOfKind)
}

// users returns those in whose systemd the plan has actions, or the change touches units.
func (j *journal) users() []string {
	var users []string
	for _, action := range j.Assignment.Actions {
		if action.User != "" && !slices.Contains(users, action.User) {
			users = append(users, action.User)
		}
	}
	for _, unit := range j.Units {
		if unit.User != "" && !slices.Contains(users, unit.User) {
			users = append(users, unit.User)
		}
	}
	return users
}

// stopsUnasked reports whether a unit is stopped for being removed, with no Stop in the plan. A plan that has no Stop
// at all can be one of a Simmer that did not know that action. A Restart or a Reload of a removed unit means a stop.
func (j *journal) stopsUnasked(unit touchedUnit) bool {
	// systemd keeps a slice without its file, and a stop would end the services in it.
	if !unit.Removed || j.lists(disruption.Stop, unit.id()) || path.Ext(unit.Name) == ".slice" {
		return false
	}
	return j.names(unit.id()) || !j.listsAny(disruption.Stop)
}

// forwardTasks returns all that runs for the new config. Drain is left out, since it runs while the change is prepared.
func (j *journal) forwardTasks() []task {
	stops, rest := j.splitTasks()
	return append(stops, rest...)
}

// splitTasks returns what runs before the new config is written, and what runs afterwards. The former are the stops
// that lead the plan and those of removed units, since a unit can need its files to stop.
func (j *journal) splitTasks() (beforeWrite, afterWrite []task) {
	for _, t := range j.planned(func(a disruption.Action) bool { return a.Type != disruption.Drain }) {
		if t.Type == disruption.Stop && (len(afterWrite) == 0 || j.unit(unitOf(t.Action)).Removed) {
			beforeWrite = append(beforeWrite, t)
		} else {
			afterWrite = append(afterWrite, t)
		}
	}
	return beforeWrite, j.ordered(afterWrite)
}

func (j *journal) planned(pick func(disruption.Action) bool) []task {
	var tasks []task
	for _, action := range j.Assignment.Actions {
		again := action.Type == disruption.Reboot && slices.Contains(tasks, task{Action: action})
		if action.Type != disruption.None && pick(action) && !again {
			tasks = append(tasks, task{Action: action})
		}
	}
	return tasks
}

// lateness is above 0 for an action that can end this process, and the higher the surer that is.
func lateness(action disruption.Action) int {
	restarts := task{Action: action}.restarts()
	switch {
	case restarts && unitOf(action) == unitID{name: "kubelet.service"}:
		return 1
	case restarts && unitOf(action).isSimmers():
		return 2
	case action.Type == disruption.Reboot:
		return 3
	default:
		return 0
	}
}

// ordered puts last what can end this process, and sees to it that each systemd has
// read changed unit files before it acts on a unit.
func (j *journal) ordered(tasks []task) []task {
	rank := func(t task) int {
		if slices.Contains(j.InPlace, t.Unit) {
			return 0
		}
		return lateness(t.Action)
	}
	slices.SortStableFunc(tasks, func(a, b task) int { return cmp.Compare(rank(a), rank(b)) })

	var reloads []task
	for _, user := range append([]string{""}, j.users()...) {
		if j.lacksReload(tasks, user) {
			reloads = append(reloads, task{Action: disruption.Action{Type: disruption.DaemonReload, User: user}, implied: true})
		}
	}
	return append(reloads, tasks...)
}

// lacksReload reports whether a systemd would go on with unit files that the change has replaced.
func (j *journal) lacksReload(tasks []task, user string) bool {
	if user == "" && !touchesUnitFiles(j.Edits) || user != "" && !slices.ContainsFunc(j.Edits, isUserUnitFile) {
		return false
	}
	for _, t := range tasks {
		switch {
		case t.Type == disruption.Reboot, t.User == user && t.Type == disruption.DaemonReload:
			return false
		case t.User == user && t.Type.OnUnit():
			return true
		}
	}
	removes := slices.ContainsFunc(j.Units, func(u touchedUnit) bool { return u.User == user && u.Removed })
	return removes || slices.ContainsFunc(j.Assignment.Actions, func(a disruption.Action) bool {
		return a.User == user && (a.Type == disruption.Stop || a.Type == disruption.Start)
	})
}
