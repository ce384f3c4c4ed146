package reconciler

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/internal/wait"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/reconciler/rollout"
	"github.com/simmer-gitops/simmer/sources"
)

const (
	// maxFetchAge is the oldest look at the remote on which a node may start.
	maxFetchAge = 60 * time.Second
	// maxLostRaces bounds the repeats within one step. Each of those races is another host's progress.
	maxLostRaces = 10
	// maxFailedStarts is how many nodes may fail to start in one step, before that counts as the whole fleet's trouble.
	maxFailedStarts = 3
	// maxUpkeepRounds bounds the rounds of upkeep before one decision. Each takes a replacement a stage on, at most.
	maxUpkeepRounds = 20
	// settleDelay follows a start that failed. Its write may have arrived all the
	// same, and the fleet must have time to show that before another node starts.
	settleDelay = time.Second
)

// outcome is what one step came to.
type outcome struct {
	// busy is set while the fleet or a download will move without more from the loop.
	busy    bool
	refused bool
	// wake is when a window opens or something is to be tried again; zero if there is no such time.
	wake time.Time
	// lostRace and failedStart ask for another attempt at once, after a fetch.
	lostRace, failedStart bool
	// err is what went wrong. trouble is that error if it stops the whole loop, and is not the commit's.
	err, trouble error
}

// step observes, decides and acts once, and then publishes the snapshot.
// Without fetch it goes by what the remote last said, unless a node is about to start.
func (r *Reconciler) step(ctx context.Context, fetch bool) outcome {
	result := r.repeatAttempts(ctx, fetch)
	result.wake = earliest(result.wake, r.backoff.nextRetry(r.now()), r.downloads.nextRetry())
	snapshot := r.tracker.publish(result.trouble)
	for _, subscriber := range r.options.Subscribers {
		subscriber(snapshot)
	}
	return result
}

func (r *Reconciler) repeatAttempts(ctx context.Context, fetch bool) outcome {
	var lostRaces, failedStarts int
	for {
		result := r.attempt(ctx, fetch)
		switch {
		case result.lostRace:
			lostRaces++
		case result.failedStart:
			failedStarts++
		default:
			return result
		}
		if lostRaces == maxLostRaces {
			err := errors.New("the remote or the fleet keeps changing faster than a node can be started")
			return outcome{busy: result.busy, err: err, trouble: err}
		}
		if failedStarts == maxFailedStarts {
			r.reportTrouble(ctx, result.err)
			return outcome{busy: result.busy, err: result.err, trouble: result.err}
		}
		fetch = true
	}
}

func (r *Reconciler) attempt(ctx context.Context, fetch bool) outcome {
	if fetch {
		r.fetch(ctx)
	}
	view := r.usableView()
	observation, err := r.observe(ctx, view.goal)
	switch {
	case errors.Is(err, fleet.ErrStale):
		return outcome{lostRace: true, busy: observation.Busy()}
	case r.view.faults.HasErrors():
		return r.failCommit(ctx, observation, plan.Broken(r.view.faults), err)
	case r.view.trouble == nil && fleet.IsCommitError(err):
		return r.failCommit(ctx, observation, r.statusOf(plan.Failed, err), err)
	case r.view.trouble != nil || err != nil:
		return r.waitOut(ctx, view, observation, err)
	}
	r.watcher.noteCycles(observation.Cycles)

	progress := r.decide(ctx, view, observation)
	if err := r.withdraw(ctx, progress.Step.Withdrawals); err != nil {
		return r.troubledWhileDeciding(ctx, progress, err)
	}
	if disturbs(progress.Step) && !fetch {
		return outcome{lostRace: true, busy: observation.Busy()}
	}
	return r.advance(ctx, progress)
}

func (r *Reconciler) fetch(ctx context.Context) {
	r.fetchedAt = r.now()
	r.view = r.watcher.fetch(ctx)
	r.tracker.countFetch(!r.view.offline, r.now())
	if r.view.trouble != nil {
		return
	}
	if r.view.commit != r.lastGood.commit {
		r.backoff = backoff{}
	}
	r.lastGood = r.view
}

// observe returns an observation that the fleet's upkeep agrees with.
func (r *Reconciler) observe(ctx context.Context, goal fleet.Goal) (fleet.Observation, error) {
	for round := 1; ; round++ {
		observation, observeErr := r.fleet.Observe(ctx, goal)
		// Even under a commit that the fleet cannot honour, finished work must give up its slot.
		if observeErr != nil && !fleet.IsCommitError(observeErr) {
			return observation, observeErr
		}
		changed, err := r.fleet.Upkeep(ctx)
		ofTargets, err := fleet.SplitTargetErrors(err)
		for _, failure := range ofTargets {
			r.backOff(failure.Target, failure.Err)
		}
		if err != nil || !changed {
			return observation, errors.Join(observeErr, err)
		}
		if round == maxUpkeepRounds {
			return observation, fleet.ErrStale
		}
	}
}

