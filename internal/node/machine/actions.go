package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

var errNoReboot = errors.New("the reboot was accepted but has not happened")

func (r *run) act(ctx context.Context) error {
	// A boot loses staged arguments, so they are set again until the reboot is asked for.
	tasks := r.journal.forwardTasks()
	if len(r.journal.Kernel.Touched) > 0 && !r.askedToReboot(tasks) {
		r.work.SetArguments = true
		if err := r.save(); err != nil {
			return err
		}
		if err := r.setArguments(ctx, r.journal.Kernel.After); err != nil {
			return r.fail(ctx, err)
		}
	}
	if r.work.beforeFirstTask() {
		err := r.announceKeys(ctx)
		if err == nil && r.bootedOnNew() {
			// A boot before the files were gone has started them again.
			err = r.stopRemoved(ctx, false)
		}
		if err != nil {
			return r.fail(ctx, err)
		}
	}
	for r.work.Done < len(tasks) {
		if err := r.runTask(ctx, tasks[r.work.Done]); err != nil {
			return r.fail(ctx, err)
		}
		r.work.finishTask()
	}
	return r.enter(phaseVerify)
}

// actBack carries on whatever fails: each action that works is a service back.
func (r *run) actBack(ctx context.Context) error {
	tasks := r.backTasks()
	if r.work.beforeFirstTask() {
		if err := r.noteSetback(ctx, errors.Join(r.undoAccounts(ctx), r.announceKeys(ctx))); err != nil {
			return err
		}
	}
	if r.work.SetArguments && !r.askedToReboot(tasks) {
		if err := r.noteSetback(ctx, r.setArguments(ctx, r.journal.Kernel.Before)); err != nil {
			return err
		}
	}
	for r.work.Done < len(tasks) {
		t := tasks[r.work.Done]
		err := r.runTask(ctx, t)
		if halts(ctx, err) {
			return halt(ctx, err)
		}
		if err != nil {
			r.noteFailedAction(t.Action, err)
		}
		r.work.finishTask()
	}
	return r.enter(phaseVerifyBack)
}

// noteFailedAction degrades the node if a failed action back leaves the new config in effect.
func (r *run) noteFailedAction(action disruption.Action, err error) {
	r.remark(fmt.Errorf("on the way back, %w", err))
	// No later change could act on a unit that only the failed config had.
	if action.Unit == "" || r.journal.unit(action.Unit).Existed {
		r.owe(action)
	}
	appliesConfig := action.Type != disruption.Drain && action.Type != disruption.Reboot
	if appliesConfig && r.work.Setback == "" && r.needsUndoing(action) {
		r.work.Setback = cmp.Or(action.Unit, "systemd") + " may still run on a config that failed"
	}
}

// needsUndoing reports whether what an action is about has taken up a config that failed, this one or an earlier.
func (r *run) needsUndoing(action disruption.Action) bool {
	forward := r.journal.forwardTasks()
	succeeded := forward[:min(r.work.Succeeded, len(forward))]
	return r.bootedOnNew() || slices.ContainsFunc(succeeded, func(t task) bool { return t.Action == action }) ||
		r.status.Failure != nil && slices.Contains(r.status.Failure.Owed, action)
}

// succeeded counts the forward tasks that have taken effect. One that the guard cut short may have.
func (r *run) succeeded() int {
	switch {
	case r.work.Phase == phaseVerify:
		return len(r.journal.forwardTasks())
	case r.work.Phase != phaseAct:
		return 0
	case r.work.Unconfirmed && r.work.Task.Count > 0:
		return r.work.Done + 1
	default:
		return r.work.Done
	}
}

func (r *run) backTasks() []task {
	return r.journal.backTasks(r.work.Acted, r.bootedOnNew())
}

// bootedOnNew reports whether a boot came between the first write and the last.
func (r *run) bootedOnNew() bool { return r.work.Wrote && r.work.WholeBoot != r.work.FirstBoot }

func (r *run) askedToReboot(tasks []task) bool {
	return r.work.Done < len(tasks) && tasks[r.work.Done].Type == disruption.Reboot && r.work.Task.Count > 0
}

func (r *run) owe(action disruption.Action) {
	if action.Type != disruption.Drain && !slices.Contains(r.work.Owed, action) {
		r.work.Owed = append(r.work.Owed, action)
	}
}

func (r *run) goingBack() bool { return r.work.Cause != "" }

