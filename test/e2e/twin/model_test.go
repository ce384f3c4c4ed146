//go:build linux

package twin

import (
	"maps"
	"slices"
	"strings"
)

// unitID is a unit of the system, as in "web.service", or of a user's systemd, as in "core:web.service".
type unitID string

func unitOf(user, name string) unitID {
	if user == "" {
		return unitID(name)
	}
	return unitID(user + ":" + name)
}

func (id unitID) split() (user, name string) {
	user, name, isUsers := strings.Cut(string(id), ":")
	if !isUsers {
		return "", string(id)
	}
	return user, name
}

// role says when a unit may run.
type role int

const (
	// ordinary is a unit that a change may stop and start, if it touches the unit.
	ordinary role = iota
	// triggered is a job that a timer, a path or a person starts. No change may run it.
	triggered
	// runOnce is a job that may run only in the change that adds it.
	runOnce
)

// unitModel is what a part knows about one of its units.
type unitModel struct {
	role role
	// up is set if a boot starts the unit.
	up bool
	// inputs hold all that has an effect on it: its settings, and the files that it reads.
	inputs []string
	// follows are the units whose change touches this one too: those that it requires, is part of or is bound to, and
	// the jobs whose output it reads.
	follows []unitID
	// reruns are the jobs without RemainAfterExit that systemd runs again whenever this unit starts.
	reruns []unitID
	// containers are those of a pod, which podman stops along with the last of them.
	containers []unitID
	// isContainer is set for the service of a .container quadlet.
	isContainer bool
	// isBuild is set for that of a .build quadlet, which leaves no record and does not stay active.
	isBuild bool
}

// mustShowAtBoot reports whether the unit is active after each boot, or has left a record.
func (u *unitModel) mustShowAtBoot() bool { return u.up && u.role == ordinary && !u.isBuild }

// model is what the parts of a config know about its units.
type model map[unitID]*unitModel

// allowance holds how often a change may start each unit. It must leave all others alone.
type allowance map[unitID]int

// touched works out the allowance of a change.
func touched(from, to model) allowance {
	allowed := allowance{}
	for _, id := range keysOf(from, to) {
		before, after := from[id], to[id]
		if before == nil || after == nil || before.up != after.up || !slices.Equal(before.inputs, after.inputs) {
			allowed[id] = 1
		}
	}
	for count := 0; count != len(allowed); {
		count = len(allowed)
		allowed.addFollowers(from)
		allowed.addFollowers(to)
	}
	// A job that runs only for the sake of one unit does not touch its other followers, so this comes last.
	reruns := allowance{}
	for id := range allowed {
		if to[id] != nil {
			for _, job := range to[id].reruns {
				reruns[job]++
			}
		}
	}
	maps.Copy(allowed, reruns)
	return allowed
}

func (a allowance) addFollowers(units model) {
	isTouched := func(id unitID) bool { return a[id] > 0 }
	isLeftAlone := func(id unitID) bool { return a[id] == 0 }
	for id, unit := range units {
		emptiesPod := len(unit.containers) > 0 && !slices.ContainsFunc(unit.containers, isLeftAlone)
		if emptiesPod || slices.ContainsFunc(unit.follows, isTouched) {
			a[id] = 1
		}
	}
}

// keysOf returns the units that are in either map, sorted.
func keysOf[M ~map[unitID]V, V any](one, other M) []unitID {
	all := slices.AppendSeq(slices.Collect(maps.Keys(one)), maps.Keys(other))
	slices.Sort(all)
	return slices.Compact(all)
}
