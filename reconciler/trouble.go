package reconciler

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/plan"
)

// What goes wrong in a step is handled by who can clear it:
//
//   - The fault of a commit needs another commit. The commit is Failed, and drains are given up at once.
//   - Trouble with git, the fleet or a download's server may pass by itself. The commit is Waiting and
//     nothing starts, but drains go on for the length of troubleGrace.
//   - Trouble with one target holds only that target, which is tried again after a delay (backoff.go).

// troubleGrace is how long the last good view holds, so that a short outage costs no drain.
const troubleGrace = 60 * time.Second

// usableView is the view to observe the fleet with: the latest, or within the grace the last good one.
func (r *Reconciler) usableView() view {
	if r.view.trouble == nil || !r.withinGrace() {
		return r.view
	}
	held := r.lastGood
	if !r.view.offline {
		// A pause counts at once, whatever a download is doing.
		held.gates = r.view.gates
	}
	return held
}

func (r *Reconciler) withinGrace() bool {
	return r.troubledSince.IsZero() || r.now().Sub(r.troubledSince) < troubleGrace
}

// failCommit is for a commit that cannot be rolled out. No drain can lead anywhere, but work in flight goes on.
// fleetErr is what the fleet has said, if anything.
func (r *Reconciler) failCommit(
	ctx context.Context, observation fleet.Observation, status plan.Status, fleetErr error,
) outcome {
	r.troubledSince = time.Time{}
	fleetIsSound := fleetErr == nil || fleet.IsCommitError(fleetErr)
	if fleetIsSound {
		r.answerWithoutGoal(ctx, observation)
	}
	withdrawErr := r.withdraw(ctx, slices.Collect(observation.All()))
	if ctx.Err() == nil {
		r.report(ctx, report{status: status})
	}
	result := outcome{busy: observation.Busy(), err: errors.Join(fleetErr, withdrawErr), trouble: withdrawErr}
	if !fleetIsSound {
		result.trouble = result.err
	}
	return result
}

// waitOut is a step whose view has trouble, or whose fleet has returned fleetErr.
// It starts nothing, and withdraws the claims that the gates of the usable view no longer allow.
func (r *Reconciler) waitOut(ctx context.Context, view view, observation fleet.Observation, fleetErr error) outcome {
	// The view's trouble goes first. A fleet that keeps records in git has only the same to say.
	err := cmp.Or(r.view.trouble, fleetErr)
	switch {
	case fleetErr != nil:
	case view.goal.Repository == nil:
		r.answerWithoutGoal(ctx, observation)
	default:
		step := r.decide(ctx, view, observation).Step
		r.denyNewLoans(step.Loans)
		err = errors.Join(err, r.withdraw(ctx, step.Withdrawals))
	}
	result := r.endureTrouble(ctx, observation, err)
	// A failure is not lifted by being out of sight.
	if !r.hasFailed() {
		r.reportTrouble(ctx, result.err)
	}
	if r.view.waitsForDownload && fleetErr == nil {
		// The loop itself is sound, and a download that is only slow is no error at all.
		result.trouble = nil
		if errors.Is(r.view.trouble, errDownloading) {
			result.busy = true
			result.err = nil
		}
	}
	return result
}

// troubledWhileDeciding is for trouble that comes after the fleet has been read.
func (r *Reconciler) troubledWhileDeciding(ctx context.Context, progress plan.Progress, err error) outcome {
	result := r.endureTrouble(ctx, progress.Observation, err)
	if current := reportOf(progress, ""); current.status.State == plan.Failed {
		r.report(ctx, current)
	} else {
		r.reportTrouble(ctx, result.err)
	}
	return result
}

// endureTrouble gives up every claim once the trouble has outlasted the grace.
func (r *Reconciler) endureTrouble(ctx context.Context, observation fleet.Observation, err error) outcome {
	if r.troubledSince.IsZero() {
		r.troubledSince = r.now()
	}
	if !r.withinGrace() {
		err = errors.Join(err, r.withdraw(ctx, slices.Collect(observation.All())))
	}
	return outcome{busy: observation.Busy(), err: err, trouble: err}
}

func (r *Reconciler) reportTrouble(ctx context.Context, err error) {
	// Without the remote there is nowhere to write a note.
	if !r.view.offline && ctx.Err() == nil {
		r.report(ctx, report{status: r.statusOf(plan.Waiting, err), passing: true})
	}
}

// hasFailed reports whether the commit has failed, as far as is known.
func (r *Reconciler) hasFailed() bool {
	r.tracker.resume(r.watcher.recalled)
	last := r.tracker.last
	return last.commit == r.view.commit && last.status.State == plan.Failed
}

func (r *Reconciler) statusOf(state plan.State, err error) plan.Status {
	return plan.Status{State: state, Reason: r.scrub(err)}
}

// scrub gives an error without the secrets of the latest commit that has loaded.
func (r *Reconciler) scrub(err error) string {
	return policy.NewScrubber(r.lastGood.goal.Repository).Message(err.Error())
}

// backOff holds one target for a while, after the fleet has failed to write to it.
func (r *Reconciler) backOff(target string, err error) {
	if r.backoff.fail(target, err, r.now()) {
		r.options.Log.Warn(r.scrub(err), "node", target)
	}
}