// decide adds what only the loop knows to the view, and makes the step's decisions.
func (r *Reconciler) decide(ctx context.Context, view view, observation fleet.Observation) plan.Progress {
	view.gates.Backoff = r.backoff.waits(r.now())
	return view.progress(observation, r.options.Borrowers.Requests(ctx, view.goal, observation), r.now())
}

// disturbs reports whether a step lets anything begin on a node.
func disturbs(step rollout.Step) bool {
	lends := slices.ContainsFunc(step.Loans, func(loan rollout.Loan) bool { return !loan.Denied.IsSet() })
	return lends || len(step.Starts) > 0
}

// advance commits the plan, says how the commit stands, and then starts what the step allows.
func (r *Reconciler) advance(ctx context.Context, progress plan.Progress) outcome {
	busy := progress.Observation.Busy()
	planCommit, err := r.commitPlan(ctx, progress.Plan)
	if err != nil {
		err = fmt.Errorf("the plan cannot be pushed, so no node starts: %w", err)
		return r.troubledWhileDeciding(ctx, progress, err)
	}
	r.troubledSince = time.Time{}

	// The note goes first: a host that starts its own reboot could not write it afterwards.
	// But while starts keep failing, it must not flip back and forth with each try.
	reportsLast := len(progress.Step.Starts) > 0 && r.backoff.err() != nil
	if !reportsLast {
		r.report(ctx, reportOf(progress, planCommit))
	}
	err = r.answerLoans(ctx, progress.Step.Loans)
	if err == nil {
		err = r.start(ctx, progress.Step.Starts, planCommit)
	}
	switch {
	case errors.Is(err, fleet.ErrStale):
		return outcome{lostRace: true, busy: busy}
	case err != nil:
		_ = wait.For(ctx, settleDelay) // The caller sees to a context that has ended.
		return outcome{failedStart: ctx.Err() == nil, busy: busy, err: err}
	}
	if reportsLast {
		r.report(ctx, reportOf(progress, planCommit))
	}
	r.backoff.forgetLapsed(progress.Gates.Now)
	return outcome{
		busy:    busy || len(progress.Step.Starts) > 0,
		refused: progress.Refused(),
		wake:    progress.Step.Wake,
		err:     r.backoff.err(),
	}
}

// start stops at the first error, since the step's other starts were decided on the strength of this one.
func (r *Reconciler) start(ctx context.Context, starts []rollout.Start, planCommit sources.Commit) error {
	for _, start := range starts {
		if r.now().Sub(r.fetchedAt) >= maxFetchAge {
			return fleet.ErrStale
		}
		target := start.Target
		err := r.fleet.Start(ctx, fleet.Assignment{
			Target:   *target,
			Plan:     string(planCommit),
			Soak:     start.Soak,
			Surge:    start.Surge,
			Requests: r.view.goal.Requests[target.Pool.Name],
		})
		if err != nil {
			if !errors.Is(err, fleet.ErrStale) && ctx.Err() == nil {
				r.backOff(target.DisplayName(), fmt.Errorf("its change cannot be started: %w", err))
			}
			return fmt.Errorf("starting %s: %w", target.DisplayName(), err)
		}
		r.log.started(target)
		if target.Claim == nil {
			r.tracker.countStart(target.Pool.Name, target.Change.Level)
		}
	}
	return nil
}

// withdraw gives up the claims of those targets that have one. One that fails does not keep the others.
func (r *Reconciler) withdraw(ctx context.Context, targets []*fleet.Target) error {
	var failures error
	for _, target := range targets {
		if target.Claim == nil || ctx.Err() != nil {
			continue
		}
		r.log.withdrawing(target)
		if err := r.fleet.Withdraw(ctx, *target); err != nil && !errors.Is(err, fleet.ErrStale) {
			failures = errors.Join(failures, fmt.Errorf("releasing %s: %w", target.DisplayName(), err))
		}
	}
	return failures
}

// report makes the next snapshot, and has the note and the log follow it.
func (r *Reconciler) report(ctx context.Context, next report) {
	next.status.Branch = r.view.branch
	next.status.Path = r.folder()
	next.status.KnownPools = r.watcher.known
	next.status.Cycles = r.watcher.oldCycles
	r.tracker.resume(r.watcher.recalled)
	snapshot := r.tracker.advance(r.view.commit, next, r.now())
	r.notes.write(ctx, snapshot)
	r.log.follow(snapshot)
}

// folder is the config folder from the top of the repository, or "" for the top.
func (r *Reconciler) folder() string { return path.Clean("/" + filepath.ToSlash(r.options.Path))[1:] }
