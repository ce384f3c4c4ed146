package machine

import (
	"slices"

	"github.com/simmer-gitops/simmer/internal/load/unitgraph"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

// planOrder records what the order of the tasks depends on, so that each process which takes up the change has the
// same one. It must come after planTouched.
func (up unitPlanner) planOrder() {
	actions := up.journal.Assignment.Actions
	for i, action := range actions {
		if action.Type.OnUnit() && lateness(action) > 0 && up.isFollowed(action, actions[i+1:]) {
			up.journal.InPlace = append(up.journal.InPlace, action.Unit)
		}
	}
	removes := slices.ContainsFunc(up.journal.Units, func(u touchedUnit) bool { return u.Removed })
	if removes || up.journal.listsAny(disruption.Stop) {
		up.planOrderBack()
	}
}

// isFollowed reports whether moving a restart to the end would put it after an action that has to follow it: one on
// a unit that waits for it, or on a job that it runs.
func (up unitPlanner) isFollowed(restart disruption.Action, later []disruption.Action) bool {
	overtaken := slices.DeleteFunc(slices.Clone(later), func(a disruption.Action) bool {
		return !a.Type.OnUnit() || lateness(a) >= lateness(restart)
	})
	if len(overtaken) == 0 {
		return false
	}
	unit := up.nextGraph().Unit(unitOf(restart).inGraph())
	follows := followersOf([]*unitgraph.Unit{unit})
	for _, job := range unit.Pulls {
		follows[job.ID] = follows[job.ID] || job.RunsAtEachStart()
	}
	return slices.ContainsFunc(overtaken, func(a disruption.Action) bool { return follows[unitOf(a).inGraph()] })
}

// planOrderBack records where a rollback starts the units that the change stops.
func (up unitPlanner) planOrderBack() {
	old := up.oldGraph()
	var restarted []*unitgraph.Unit
	for _, action := range up.journal.Assignment.Actions {
		startsAgain := action.Type == disruption.Start && up.journal.lists(disruption.Stop, unitOf(action))
		if startsAgain || (task{Action: action}).restarts() {
			restarted = append(restarted, old.Unit(unitOf(action).inGraph()))
		}
	}
	follows := followersOf(restarted)
	known := depths{}
	for i := range up.journal.Units {
		unit := &up.journal.Units[i]
		unit.FollowsRestart = follows[unit.id().inGraph()]
		unit.Depth = known.of(old.Unit(unit.id().inGraph()))
	}
}

// followersOf returns the units that wait for one of some units or depend on it, directly or through others.
func followersOf(units []*unitgraph.Unit) map[unitgraph.ID]bool {
	follows := map[unitgraph.ID]bool{}
	for queue := slices.Clone(units); len(queue) > 0; queue = queue[1:] {
		for _, later := range slices.Concat(queue[0].Before, queue[0].Dependents, queue[0].Clients) {
			if !follows[later.ID] {
				follows[later.ID] = true
				queue = append(queue, later)
			}
		}
	}
	return follows
}

// depths has the Depth of the units that have been asked for.
type depths map[*unitgraph.Unit]int

func (d depths) of(unit *unitgraph.Unit) int {
	if depth, known := d[unit]; known {
		return depth
	}
	// This ends a cycle.
	d[unit] = 0
	depth := 0
	for _, earlier := range unit.After {
		depth = max(depth, d.of(earlier)+1)
	}
	d[unit] = depth
	return depth
}
