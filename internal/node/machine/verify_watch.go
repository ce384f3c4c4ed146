package machine

import (
	"path"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/policy/disruption"
)

// bootRestarts is how often a unit may crash while it waits for the rest of a boot.
const bootRestarts = 10

const (
	faultCrashing = "keeps crashing"
	faultGone     = "is not known to systemd"
	faultInvalid  = "has a setting that keeps systemd from loading it"
)

func (s UnitState) running() bool {
	return s.ActiveState == "active" || s.ActiveState == "reloading" || s.ActiveState == "refreshing"
}

// idle reports whether a unit is stopped, and nothing is about to start it.
func (s UnitState) idle() bool { return s.ActiveState == "inactive" && !s.HasJob }

// watch follows the health of one unit.
type watch struct {
	unitID
	// mustRun is set if stopping cleanly is a failure too.
	mustRun bool
	// mustLoad is set if it is a failure that systemd does not have the unit. quadlet is what it would come from.
	mustLoad bool
	quadlet  string
	// mustBeValid is set if it is a failure that systemd has the unit, but refuses its settings.
	mustBeValid bool
	// ifWanted is set if it must come up in case that a boot starts it, and wanted once systemd has said so.
	ifWanted, wanted bool
	// mayFinish is set if it is known to end by itself.
	mayFinish bool
	// mayBeScript is set if nothing shows that it should stay up: it did not run before the change, and is no quadlet.
	mayBeScript bool
	// mayBeSkipped is set if it has a condition. systemd forgets that it has skipped a unit that nothing refers to.
	mayBeSkipped bool
	// lenient is set if it may end by itself as it may after a boot, although it must run.
	lenient bool
	// passive is set if no action is for it. It then only has to load, unless a restart of another unit has started it:
	// followsRestarts is set if there is one, and invocation is what it had before.
	passive, followsRestarts bool
	invocation               string
	// idleSince is when it was first seen stopped although a boot starts it.
	idleSince time.Time
	// restarts is the count last seen, at changed; -1 before the first look.
	restarts int
	changed  time.Time
}

// observe says whether a unit is up, or why it never will be. One that is
// neither may still come up.
func (w *watch) observe(state UnitState, booting bool, steady time.Duration, now time.Time) (up bool, fault string) {
	crashed := w.restarts >= 0 && state.Restarts > w.restarts
	if state.Restarts != w.restarts {
		w.restarts, w.changed = state.Restarts, now
	}
	switch {
	case w.mustBeValid && state.Invalid:
		return false, faultInvalid
	case w.mustLoad && !state.Exists:
		return false, faultGone
	case w.passive && (!w.followsRestarts || state.Invocation == w.invocation):
		return true, ""
	default:
		return w.judge(state, crashed, booting, steady, now)
	}
}

// judge is observe for a unit whose state counts.
func (w *watch) judge(state UnitState, crashed, booting bool, steady time.Duration, now time.Time) (bool, string) {
	if !state.idle() {
		w.idleSince = time.Time{}
	}
	switch {
	case state.ActiveState == "failed":
		return false, "has failed"
	case crashed && (!booting || state.Restarts > bootRestarts):
		return false, faultCrashing
	case state.running():
		return !booting || state.Restarts == 0 || now.Sub(w.changed) >= steady, ""
	case !state.idle():
		return false, ""
	case w.wanted && !state.Skipped && !state.Masked:
		return w.judgeWanted(state, steady, now)
	default:
		return w.judgeInactive(state, booting)
	}
}

// judgeWanted is observe for a unit that a boot starts, but that is stopped and has no job. Its job was queued when the
// boot began, so only another unit could still start it, and for that it gets a short time.
func (w *watch) judgeWanted(state UnitState, grace time.Duration, now time.Time) (up bool, fault string) {
	if w.idleSince.IsZero() {
		w.idleSince = now
	}
	mayEnd := state.Oneshot || state.Triggered || w.mayFinish || w.mayBeScript && !state.KeptUp
	switch {
	case state.Started && mayEnd:
		return true, ""
	case now.Sub(w.idleSince) < grace:
		return false, ""
	case state.Started:
		return false, "has stopped, and is no Type=oneshot"
	default:
		return false, "was not started at boot, as when a unit that it requires fails"
	}
}

