package machine

import (
	"context"
	"errors"
	"fmt"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// hasRestarted reports whether a restart that an earlier process began has taken place.
func (a attempt) hasRestarted(unit string, state UnitState) bool {
	if a.Count == 0 {
		return false
	}
	if state.Invocation == "" {
		// A restart of Simmer ends this process, so with no ID to go by it must not be tried twice.
		return node.IsSimmerUnit(unit)
	}
	return state.Invocation != a.Invocation
}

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
	tasks := ar.journal.forwardTasks()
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
			// A boot before the files were gone has started them again.
			err = ar.stopRemoved(ctx, false)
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
	case disruption.Restart, disruption.Reload:
		err = ar.actOnUnit(ctx, t)
	case disruption.DaemonReload:
		if err = ar.begin(ctx, t); err == nil {
			err = ar.system.DaemonReload(ctx)
		}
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
	return ar.system.Announce(ctx, disruption.Action{Type: t.Type, Unit: ar.fill(t.Unit), Path: ar.fill(t.Path)})
}

// actOnUnit restarts or reloads a unit, or stops it if the config that is being applied has no such unit.
func (ar actionRunner) actOnUnit(ctx context.Context, t task) error {
	name := render.FillName(t.Unit, ar.node)
	state, err := ar.system.Unit(ctx, name)
	if err != nil {
		return err
	}
	if t.Type == disruption.Restart && ar.work.Task.hasRestarted(name, state) {
		if state.ActiveState == "failed" {
			return errors.New("the unit has failed; see its journal on the node")
		}
		return nil
	}
	ar.work.Task.Invocation = state.Invocation
	if err := ar.begin(ctx, t); err != nil {
		return err
	}
	unit := ar.journal.unit(t.Unit)
	back := ar.rollingBack()
	if !back && !state.Exists && !unit.leaves() && unit.Quadlet != "" {
		if err := ar.prechecker.whyNoService(ctx, unit.Quadlet); err != nil {
			return err
		}
	}
	return ar.runJob(ctx, t, unit, state)
}

// runJob has systemd do what a task means for a unit in its present state.
func (ar actionRunner) runJob(ctx context.Context, t task, unit touchedUnit, state UnitState) error {
	name := ar.fill(t.Unit)
	back := ar.rollingBack()
	switch {
	case unit.isGone(back) && node.IsSimmerUnit(name):
		// Stopping it would end this process. That waits until the change is committed.
		return nil
	case unit.isGone(back):
		return ar.system.Stop(ctx, name)
	case t.Type == disruption.Restart, back && unit.Ran && !state.running():
		return ar.system.Restart(ctx, name)
	case state.running():
		return ar.system.Reload(ctx, name)
	default:
		// A unit that is not running reads its config when it starts.
		return nil
	}
}

// stopRemoved stops units while the files that they need to stop are still there.
func (ar actionRunner) stopRemoved(ctx context.Context, own bool) error {
	for _, unit := range ar.journal.Units {
		if unit.Removed && node.IsSimmerUnit(unit.Name) == own {
			if err := ar.system.Stop(ctx, render.FillName(unit.Name, ar.node)); err != nil {
				return fmt.Errorf("stopping the removed unit %s: %w", unit.Name, err)
			}
		}
	}
	return nil
}
