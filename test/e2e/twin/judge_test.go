//go:build linux

package twin

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/plan"
)

// outcome is all that is known of one commit, after both machines have had it.
type outcome struct {
	// from and to are what the configs' parts know. If rolledBack is set, both machines have ended on from.
	from, to   model
	users      map[string]int
	rolledBack bool
	// mustReboot is set if only a reboot can bring the change into effect.
	mustReboot bool

	liveBefore, live snapshot
	twinBefore, twin snapshot
	// moves, plan and note are those of the live machine.
	moves map[unitID]moves
	plan  *plan.Plan
	note  plan.Status
}

// findings lists each way in which the live machine has fallen short.
type findings []string

func (f *findings) add(format string, args ...any) { *f = append(*f, fmt.Sprintf(format, args...)) }

// judge holds an outcome to the principle: whatever a change touches is as a reboot would have left it, and nothing
// else is disturbed.
func judge(o outcome) findings {
	var found findings
	o.compareUnits(&found)
	o.compareRecords(&found)
	o.comparePodman(&found)
	o.checkJobs(&found)
	for _, pool := range o.note.Pools {
		if pool.Drifted > 0 {
			found.add("the live machine has drifted: %v", pool.Attention)
		}
	}
	rebooted := o.live.boot != o.liveBefore.boot
	switch {
	case rebooted && !o.mustReboot:
		found.add("the live machine has rebooted")
	case !rebooted && o.mustReboot:
		found.add("the live machine has not rebooted")
	case !rebooted:
		o.checkDisturbance(&found)
	}
	return found
}

// known returns what either config knows of a unit, or nil.
func (o outcome) known(id unitID) *unitModel {
	if o.to[id] != nil {
		return o.to[id]
	}
	return o.from[id]
}

func (o outcome) roleOf(id unitID) role {
	if o.known(id) == nil {
		return ordinary
	}
	return o.known(id).role
}

func (o outcome) compareUnits(found *findings) {
	for _, id := range keysOf(o.live.active, o.twin.active) {
		live, isLive := o.live.active[id]
		twin, isOnTwin := o.twin.active[id]
		switch {
		case o.roleOf(id) == runOnce:
			// With RemainAfterExit it is active until the next boot, which the twin has had since.
		case !isLive:
			found.add("%s is active after a reboot, but not on the live machine", id)
		case !isOnTwin:
			found.add("%s is active on the live machine, but not after a reboot", id)
		case live.waitsFor != twin.waitsFor:
			found.add("%s waits for %s, but after a reboot for %s", id, live.waitsFor, twin.waitsFor)
		}
	}
}

// compareRecords takes each unit that the twin's boot has run, and compares that run with the last one on the live
// machine.
func (o outcome) compareRecords(found *findings) {
	for _, id := range slices.Sorted(maps.Keys(o.twin.records)) {
		if runs(o.twinBefore, o.twin, id) == 0 {
			continue
		}
		live, twin := lastRecord(o.live, id), lastRecord(o.twin, id)
		if len(live) == 0 {
			found.add("%s has run after a reboot, but never on the live machine", id)
		} else if !slices.Equal(live, twin) {
			found.add("%s sees %q, but after a reboot %q", id, without(live, twin), without(twin, live))
		}
	}
	// If the recorder were to fail on both machines, they would be equal too.
	final := o.to
	if o.rolledBack {
		final = o.from
	}
	for _, id := range slices.Sorted(maps.Keys(final)) {
		_, isActive := o.twin.active[id]
		hasRun := runs(o.twinBefore, o.twin, id) > 0
		if final[id].mustShowAtBoot() && !hasRun && !isActive {
			found.add("the test is at fault: a boot should start %s, but the twin's has not", id)
		}
	}
}

func runs(before, after snapshot, id unitID) int {
	return len(after.records[id]) - len(before.records[id])
}

func lastRecord(s snapshot, id unitID) []string {
	if len(s.records[id]) == 0 {
		return nil
	}
	return strings.Split(s.records[id][len(s.records[id])-1], "\n")
}

