package machine

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// run carries one change through its phases.
type run struct {
	*Machine
	store   *store
	status  status
	work    *progress // status.Work
	journal *journal
	// current is the state before the change.
	current *state
	// shown is the step that OnChange was last called for.
	shown node.Step
}

// drive goes through the phases until the change is over or the run halts.
func (r *run) drive(ctx context.Context) error {
	phases := map[phase]func(context.Context) error{
		phaseCheck: r.close, phaseAccounts: r.guarded(r.prepareAccounts), phaseWrite: r.guarded(r.write),
		phaseAct: r.guarded(r.act), phaseVerify: r.guarded(r.verify), phaseCommit: r.commit,
		phaseUndo: r.undo, phaseActBack: r.actBack, phaseVerifyBack: r.verifyBack, phaseClose: r.close,
	}
	for r.status.Work != nil {
		do := phases[r.work.Phase]
		if do == nil {
			return damaged(r.store.statusFile(r.status.Sequence), forgetStatus)
		}
		if err := do(ctx); err != nil {
			return halt(ctx, err)
		}
	}
	return nil
}

func (r *run) save() error {
	if err := r.store.writeStatus(&r.status); err != nil {
		return stalled{fmt.Errorf("recording the change: %w", err)}
	}
	var step node.Step
	if r.status.Work != nil {
		step = r.work.Step
	}
	if step != r.shown && r.onChange != nil {
		r.onChange()
	}
	r.shown = step
	return nil
}

func (r *run) enter(next phase) error {
	r.work.Phase = next
	r.work.Done = 0
	r.work.Task = attempt{}
	switch next {
	case phaseAccounts:
		r.work.Step = node.Writing
	case phaseWrite:
		r.work.Step, r.work.Wrote = node.Writing, true
	case phaseAct:
		r.work.Step = node.Acting
	case phaseVerify:
		r.work.Step = node.Verifying
	case phaseUndo:
		r.work.Step = node.RollingBack
	default:
	}
	return r.save()
}

func (r *run) bootID(ctx context.Context) (string, error) {
	boot, err := r.system.BootID(ctx)
	if err != nil {
		return "", stalled{fmt.Errorf("reading the boot ID: %w", err)}
	}
	return boot, nil
}

// fail turns the change round, unless err only halts the run.
func (r *run) fail(ctx context.Context, err error) error {
	if halts(ctx, err) {
		return err
	}
	r.work.Cause = r.publishable(err)
	r.work.Unconfirmed = errors.Is(err, errUnconfirmed)
	r.work.Succeeded = r.succeeded()
	r.log.Error("the change failed", "config", r.work.Config, "cause", r.work.Cause)
	if r.work.Phase == phaseCheck {
		return r.enter(phaseClose)
	}
	return r.enter(phaseUndo)
}

// noteSetback records what keeps the node from being healthy on its old config.
func (r *run) noteSetback(ctx context.Context, err error) error {
	if ctx.Err() != nil || halts(ctx, err) {
		return halt(ctx, err)
	}
	if err != nil {
		r.log.Error("the rollback fell short", "cause", r.publishable(err))
		if r.work.Setback == "" {
			r.work.Setback = r.publishable(err)
		}
	}
	return nil
}

// remark adds a fault of the rollback to the cause. The status has room for only a few.
func (r *run) remark(err error) {
	const mostRemarks = 5
	text := r.publishable(err)
	r.log.Warn("the rollback met a fault", "cause", text)
	if len(r.work.Remarks) < mostRemarks && !slices.Contains(r.work.Remarks, text) {
		r.work.Remarks = append(r.work.Remarks, text)
	}
}

func (r *run) write(ctx context.Context) error {
	err := r.makeEdits()
	if err == nil {
		r.work.WholeBoot, err = r.bootID(ctx)
	}
	if err != nil {
		return r.fail(ctx, err)
	}
	return r.enter(phaseAct)
}

