package reconciler

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/reconciler/rollout"
	"github.com/simmer-gitops/simmer/sources"
)

// maxLookAge is the oldest look at the remote's refs on which a node may start.
const maxLookAge = 60 * time.Second

// outcome is what one step came to.
type outcome struct {
	status  plan.Status
	refused bool
	// busy is set while the fleet will move without more from the loop.
	busy bool
	// wake is when a window opens that a node waits for.
	wake time.Time
	// again asks for another step at once, on a fresh look.
	again bool
	err   error
}

// step observes, decides and acts once. Without look it goes by what the
// remote last said, unless a node is about to start.
func (r *Reconciler) step(ctx context.Context, look bool) outcome {
	// Only lost races repeat a step, and each of those is another host's progress.
	const tries = 10
	result := r.try(ctx, look)
	for try := 1; result.again && try < tries; try++ {
		result = r.try(ctx, true)
	}
	if result.again {
		result = outcome{busy: result.busy, err: errors.New("the remote or the fleet keeps changing faster than a node can be started")}
	}
	if stepped := r.options.Observer.Stepped; stepped != nil {
		stepped(r.herald.last, result.err)
	}
	return result
}

// publish says how the commit stands, to the Observer and in its note.
func (r *Reconciler) publish(ctx context.Context, status plan.Status) {
	status.Branch, status.Path = r.view.branch, r.folder()
	status.KnownPools = r.view.gates.Known
	r.herald.tell(ctx, r.view.commit, status)
	r.notes.write(ctx, r.view.commit, status)
}

func (r *Reconciler) try(ctx context.Context, look bool) outcome {
	if look {
		r.lookedAt = time.Now()
		r.view = r.goals.look(ctx)
		if looked := r.options.Observer.Looked; looked != nil {
			looked(r.view.err)
		}
	}
	view := r.view
	observation, err := r.fleet.Observe(ctx, view.goal)
	busy := slices.ContainsFunc(observation.Targets, func(t fleet.Target) bool { return t.Busy() })
	if err = view.and(err); err != nil || view.faults.HasErrors() {
		// With no sound plan, no drain can lead anywhere.
		return r.fail(ctx, busy, errors.Join(err, r.withdraw(ctx, observation.Targets)))
	}

	progress := view.progress(observation, time.Now())
	if err := r.withdraw(ctx, progress.Step.Withdrawals); err != nil {
		return r.fail(ctx, busy, err)
	}
	starts := progress.Step.Starts
	lends := slices.ContainsFunc(progress.Step.Loans, func(loan rollout.Loan) bool { return loan.Denied == "" })
	if (len(starts) > 0 || lends) && !look {
		return outcome{again: true, busy: busy}
	}
	r.story.warn(view.commit, progress.Plan.Warnings)
	status := progress.Status()
	if status.Plan, err = r.commitPlan(ctx, progress.Plan); err != nil {
		err = fmt.Errorf("the plan cannot be pushed, so no node starts: %w", err)
		return r.fail(ctx, busy, errors.Join(err, r.withdraw(ctx, observation.Targets)))
	}
	// The note goes first: a host that starts its own reboot could not write it afterwards.
	// But while starts keep failing, it must not flip back and forth with each try.
	retrying := r.startFailed && len(starts) > 0
	if !retrying {
		r.publish(ctx, status)
	}
	r.story.tell(view.commit, progress, status)
	for _, loan := range progress.Step.Loans {
		if err := r.fleet.Assign(ctx, fleet.Assignment{Target: loan.Target, Loan: true, Denied: loan.Denied}); errors.Is(err, fleet.ErrStale) {
			return outcome{again: true, busy: busy}
		} else if err != nil {
			return r.fail(ctx, busy, fmt.Errorf("lending the slot of %s: %w", loan.Target.Name, err))
		}
	}
	for _, start := range starts {
		if time.Since(r.lookedAt) >= maxLookAge {
			return outcome{again: true, busy: busy}
		}
		assignment := fleet.Assignment{Target: start.Target, Plan: status.Plan, Soak: start.Soak, Surge: start.Surge, Requests: view.goal.Requests[start.Target.Pool.Name]}
		if err := r.fleet.Assign(ctx, assignment); errors.Is(err, fleet.ErrStale) {
			return outcome{again: true, busy: busy}
		} else if err != nil {
			r.startFailed = true
			return r.fail(ctx, busy, fmt.Errorf("starting %s: %w", start.Target.Name, err))
		}
		r.story.started(assignment)
		if started, target := r.options.Observer.Started, start.Target; started != nil && target.Claim == nil {
			started(target.Pool.Name, target.Change.Level)
		}
		busy = true
	}
	if r.startFailed = false; retrying {
		r.publish(ctx, status)
	}
	return outcome{status: status, refused: progress.Refused(), busy: busy, wake: progress.Step.Wake}
}

