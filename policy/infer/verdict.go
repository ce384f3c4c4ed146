package infer

import (
	"cmp"
	"fmt"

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

// versions returns a unit in the old and the new config.
func (a *Analysis) versions(id unitgraph.ID) (old, next *unitgraph.Unit) {
	return a.old.Unit(id), a.next.Unit(id)
}

// exists reports whether a machine has one version of a unit. If only the other config defines it, then this one
// merely names it.
func exists(unit, other *unitgraph.Unit) bool {
	return !unit.Masked && (unit.Own || !other.Own || unitgraph.ComesWithOS(unit.Name))
}

func bootOf(unit, other *unitgraph.Unit) unitgraph.Boot {
	if !exists(unit, other) {
		return unitgraph.NotStarted
	}
	return unit.Boot
}

// decide compares two versions of a unit.
func decide(old, next *unitgraph.Unit, t touch) verdict {
	switch {
	case t.staleness == edited && (old.Opaque || next.Opaque):
		return verdict{action: disruption.Reboot, remark: ", and the config does not show all of its text"}
	case next.IsTemplate():
		return decideTemplate(old, next, t)
	case mustStop(old, next, t):
		return decideStop(old, next)
	case mustStart(old, next, t):
		return decideStart(old, next, t)
	case isLeftToOS(old, next, t):
		return verdict{action: disruption.Reboot, what: "nothing shows whether a boot starts " + string(next.Name)}
	case !exists(next, old):
		return nothing(", but is not there to run")
	case t.staleness == current:
		return nothing(", in nothing that needs a restart")
	}
	return decideStale(old, next, t)
}

func mustStop(old, next *unitgraph.Unit, t touch) bool {
	if t.drifted && isSwitchedOff(next) || exists(old, next) && !exists(next, old) {
		return true
	}
	return bootOf(next, old) == unitgraph.NotStarted && bootOf(old, next) != unitgraph.NotStarted
}

func mustStart(old, next *unitgraph.Unit, t touch) bool {
	return bootOf(next, old) == unitgraph.Started && (t.drifted || bootOf(old, next) != unitgraph.Started)
}

func isSwitchedOff(unit *unitgraph.Unit) bool {
	return unit.Masked || unit.Enabled != nil && !*unit.Enabled && unit.Boot == unitgraph.NotStarted
}

// isLeftToOS reports whether it newly depends on the OS if a boot starts the unit.
func isLeftToOS(old, next *unitgraph.Unit, t touch) bool {
	if bootOf(next, old) != unitgraph.MaybeStarted || bootOf(old, next) == unitgraph.MaybeStarted {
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
	case !exists(next, old):
		v.what = name + " is removed"
	case isSwitchedOff(next):
		v.what = name + " is disabled"
	}
	if old.Quadlet == "Volume" || old.Quadlet == "Network" && !old.Bool("Network", "NetworkDeleteOnStop", false) {
		v.remark = fmt.Sprintf("; podman keeps the %s", resourceKind(old))
	}
	if old.Boot != unitgraph.NotStarted || !old.Own {
		v = v.unless(cmp.Or(whyNotStopped(old), whyNotUndone(old)))
	}
	if v.action == disruption.Stop && exists(next, old) && old.RunsAtEachStart() {
		v.action = disruption.None
	}
	return v
}

func decideStart(old, next *unitgraph.Unit, t touch) verdict {
	name := string(next.Name)
	existed := exists(old, next)
	switch {
	case next.Once().FirstBoot:
		return runsOnce(next)
	case next.Is(".slice"):
		return nothing(", and systemd starts a slice when it is needed")
	case t.drifted && t.staleness != current:
		return decideStale(old, next, t)
	}
	v := verdict{action: disruption.Start, what: "a boot would now start " + name}
	if !existed && !old.Masked {
		v.what = name + " is new, and a boot would start it"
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
	case !exists(old, next):
		return verdict{action: disruption.None, what: string(next.Name) + " is new", remark: ", but no boot starts it"}
	case next.Is(".slice", ".target"):
		return nothing(", which a reload of systemd applies")
	case t.staleness == edited && isKeptByPodman(old, next, t):
		return keptByPodman(next)
	case t.staleness != conditionChanged && isSpent(old, next):
		return runsOnce(next)
	case isSwitchedOff(next) && !canBeStarted(next):
		return nothing(", but is disabled, so it takes the change when somebody next starts it")
	case next.Boot != unitgraph.Started && isJob(next):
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

// isJob reports whether a service, if no boot starts it, runs when a timer, a path or a person asks for it, and ends.
func isJob(unit *unitgraph.Unit) bool {
	switch {
	case !unit.Is(".service"), unit.IsTriggeredBy(".socket"):
		return false
	case unit.IsTriggeredBy(".timer", ".path"):
		return true
	case unit.IsEnabledByCommand():
		return false
	case unit.IsOneshot():
		return unit.Boot == unitgraph.NotStarted && (!unit.Remains() || len(unit.PulledBy) == 0)
	}
	// Whoever writes a service that is to keep running gives it a way to start, or to start again.
	isDaemon := unit.HasSection("Install") || unit.Value("Service", "Restart") != "" || unit.Quadlet != "" ||
		unit.Value("Service", "Type") != "" || len(unit.PulledBy) > 0 || unit.IsStartedByCommand()
	return unit.Own && unit.Boot == unitgraph.NotStarted && !isDaemon
}

// canBeStarted reports whether something in the config can start a unit that no boot starts.
func canBeStarted(unit *unitgraph.Unit) bool {
	return !unit.Own || len(unit.PulledBy)+len(unit.TriggeredBy) > 0 || unit.IsStartedByCommand()
}

// isSpent reports whether a unit has had its one run, so that a boot would skip it.
func isSpent(old, next *unitgraph.Unit) bool {
	was := old.Once()
	is := next.Once()
	switch {
	case is.FirstBoot, was.DisablesItself && is.DisablesItself:
		return true
	case is.IsVolatile():
		return false
	}
	return is.Stamp != "" && is.Stamp == was.Stamp || is.Flag != "" && is.Flag == was.Flag
}

func runsOnce(unit *unitgraph.Unit) verdict {
	v := nothing(", and runs only once, so only new machines get this")
	v.notInEffect = fmt.Sprintf("%s runs only once, so only new machines get this change; "+
		"to have it run on the others, give it a stamp file of a new name", unit.Name)
	return v
}

// isKeptByPodman reports whether a change is to the options of a volume or network that exists.
// The generator creates those with --ignore, so neither a restart nor a boot applies them.
func isKeptByPodman(old, next *unitgraph.Unit, t touch) bool {
	if next.Quadlet != old.Quadlet || next.Quadlet != "Volume" && next.Quadlet != "Network" {
		return false
	}
	if old.ResourceName() != next.ResourceName() || next.Bool("Network", "NetworkDeleteOnStop", false) {
		return false
	}
	return t.drifted || !old.SameSection(next, next.Quadlet)
}

func keptByPodman(unit *unitgraph.Unit) verdict {
	kind := resourceKind(unit)
	wayOut := "give it a new VolumeName= and move the data"
	if unit.Quadlet == "Network" {
		wayOut = "give it a new NetworkName=, or set NetworkDeleteOnStop=true"
	}
	v := nothing(", but podman keeps the existing " + kind + ", so only new machines get this")
	v.notInEffect = fmt.Sprintf("podman keeps the existing %s of %s, even across a reboot, "+
		"so this change is not in effect on running nodes; %s", kind, unit.Name, wayOut)
	return v
}

func resourceKind(unit *unitgraph.Unit) string {
	if unit.Quadlet == "Network" {
		return "network"
	}
	return "volume"
}