// undo keeps the change in flight if a path cannot be put back, so that the
// backup stays and a later resume tries again.
func (r *run) undo(ctx context.Context) (err error) {
	if r.work.Wrote {
		if err := r.undoEdits(ctx); err != nil {
			return fmt.Errorf("rolling back: %w", err)
		}
	}
	r.work.WholeBoot, err = r.bootID(ctx)
	if err != nil {
		return err
	}
	return r.enter(phaseActBack)
}

func (r *run) commit(ctx context.Context) error {
	if err := r.store.move(nextStateFile, stateFile); err != nil {
		return err
	}
	archive := r.archive()
	if err := r.store.move(nextArchive, archive); err != nil {
		return err
	}
	if err := r.keepDisplaced(); err != nil {
		return err
	}
	if err := r.trimArchive(archiveChanges, archiveBytes); err != nil {
		return err
	}
	if err := r.clearUp(ctx); err != nil {
		return err
	}
	r.status.Group = r.work.Group
	r.status.Failure = nil
	r.status.Requests = r.work.Requests
	r.status.Work = nil
	if err := r.save(); err != nil {
		return err
	}
	for _, name := range r.journal.Archived {
		r.log.Warn("archived a file that was removed or replaced", "path", name, "copy", r.store.path(archive, name))
	}
	for _, name := range r.journal.Left {
		r.log.Warn("keeping a file that holds bytes which the config never gave", "path", name)
	}
	r.samples.forget()
	if err := r.stopRemoved(ctx, true); err != nil && ctx.Err() == nil {
		r.log.Warn("Simmer's own unit was removed but still runs", "error", r.publishable(err))
	}
	return nil
}

// close ends a change that did not happen. One that was only interrupted while
// it was checked leaves no trace, and is planned again.
func (r *run) close(ctx context.Context) error {
	if err := r.clearUp(ctx); err != nil {
		return err
	}
	if r.work.Cause != "" {
		r.status.Group = ""
		r.status.Failure = r.failure()
		r.status.Requests = r.work.Requests
	}
	r.status.Work = nil
	return r.save()
}

func (r *run) failure() *node.Failure {
	failure := &node.Failure{
		Config:   r.work.Config,
		Revision: r.work.Revision,
		Level:    r.work.Level,
		Cause:    r.work.Cause,
		At:       time.Now().UTC(),
	}
	for _, remark := range r.work.Remarks {
		failure.Cause += "; " + remark
	}
	if r.work.Setback != "" {
		failure.Cause += "; after the rollback: " + r.work.Setback
		failure.Degraded, failure.Owed = true, r.work.Owed
	}
	if r.staysDegraded() {
		earlier := r.status.Failure.Owed
		added := slices.DeleteFunc(failure.Owed, func(a disruption.Action) bool { return slices.Contains(earlier, a) })
		failure.Degraded = true
		failure.Owed = slices.Concat(earlier, added)
	}
	failure.Retry = !failure.Degraded && r.earnsRetry()
	return failure
}

// staysDegraded reports whether the node was degraded before this change, and has not run the actions that it needed.
func (r *run) staysDegraded() bool {
	earlier := r.status.Failure
	if earlier == nil || !earlier.Degraded {
		return false
	}
	needsReboot := slices.Contains(earlier.Owed, disruption.Action{Type: disruption.Reboot})
	return !r.work.Acted || needsReboot && !r.bootedOnNew()
}

func (r *run) removeStashes() error {
	for _, stash := range r.work.Stashes {
		if err := r.fs.RemoveAll(stash); err != nil {
			return err
		}
		if err := r.fs.Sync(path.Dir(stash)); err != nil {
			return err
		}
	}
	r.work.Stashes = nil
	return nil
}

func (r *run) clearUp(ctx context.Context) error {
	if err := r.removeStashes(); err != nil {
		return err
	}
	if err := r.fs.RemoveAll(r.store.path(workDir)); err != nil {
		return err
	}
	if err := r.store.dropUnusedOriginals(); err != nil {
		return err
	}
	return r.disarmGuard(ctx)
}