// withdraw gives up the claims of those targets that have one.
func (r *Reconciler) withdraw(ctx context.Context, targets []fleet.Target) error {
	for _, target := range targets {
		if target.Claim == nil || ctx.Err() != nil {
			continue
		}
		if target.Members != nil {
			r.options.Log.Info("no further node of the pool may start", "pool", target.Name)
		} else {
			r.options.Log.Info("giving up its slot before anything was written", "node", target.Name)
		}
		if err := r.fleet.Assign(ctx, fleet.Assignment{Target: target, Withdraw: true}); err != nil && !errors.Is(err, fleet.ErrStale) {
			return fmt.Errorf("releasing %s: %w", target.Name, err)
		}
	}
	return nil
}

// fail notes an error, or else the faults of the commit. Work in flight goes on.
func (r *Reconciler) fail(ctx context.Context, busy bool, err error) outcome {
	view := r.view
	result := outcome{busy: busy, err: err}
	switch {
	case view.err != nil || ctx.Err() != nil:
		// The trouble is not the commit's, and the remote would not take a note.
		return result
	case err != nil:
		result.status = plan.Status{State: plan.Failed, Reason: plan.NewScrubber(view.goal.Repository).Message(err.Error())}
	default:
		result.status = plan.Broken(view.faults)
	}
	r.publish(ctx, result.status)
	r.story.state(view.commit, result.status)
	return result
}

// commitPlan returns the commit of a plan that covers the pending work, and
// commits one if the last does not. It returns "" if nothing is pending.
func (r *Reconciler) commitPlan(ctx context.Context, next *plan.Plan) (string, error) {
	if (&plan.Plan{}).Covers(next) {
		return "", nil
	}
	at, last, err := lastPlan(ctx, r.options.Source, r.options.Name)
	if err != nil || last.Covers(next) {
		return string(at), err
	}
	r.linkSources(next)
	at, err = r.options.Source.CommitPlan(ctx, r.options.Name, sources.Plan{
		Source:   r.view.commit,
		Subject:  fmt.Sprintf("%s: %s", next.Disruption, next.Summary()),
		JSON:     next.JSON(),
		Markdown: []byte(next.Markdown()),
	})
	if err == nil {
		r.story.planned(at, next)
	}
	return string(at), err
}

func (r *Reconciler) linkSources(planned *plan.Plan) {
	if r.options.SourceAddress == nil {
		return
	}
	planned.LinkSources(plan.Sources{
		Folder:  r.folder(),
		Tree:    func(commit string) (fs.FS, error) { return r.options.Source.TreeAt(sources.Commit(commit)) },
		Address: r.options.SourceAddress,
	})
}

// folder is the config folder from the top of the repository, or "" for the top.
func (r *Reconciler) folder() string { return path.Clean("/" + filepath.ToSlash(r.options.Path))[1:] }

// lastPlan returns an empty plan if there is none, or if it was garbled by hand.
func lastPlan(ctx context.Context, source *sources.Repository, name string) (sources.Commit, *plan.Plan, error) {
	at, data, err := source.LastPlan(ctx, name)
	if err != nil {
		return "", nil, err
	}
	last, err := plan.Parse(data)
	if _, newer := errors.AsType[plan.NewerFormatError](err); newer {
		return "", nil, err
	} else if err != nil {
		last = &plan.Plan{}
	}
	return at, last, nil
}

// progress is the pure part of a step.
func (v view) progress(observation fleet.Observation, now time.Time) plan.Progress {
	head := v.head(now)
	return plan.Progress{
		Repository: head.Repository, Observation: observation, Gates: head.Gates,
		Plan: plan.ForFleet(head, observation), Step: rollout.Next(head.Repository, observation, head.Gates),
	}
}

// Inspect says how each node of a fleet stands against the watched branch, as
// the loop would see it. It changes nothing, and downloads no file.
func Inspect(ctx context.Context, options Options, nodes fleet.Observer) (plan.Progress, error) {
	view := (&goals{Options: options, nodes: nodes}).look(ctx)
	observation, err := nodes.Observe(ctx, view.goal)
	if err = view.and(err); err != nil {
		return plan.Progress{}, err
	}
	if view.faults.HasErrors() {
		return plan.Progress{Observation: observation}, nil
	}
	progress := view.progress(observation, time.Now())
	// Only the loop starts nodes.
	for _, start := range progress.Step.Starts {
		progress.Step.Waits[start.Target.Name] = rollout.Wait{Reason: "it is next, if the loop runs and its note shows no fault"}
	}
	progress.Step.Starts = nil
	return progress, nil
}
