package infer

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitgraph"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

// staleness says how a running unit differs from one that a boot would start.
type staleness int

const (
	current staleness = iota
	edited
	inputChanged
	conditionChanged
)

// touch is one way in which a change reaches a unit.
type touch struct {
	id        unitgraph.ID
	staleness staleness
	// drifted is set if the node need not have had the unit as the old config says.
	drifted bool
}

// verdict is what one unit needs, leaving aside the units around it.
type verdict struct {
	// action is None, Reboot, or one on the unit.
	action disruption.ActionType
	// what, if set, is a better reason than the touch, as in "web.service is removed". remark goes on from either.
	what, remark string
	notInEffect  string
	// leaves is set if no boot starts the unit any more.
	leaves bool
}

func nothing(remark string) verdict { return verdict{action: disruption.None, remark: remark} }

// decide compares two versions of a unit.
func decide(old, next *unitgraph.Unit, t touch) verdict {
	switch {
	case t.staleness == edited && (old.Opaque || next.Opaque):
		return verdict{action: disruption.Reboot, remark: ", and the config does not show all of its text"}
	case next.IsTemplate():
		return decideTemplate(old, next, t)
	case next.Is(".slice") && !next.Masked:
		// systemd makes a slice when it is needed, with or without a file, and its stop would end its services.
		return nothing(", which a reload of systemd applies")
	case mustStop(old, next, t):
		return decideStop(old, next)
	case mustStart(old, next, t):
		return decideStart(old, next, t)
	case isLeftToOS(old, next, t):
		return verdict{action: disruption.Reboot, what: "nothing shows whether a boot starts " + string(next.Name)}
	case !exists(old, next):
		return nothing(", but is not there to run")
	case t.staleness == current:
		return nothing(", in nothing that needs a restart")
	}
	return decideStale(old, next, t)
}

func mustStop(old, next *unitgraph.Unit, t touch) bool {
	if t.drifted && isSwitchedOff(next) || existed(old, next) && !exists(old, next) {
		return true
	}
	return bootAfter(old, next) == unitgraph.NotStarted && bootBefore(old, next) != unitgraph.NotStarted
}

func mustStart(old, next *unitgraph.Unit, t touch) bool {
	return bootAfter(old, next) == unitgraph.Started && (t.drifted || bootBefore(old, next) != unitgraph.Started)
}

func isSwitchedOff(unit *unitgraph.Unit) bool {
	return unit.Masked || unit.Enabled != nil && !*unit.Enabled && unit.Boot == unitgraph.NotStarted
}

// isLeftToOS reports whether it newly depends on the OS if a boot starts the unit.
func isLeftToOS(old, next *unitgraph.Unit, t touch) bool {
	if bootAfter(old, next) != unitgraph.MaybeStarted || bootBefore(old, next) == unitgraph.MaybeStarted {
		return false
	}
	// A unit of the OS that has merely lost a unit that wanted it can go on running.
	return next.Own || old.Masked || old.Enabled != nil || t.staleness == current
}

// decideTemplate covers the instances that the model does not have. Those that it has are touched by themselves.
func decideTemplate(old, next *unitgraph.Unit, t touch) verdict {
	if t.staleness == current && old.Masked == next.Masked {
		return nothing(", in nothing that needs a restart")
	}
	unit := next
	if !next.Own {
		unit = old
	}
	if !unit.Own || unitgraph.ComesWithOS(unit.Name) || unit.HasUnnamedInstances() && !unit.RunsAtEachStart() {
		return verdict{action: disruption.Reboot, remark: ", and nothing shows which instances of it run"}
	}
	return nothing(", which counts for the instances that start from now on")
}

func decideStop(old, next *unitgraph.Unit) verdict {
	name := string(next.Name)
	v := verdict{action: disruption.Stop, what: "a boot would no longer start " + name, leaves: true}
	switch {
	case next.Masked:
		v.what = name + " is masked"
	case !exists(old, next):
		v.what = name + " is removed"
	case isSwitchedOff(next):
		v.what = name + " is disabled"
	case next.Lacks != nil:
		v.what = fmt.Sprintf("%s requires %s, which no longer starts", name, next.Lacks.Name)
	}
	if old.Quadlet == "Volume" || old.Quadlet == "Network" && !old.Bool("Network", "NetworkDeleteOnStop", false) {
		v.remark = fmt.Sprintf("; podman keeps the %s", strings.ToLower(old.Quadlet))
	}
	if old.Boot != unitgraph.NotStarted || !old.Own {
		v = v.unless(cmp.Or(whyNotStopped(old), whyNotUndone(old, nil)))
	}
	if v.action == disruption.Stop && exists(old, next) && old.RunsAtEachStart() {
		v.action = disruption.None
	}
	return v
}

func decideStart(old, next *unitgraph.Unit, t touch) verdict {
	name := string(next.Name)
	existed := existed(old, next)
	switch {
	case next.Once().FirstBoot:
		return runsOnce(next)
	case t.drifted && t.staleness != current:
		return decideStale(old, next, t)
	}
	v := verdict{action: disruption.Start, what: "a boot would now start " + name}
	if !existed && !old.Masked {
		v.what = name + " is new, and a boot would start it"
	}
	if next.User != "" {
		v.what = strings.Replace(v.what, "a boot", "its user's systemd", 1)
	}
	// It may be running already, on what it had before.
	if existed && t.staleness != current && !next.Is(".target") {
		v.action = disruption.Restart
		return v.unless(whyNotStopped(old)).unless(whyNotStarted(next))
	}
	return v.unless(whyNotStarted(next))
}

// decideStale is for a unit that is there before and after, but would run differently after a boot.
func decideStale(old, next *unitgraph.Unit, t touch) verdict {
	switch {
	case !existed(old, next):
		return verdict{action: disruption.None, what: string(next.Name) + " is new", remark: ", but no boot starts it"}
	case next.Is(".target"):
		return nothing(", which a reload of systemd applies")
	case t.staleness != conditionChanged && isSpent(old, next):
		return runsOnce(next)
	case isSwitchedOff(next) && !canBeStarted(next):
		return nothing(", but is disabled, so it takes the change when somebody next starts it")
	case next.Boot != unitgraph.Started && next.IsJob():
		return nothing(", and is a job that takes the change at its next run")
	}
	return decideRestart(old, next)
}

func decideRestart(old, next *unitgraph.Unit) verdict {
	v := verdict{action: disruption.TryRestart}
	if next.Boot == unitgraph.Started {
		v.action = disruption.Restart
	}
	if next.Quadlet == "Volume" && old.ResourceName() != next.ResourceName() {
		v.remark = ", and names another volume; the data stays in the old one"
	}
	return v.unless(whyNotRestarted(old, next))
}

// unless turns the verdict into a reboot if there is a reason against it.
func (v verdict) unless(reason string) verdict {
	if reason != "" && v.action != disruption.Reboot {
		v.action = disruption.Reboot
		v.remark = ", but " + reason
	}
	return v
}

func runsOnce(unit *unitgraph.Unit) verdict {
	v := nothing(", and runs only once, so only new machines get this")
	wayOut := "change what its condition tests, such as the name of its stamp"
	if unit.Once().DisablesItself {
		wayOut = "give it a new name, and any stamp of its too"
	}
	v.notInEffect = fmt.Sprintf("%s runs only once, so only new machines get this change; "+
		"to have it run on the others, %s", unit.Name, wayOut)
	return v
}
