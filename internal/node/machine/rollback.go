package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/simmer-gitops/simmer/policy/disruption"
)

// rollback takes a failed change back: first the paths, then the accounts and the actions. Last it checks that the
// node is healthy on its old config.
type rollback struct{ *change }

// stopAndUndo stops what the change has started, while the files that it needs to stop are still there.
func (rb rollback) stopAndUndo(ctx context.Context) error {
	tasks := rb.undoPlanner().stopTasks()
	if err := rb.runAll(ctx, tasks); err != nil {
		return err
	}
	if len(tasks) > 0 {
		if err := rb.save(); err != nil {
			return err
		}
	}
	if err := rb.stopManagers(ctx); err != nil {
		return err
	}
	return rb.undo(ctx)
}

// runAll runs tasks from the first that has not finished. It carries on after a failure, since each one that works
// brings a service back.
func (rb rollback) runAll(ctx context.Context, tasks []task) error {
	for rb.work.Done < len(tasks) {
		t := tasks[rb.work.Done]
		err := rb.actionRunner.runTask(ctx, t)
		if interrupts(ctx, err) {
			return interruption(ctx, err)
		}
		if err != nil {
			rb.noteFailedAction(t.Action, err)
		}
		rb.work.finishTask()
	}
	return nil
}

// undo puts the paths back. If that fails the change stays in flight, so that the backups stay and a later resume
// tries again.
func (rb rollback) undo(ctx context.Context) (err error) {
	if rb.work.Wrote {
		if err := rb.undoEdits(ctx); err != nil {
			return fmt.Errorf("rolling back: %w", err)
		}
	}
	rb.work.WholeBoot, err = rb.bootID(ctx)
	if err != nil {
		return err
	}
	return rb.enter(phaseActBack)
}

// actBack puts accounts and kernel arguments back, and runs the actions again for the old config.
func (rb rollback) actBack(ctx context.Context) error {
	tasks := rb.tasks()
	if rb.work.beforeFirstTask() {
		errAccounts := rb.accountEditor.undo(ctx)
		errKeys := rb.accountEditor.notifyKeysChanged(ctx)
		if err := rb.noteError(ctx, errors.Join(errAccounts, errKeys)); err != nil {
			return err
		}
	}
	if rb.work.SetArguments && !rb.actionRunner.askedToReboot(tasks) {
		if err := rb.noteError(ctx, rb.kernelEditor.set(ctx, rb.journal.Kernel.Before)); err != nil {
			return err
		}
	}
	if err := rb.runAll(ctx, tasks); err != nil {
		return err
	}
	if err := rb.noteError(ctx, rb.guardControl.restartServiceBack(ctx, tasks)); err != nil {
		return err
	}
	return rb.enter(phaseVerifyBack)
}

// verifyBack checks that the units are healthy on the old config. The pool's checks are left out, since they
// belong to the config that failed.
func (rb rollback) verifyBack(ctx context.Context) error {
	boot, err := rb.bootID(ctx)
	if err != nil {
		return err
	}
	reboot := disruption.Action{Type: disruption.Reboot}
	var faults []error
	if slices.Contains(rb.work.Owed, reboot) {
		faults = append(faults, errors.New("the reboot back failed"))
	} else if rb.bootedOnNew() && rb.journal.reboots() {
		if right, err := rb.kernelEditor.runsWith(ctx, rb.journal.Kernel.Before); err != nil || !right {
			faults = append(faults, entryError(kernelKey(), errArguments))
			rb.owe(reboot)
		}
	}
	for _, w := range rb.journal.watches(rb.tasks(), true) {
		if err := rb.verifier.awaitUnits(ctx, []*watch{w}, boot != rb.work.FirstBoot); err != nil && ctx.Err() == nil {
			faults = append(faults, err)
			rb.owe(w.action(disruption.Restart))
		}
	}
	if rb.bootedOnNew() && !slices.Contains(rb.work.Owed, reboot) && !rb.journal.onlyBootsOSUpdate() {
		rb.checkOtherServices(ctx)
	}
	if err := rb.noteError(ctx, errors.Join(faults...)); err != nil {
		return err
	}
	rb.judgeNewOS(ctx)
	return rb.enter(phaseClose)
}

