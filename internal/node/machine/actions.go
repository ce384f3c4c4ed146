package machine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// actionRunner runs a change's actions, such as restarts and reboots. A new kind of action is carried out in
// runTask.
type actionRunner struct{ *change }

// act sets the kernel arguments and runs the tasks of the new config, from the first that has not finished.
func (ar actionRunner) act(ctx context.Context) error {
	// A new deployment, a pull and a unit's job each end by their own timeout, which can be longer than the guard's.
	defer ar.guardControl.postponeMeanwhile(ctx)()
	if err := ar.imagePuller.pullLate(ctx); err != nil {
		return ar.fail(ctx, err)
	}
	// A boot loses staged arguments, so they are set again until the reboot is asked for.
	_, tasks := ar.journal.splitTasks()
	if len(ar.journal.Kernel.Touched) > 0 && !ar.askedToReboot(tasks) {
		ar.work.SetArguments = true
		if err := ar.save(); err != nil {
			return err
		}
		if err := ar.kernelEditor.set(ctx, ar.journal.Kernel.After); err != nil {
			return ar.fail(ctx, err)
		}
	}
	if ar.work.beforeFirstTask() {
		err := ar.accountEditor.notifyKeysChanged(ctx)
		if err == nil && ar.bootedOnNew() {
			err = ar.stopAgain(ctx)
		}
		if err != nil {
			return ar.fail(ctx, err)
		}
	}
	for ar.work.Done < len(tasks) {
		err := ar.imagePuller.pullBefore(ctx, tasks[ar.work.Done])
		if err == nil {
			err = ar.runTask(ctx, tasks[ar.work.Done])
		}
		if err != nil {
			return ar.fail(ctx, err)
		}
		ar.work.finishTask()
	}
	return ar.enter(phaseVerify)
}

// runTask carries out one action, for the new config or in a rollback. It can be called again after a crash. Each
// case must call begin before it has an effect.
func (ar actionRunner) runTask(ctx context.Context, t task) error {
	var err error
	switch t.Type {
	case disruption.Reboot:
		err = ar.reboot(ctx, t)
	case disruption.Restart, disruption.TryRestart, disruption.Reload, disruption.Start, disruption.Stop:
		err = ar.actOnUnit(ctx, t)
	case disruption.DaemonReload:
		err = ar.daemonReload(ctx, t)
	case disruption.Drain:
		if err = ar.begin(ctx, t); err == nil {
			err = ar.system.Drain(ctx)
		}
	case disruption.ApplySysctls, disruption.CreateTmpfiles, disruption.UpdateCATrust, disruption.TriggerUdev,
		disruption.SetHostname, disruption.ResetPlatformChrony:
		err = ar.applyOSFile(ctx, t)
	default:
		err = errors.New("this version of Simmer does not know the action")
	}
	if err == nil || interrupts(ctx, err) {
		return err
	}
	return fmt.Errorf("%s failed: %w", t.Action, err)
}

// begin records that a task is about to run, and announces it.
func (ar actionRunner) begin(ctx context.Context, t task) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	ar.work.Task.Count++
	if !t.Type.OnUnit() {
		ar.work.Jobs.Last = 0
	}
	if ar.work.Task.Count == 1 && (ar.work.Phase == phaseAccounts || ar.work.Phase == phaseAct) {
		ar.work.Begun++
	}
	if ar.work.Phase == phaseAct {
		ar.work.Acted = true
		if t.Type == disruption.Reboot {
			ar.work.Step = node.Rebooting
		}
	}
	if err := ar.save(); err != nil || t.implied {
		return err
	}
	ar.log.Debug("running an action", "action", t.String())
	filled := disruption.Action{Type: t.Type, Unit: ar.fill(t.Unit), User: ar.fill(t.User), Path: ar.fill(t.Path)}
	return ar.system.Announce(ctx, filled)
}

func (ar actionRunner) daemonReload(ctx context.Context, t task) error {
	if err := ar.begin(ctx, t); err != nil {
		return err
	}
	manager, err := ar.manager(ctx, t.User)
	if err != nil || manager == nil {
		return err
	}
	return manager.DaemonReload(ctx)
}

// stopBeforeWrite stops units while the files that they need to stop are still there.
func (ar actionRunner) stopBeforeWrite(ctx context.Context) error {
	stops, _ := ar.journal.splitTasks()
	for ar.work.Done < len(stops) {
		if err := ar.runTask(ctx, stops[ar.work.Done]); err != nil {
			return err
		}
		ar.work.finishTask()
	}
	if len(stops) > 0 {
		if err := ar.save(); err != nil {
			return err
		}
	}
	return ar.stopAll(ctx, func(unit touchedUnit) bool { return ar.journal.stopsUnasked(unit) && !unit.id().isSimmers() })
}

// stopAgain stops what a boot has started again before the new files were in place.
func (ar actionRunner) stopAgain(ctx context.Context) error {
	stops, _ := ar.journal.splitTasks()
	return ar.stopAll(ctx, func(unit touchedUnit) bool {
		isListed := slices.Contains(stops, task{Action: unit.id().action(disruption.Stop)})
		return (isListed || ar.journal.stopsUnasked(unit)) && !unit.id().isSimmers()
	})
}

// stopSimmer stops those of Simmer's own units that the change leaves stopped. It can end this process.
func (ar actionRunner) stopSimmer(ctx context.Context) error {
	return ar.stopAll(ctx, func(unit touchedUnit) bool {
		id := unit.id()
		if !id.isSimmers() {
			return false
		}
		startsAgain := ar.journal.lists(disruption.Start, id) || ar.journal.lists(disruption.Restart, id)
		return unit.Removed || ar.journal.lists(disruption.Stop, id) && !startsAgain
	})
}

func (ar actionRunner) stopAll(ctx context.Context, pick func(touchedUnit) bool) error {
	for _, unit := range ar.journal.Units {
		if !pick(unit) {
			continue
		}
		if err := ar.stopQuietly(ctx, unit.id()); err != nil {
			return fmt.Errorf("stopping the unit %s: %w", unit.id(), err)
		}
	}
	return nil
}