// judgeInactive is observe for a unit that has stopped cleanly or was never started.
func (w *watch) judgeInactive(state UnitState, booting bool) (up bool, fault string) {
	switch {
	case state.Oneshot || state.Skipped || state.Triggered || !w.mustRun:
		return true, ""
	case w.mayBeSkipped && !state.Started, w.lenient && !state.KeptUp:
		return true, ""
	case booting:
		return false, ""
	default:
		return false, "has stopped"
	}
}

// watches lists the units whose health counts after tasks.
func (j *journal) watches(tasks []task, back bool) []*watch {
	rebooted := slices.Contains(tasks, task{Action: disruption.Action{Type: disruption.Reboot}})
	startedAny := slices.ContainsFunc(tasks, task.starts)
	reloadedUnits := map[string]bool{}
	// decisive has, for each unit, the task that says what becomes of it.
	decisive := map[unitID]task{}
	for _, t := range tasks {
		id := unitOf(t.Action)
		earlier := decisive[id]
		switch {
		case t.Type == disruption.DaemonReload:
			reloadedUnits[t.User] = true
		case t.needless, earlier.Type != "" && (t.Type == disruption.Reload || t.Type == disruption.TryRestart):
		default:
			decisive[id] = t
		}
	}
	keepsTargets := back || !j.mayDropTarget()
	var watches []*watch
	for _, unit := range j.Units {
		w := unit.watch(back)
		switch {
		case unit.isGone(back):
			continue
		case rebooted:
			w.followBoot(unit, back, keepsTargets)
		case w.follow(decisive[unit.id()], unit, back):
		case reloadedUnits[unit.User] && !back:
			w.passive = true
			w.followsRestarts = startedAny
		default:
			continue
		}
		watches = append(watches, w)
	}
	return watches
}

// followBoot sets what a reboot asks of a unit's health.
func (w *watch) followBoot(unit touchedUnit, back, keepsTargets bool) {
	w.mustRun = unit.Ran && unit.Enabled && keepsTargets
	w.ifWanted = !back || unit.Ran
}

// mayDropTarget reports whether the change may keep a boot from starting a target that ran. A service can be enabled
// in that target, so then only systemd can say whether it should come up.
func (j *journal) mayDropTarget() bool {
	return slices.ContainsFunc(j.Units, func(u touchedUnit) bool {
		return path.Ext(u.Name) == ".target" && u.Ran && !u.Enabled
	})
}

// follow sets what a task asks of its unit's health, and reports whether that is anything.
func (w *watch) follow(t task, unit touchedUnit, back bool) bool {
	switch {
	case t.ifDisturbed, t.Type == disruption.TryRestart && !back:
		w.passive = true
		w.followsRestarts = true
		w.mustRun = unit.wasUp()
	case t.starts(), t.Type == disruption.Reload && unit.Ran:
		w.mustRun = !back || unit.wasUp()
		w.lenient = w.mayFinish && unit.Quadlet == "" || t.Type == disruption.Start && w.mayBeScript
	default:
		return false
	}
	return true
}

// watch returns a watch that asks only that the unit loads and does not fail.
func (u touchedUnit) watch(back bool) *watch {
	return &watch{
		unitID:       u.id(),
		mustLoad:     u.MustLoad && !back,
		mustBeValid:  (u.MustLoad || !u.WasInvalid) && !back,
		quadlet:      u.Quadlet,
		mayFinish:    u.Finished,
		mayBeScript:  !u.Ran && u.Quadlet == "",
		mayBeSkipped: u.Conditional,
		invocation:   u.Invocation,
		restarts:     -1,
	}
}