func (rb rollback) tasks() []task {
	if rb.journal.onlyBootsOSUpdate() {
		return nil
	}
	return rb.undoPlanner().backTasks()
}

// noteFailedAction degrades the node if a failed action back leaves the new config in effect.
func (rb rollback) noteFailedAction(action disruption.Action, err error) {
	rb.remark(fmt.Errorf("on the way back, %w", err))
	// The health check that follows finds a unit that has not started.
	appliesConfig := action.Type != disruption.Drain && action.Type != disruption.Reboot && action.Type != disruption.Start
	if action.Type == disruption.Start || action.Type == disruption.TryRestart {
		// The unit ran, and may be down by the time of the next change.
		action.Type = disruption.Restart
	}
	// No later change could act on a unit that only the failed config had.
	if action.Unit == "" || rb.journal.unit(unitOf(action)).Existed {
		rb.owe(action)
	}
	if appliesConfig && rb.work.RollbackError == "" && rb.needsUndoing(action) {
		rb.work.RollbackError = cmp.Or(action.Unit, "systemd") + " may still run on a config that failed"
	}
}

// needsUndoing reports whether what an action is about has taken up a config that failed, this one or an earlier.
func (rb rollback) needsUndoing(action disruption.Action) bool {
	forward := rb.journal.forwardTasks()
	succeeded := forward[:min(rb.work.Succeeded, len(forward))]
	tookEffect := func(t task) bool { return t.Action == action || t.starts() && unitOf(t.Action) == unitOf(action) }
	return rb.bootedOnNew() || slices.ContainsFunc(succeeded, tookEffect) ||
		rb.status.Failure != nil && slices.Contains(rb.status.Failure.Owed, action)
}

// checkOtherServices only adds a remark if an untouched service is broken on the old config too. No config is to
// blame then, and degrading the node would make every later change fail on restarting that service.
func (rb rollback) checkOtherServices(ctx context.Context) {
	watches := rb.journal.usersWatches()
	for _, b := range rb.journal.OtherServices {
		watches = append(watches, watchLeniently(unitID{name: b.Name}))
	}
	if err := rb.verifier.awaitOtherServices(ctx, watches); err != nil && ctx.Err() == nil {
		rb.remark(fmt.Errorf("on the old config too, %w", err))
	}
}

// owe records an action that the node still needs. If it ends up degraded, the action joins its next change.
func (rb rollback) owe(action disruption.Action) {
	if action.Type != disruption.Drain && !slices.Contains(rb.work.Owed, action) {
		rb.work.Owed = append(rb.work.Owed, action)
	}
}

// noteError records the first error that keeps the node from being healthy on its old config, which degrades it.
// It returns only an error that interrupts the change.
func (rb rollback) noteError(ctx context.Context, err error) error {
	if ctx.Err() != nil || interrupts(ctx, err) {
		return interruption(ctx, err)
	}
	if err != nil {
		rb.log.Error("the rollback fell short", "cause", rb.redactor.publishable(err))
		if rb.work.RollbackError == "" {
			rb.work.RollbackError = rb.redactor.publishable(err)
		}
	}
	return nil
}

// remark adds a fault of the rollback to the cause. The status has room for only a few.
func (rb rollback) remark(err error) {
	const mostRemarks = 5
	text := rb.redactor.publishable(err)
	rb.log.Warn("the rollback met a fault", "cause", text)
	if len(rb.work.Remarks) < mostRemarks && !slices.Contains(rb.work.Remarks, text) {
		rb.work.Remarks = append(rb.work.Remarks, text)
	}
}
