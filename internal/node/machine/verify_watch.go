package machine

import (
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/policy/disruption"
)

// bootRestarts is how often a unit may crash while it waits for the rest of a boot.
const bootRestarts = 10

const faultCrashing = "keeps crashing"

func (s UnitState) running() bool {
	return s.ActiveState == "active" || s.ActiveState == "reloading" || s.ActiveState == "refreshing"
}

// watch follows the health of one unit.
type watch struct {
	name string
	// mustRun is set if stopping cleanly is a failure too.
	mustRun bool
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
	case state.ActiveState == "failed":
		return false, "has failed"
	case crashed && (!booting || state.Restarts > bootRestarts):
		return false, faultCrashing
	case state.running():
		return !booting || state.Restarts == 0 || now.Sub(w.changed) >= steady, ""
	case state.ActiveState != "inactive" || state.HasJob:
		return false, ""
	default:
		return w.judgeInactive(state, booting)
	}
}

// judgeInactive is observe for a unit that has stopped cleanly or was never started.
func (w *watch) judgeInactive(state UnitState, booting bool) (up bool, fault string) {
	switch {
	case state.Oneshot || state.Skipped || state.Triggered || !w.mustRun:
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
	var watches []*watch
	for _, unit := range j.Units {
		does := func(action disruption.ActionType) bool {
			return slices.ContainsFunc(tasks, func(t task) bool { return t.Type == action && t.Unit == unit.Name })
		}
		restarted := does(disruption.Restart)
		reloaded := does(disruption.Reload) && unit.Ran
		switch {
		case unit.isGone(back):
		case rebooted:
			watches = append(watches, &watch{name: unit.Name, mustRun: unit.Ran && unit.Enabled, restarts: -1})
		case restarted || reloaded:
			watches = append(watches, &watch{name: unit.Name, mustRun: !back || unit.Ran, restarts: -1})
		}
	}
	return watches
}