// without returns the lines that are not among the others.
func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

func (o outcome) comparePodman(found *findings) {
	for _, missing := range without(slices.Concat(o.twin.running, o.twin.stored), slices.Concat(o.live.running, o.live.stored)) {
		found.add("after a reboot there is %s, but not on the live machine", missing)
	}
	extras := without(o.live.running, o.twin.running)
	// The twin has not had a change that was rolled back, so it lacks the volumes and networks that this has made.
	if !o.rolledBack {
		extras = append(extras, without(o.live.stored, o.twin.stored)...)
	}
	for _, extra := range extras {
		found.add("on the live machine there is %s, but not after a reboot", extra)
	}
	for _, lost := range without(o.liveBefore.created, o.live.created) {
		found.add("%s was removed", lost)
	}
}

// checkJobs holds even if the live machine has rebooted, and for the twin too.
func (o outcome) checkJobs(found *findings) {
	for _, id := range keysOf(o.from, o.to) {
		allowed := 0
		switch o.roleOf(id) {
		case ordinary:
			continue
		case runOnce:
			if o.from[id] == nil {
				allowed = 1
			}
		case triggered:
		}
		if runs(o.liveBefore, o.live, id) > allowed {
			found.add("the job %s has run, and should not have", id)
		}
		if runs(o.twinBefore, o.twin, id) > allowed {
			found.add("the job %s has run on the twin, and should not have", id)
		}
	}
}

// checkDisturbance looks at each unit that has stopped or started on the live machine.
func (o outcome) checkDisturbance(found *findings) {
	allowed := touched(o.from, o.to)
	if o.rolledBack {
		for id, starts := range touched(o.to, o.from) {
			allowed[id] += starts
		}
	}
	moved := maps.Clone(o.moves)
	for id, before := range o.liveBefore.active {
		// A unit can also end by itself, or be killed, with no job in the journal.
		if o.live.active[id].process != before.process && moved[id] == (moves{}) {
			moved[id] = moves{stops: 1}
		}
	}
	planned := o.plannedUnits()
	for _, id := range slices.Sorted(maps.Keys(moved)) {
		answersForIt := o.answersFor(id, moved)
		switch {
		case allowed[answersForIt] == 0:
			found.add("%s was stopped or started, though the change does not touch it", id)
		case moved[id].starts > allowed[answersForIt]:
			found.add("%s was started %d times, where %d would do", id, moved[id].starts, allowed[answersForIt])
		}
		if !planned[answersForIt] {
			found.add("%s was stopped or started, and the plan does not name it", id)
		}
	}
}

// answersFor returns the unit itself, unless it is one of the OS's own that come and go with a user's systemd.
func (o outcome) answersFor(id unitID, moved map[unitID]moves) unitID {
	user, name := id.split()
	if user == "" {
		return unitID(strings.Replace(name, "user-runtime-dir@", "user@", 1))
	}
	manager := managerOf(o.users[user])
	if o.known(id) == nil && moved[manager] != (moves{}) {
		return manager
	}
	return id
}

// plannedUnits returns the units that the plan stops, starts or restarts, and the jobs that it says those will run.
func (o outcome) plannedUnits() map[unitID]bool {
	names := map[string]string{}
	for name, uid := range o.users {
		names[name] = name
		names[strconv.Itoa(uid)] = name
	}
	planned := map[unitID]bool{}
	for _, step := range stepsOf(o.plan) {
		if step.Level() != disruption.LevelRestart {
			continue
		}
		user := names[step.User]
		planned[unitOf(user, step.Unit)] = true
		// That is how a plan names the whole of a user's systemd.
		if user != "" && step.Unit == "default.target" {
			planned[managerOf(o.users[user])] = true
		}
		_, jobs, _ := strings.Cut(step.Why, "its start runs ")
		for job := range strings.SplitSeq(jobs, ", ") {
			planned[unitOf(user, job)] = true
		}
	}
	return planned
}