func (r *run) runTask(ctx context.Context, t task) error {
	var err error
	switch t.Type {
	case disruption.Reboot:
		err = r.reboot(ctx, t)
	case disruption.Restart, disruption.Reload:
		err = r.actOnUnit(ctx, t)
	case disruption.DaemonReload:
		if err = r.begin(ctx, t); err == nil {
			err = r.system.DaemonReload(ctx)
		}
	case disruption.Drain:
		if err = r.begin(ctx, t); err == nil {
			err = r.system.Drain(ctx)
		}
	default:
		err = errors.New("this version of Simmer does not know the action")
	}
	if err == nil || halts(ctx, err) {
		return err
	}
	return fmt.Errorf("%s failed: %w", t.Action, err)
}

// begin records that a task is about to run, and announces it.
func (r *run) begin(ctx context.Context, t task) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r.work.Task.Count++
	if r.work.Phase == phaseAct {
		r.work.Acted = true
		if t.Type == disruption.Reboot {
			r.work.Step = node.Rebooting
		}
	}
	if err := r.save(); err != nil || t.implied {
		return err
	}
	r.log.Debug("running an action", "action", t.String())
	return r.system.Announce(ctx, disruption.Action{Type: t.Type, Unit: render.FillName(t.Unit, r.node)})
}

// actOnUnit restarts or reloads a unit, or stops it if the config that is being applied has no such unit.
func (r *run) actOnUnit(ctx context.Context, t task) error {
	name := render.FillName(t.Unit, r.node)
	state, err := r.system.Unit(ctx, name)
	if err != nil {
		return err
	}
	if t.Type == disruption.Restart && r.work.Task.hasRestarted(name, state) {
		if state.ActiveState == "failed" {
			return errors.New("the unit has failed; see its journal on the node")
		}
		return nil
	}
	r.work.Task.Invocation = state.Invocation
	if err := r.begin(ctx, t); err != nil {
		return err
	}
	unit := r.journal.unit(t.Unit)
	back := r.goingBack()
	switch {
	case unit.isGone(back) && node.IsSimmerUnit(name):
		// Stopping it would end this process. That waits until the change is committed.
		return nil
	case unit.isGone(back):
		return r.system.Stop(ctx, name)
	case t.Type == disruption.Restart, back && unit.Ran && !state.running():
		return r.system.Restart(ctx, name)
	case state.running():
		return r.system.Reload(ctx, name)
	default:
		// A unit that is not running reads its config when it starts.
		return nil
	}
}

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

// rebootIsDone reports whether the machine has booted since its disk was whole,
// or has used up its reboot. A power cut counts, unless it lost the kernel's arguments.
func (r *run) rebootIsDone(ctx context.Context, boot string) (bool, error) {
	tried, arguments := r.work.Task, r.journal.Kernel.After
	if r.goingBack() {
		arguments = r.journal.Kernel.Before
	}
	switch {
	case tried.Count == 0 && boot == r.work.WholeBoot, tried.Count > 0 && boot == tried.Boot:
		return false, nil
	case tried.Count == 0:
		return r.runsWith(ctx, arguments)
	case !tried.Accepted.IsZero() || tried.Count > 1 || len(r.journal.Kernel.Touched) == 0:
		return true, nil
	}
	// The request may never have been made. Had it been, the arguments would not be lost.
	staged, err := r.system.StagedArguments(ctx)
	if err != nil || slices.Equal(only(staged, r.journal.Kernel.Touched), arguments) {
		return true, err
	}
	return false, r.setArguments(ctx, arguments)
}

func (r *run) reboot(ctx context.Context, t task) error {
	boot, err := r.bootID(ctx)
	if err != nil {
		return err
	}
	if done, err := r.rebootIsDone(ctx, boot); err != nil || done {
		return err
	}
	if accepted := r.work.Task.Accepted; !accepted.IsZero() {
		if time.Since(accepted) > r.patience.reboot {
			return errNoReboot
		}
		return ErrRebooting
	}
	r.work.Task.Boot = boot
	if err := r.begin(ctx, t); err != nil {
		return err
	}
	if err := r.system.Reboot(ctx); err != nil {
		return err
	}
	if now, err := r.system.BootID(ctx); err == nil && now != boot {
		return nil
	}
	r.work.Task.Accepted = time.Now().UTC()
	if err := r.save(); err != nil {
		r.log.Warn("could not record that the reboot was accepted", "error", err)
	}
	return ErrRebooting
}
