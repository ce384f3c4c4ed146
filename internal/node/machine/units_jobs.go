package machine

import (
	"context"

	"github.com/simmer-gitops/simmer/internal/load/unitgraph"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

// noteIfJob records whether a rollback would do work out of turn by starting a unit.
func (up unitPlanner) noteIfJob(ctx context.Context, manager Units, state UnitState, unit *touchedUnit) error {
	if !unit.Existed || !up.endsByItself(*unit, state) {
		return nil
	}
	id := unit.id().inGraph()
	if once := up.oldGraph().Unit(id).Once(); !once.FirstBoot && !once.DisablesItself {
		atBoot, err := manager.StartsAtBoot(ctx, up.fill(unit.Name))
		if err != nil || atBoot {
			return err
		}
	}
	unit.Job = true
	unit.JoinsBoot = up.nextGraph().Unit(id).Boot == unitgraph.Started
	return nil
}

// endsByItself reports whether a service does some work and is then done, on the old config.
func (up unitPlanner) endsByItself(unit touchedUnit, state UnitState) bool {
	switch {
	case state.Oneshot:
		return true
	case state.KeptUp:
		return false
	case state.Scheduled:
		return !up.oldGraph().Unit(unit.id().inGraph()).KeepsRunning()
	}
	// Any other may be a daemon that was started by hand, which must come back if the change itself takes it down.
	isLeftAlone := unit.Ran && !unit.Removed && !up.journal.names(unit.id())
	return isLeftAlone && up.oldGraph().Unit(unit.id().inGraph()).IsJob()
}

// staysEnded reports whether a task of a rollback must leave a job that has ended. Only the Restart of a rule, which
// is how a config takes effect there, runs it again.
func (u touchedUnit) staysEnded(t task, state UnitState) bool {
	hasEnded := state.idle() || state.ActiveState == "failed" && state.Invocation == u.Invocation
	return u.Job && hasEnded && (t.Type != disruption.Restart || t.ifDisturbed)
}

// bootStandsIn reports whether a start of a task's unit in this boot has done the task's work. That is so if a power
// cut has had the machine boot on the files that the task is for, and the unit is one that does some work and ends.
func (ar actionRunner) bootStandsIn(t task, state UnitState, boot string) bool {
	unit := ar.journal.unit(unitOf(t.Action))
	if !state.Oneshot && !state.idle() || ar.journal.lists(disruption.Stop, unit.id()) {
		return false
	}
	// If the files became whole only in this boot, it can have started a unit of the old config on the old ones.
	isNewToBoot := !ar.rollingBack() && (!unit.Existed || unit.Job && t.Type == disruption.Start)
	return boot != ar.work.WholeBoot || boot != ar.work.FirstBoot && isNewToBoot
}

// hasDisabledItself reports whether a task's unit has had its one run, in a boot or for an earlier process.
// systemd forgets that it has run such a unit, since nothing refers to it any more.
func (ar actionRunner) hasDisabledItself(ctx context.Context, manager Units, t task, state UnitState) (bool, error) {
	boot, err := ar.bootID(ctx)
	wasInterrupted := boot != ar.work.FirstBoot || ar.work.Task.Count > 0
	if err != nil || !wasInterrupted || !t.starts() || !state.idle() || ar.rollingBack() {
		return false, err
	}
	unit := ar.nextGraph().Unit(unitOf(t.Action).inGraph())
	if unit.Boot != unitgraph.Started || !unit.Once().DisablesItself {
		return false, nil
	}
	atBoot, err := manager.StartsAtBoot(ctx, ar.fill(t.Unit))
	return !atBoot, err
}
