// Package reconciler is Simmer's loop: it fetches a commit, commits a plan,
// rolls the plan out over a fleet, and writes the result as a git note.
//
// Fleets are internal to this module, so other programs run the loop by way of the simmer command.
package reconciler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/sources"
)

// Whatever its schedule, the loop looks at the remote again this soon after an
// error, and this often while nodes are busy, so that a pause stops a drain.
const (
	retryDelay       = 30 * time.Second
	busyLookInterval = 5 * time.Second
)

// Options say what to reconcile.
type Options struct {
	Source *sources.Repository
	// Branch is the watched branch; "" means the remote's default. Path is the folder in it.
	Branch, Path string
	// Name tells this reconciler's plans and notes from those of others.
	Name string
	// PausedBranch is the name of the pause branch.
	PausedBranch string
	SecretsDir   string
	// VerifyKeys, if set, is the file of keys against which each head is verified.
	VerifyKeys string
	// Adopt is for pools that name no way of their own; "" leaves it to the fleet.
	Adopt policy.Adopt
	// RequireApproval, if set, is a level that needs approval whatever a pool says.
	RequireApproval disruption.Level
	Log             *slog.Logger
	Observer        Observer
	// SourceAddress, if set, gives the web address of a line of a file at a commit, for the links in plans.
	SourceAddress func(commit, file string, line int) string
	// Wake, if set, makes Run fetch whenever it receives.
	Wake <-chan struct{}
}

// Reconciler runs the loop for one repository and one fleet. It keeps nothing
// that it cannot read back from them.
type Reconciler struct {
	options Options
	fleet   fleet.Fleet
	goals   goals
	notes   notebook
	story   story
	herald  herald
	// lookedAt is when the remote's refs were last seen, and view what they said.
	lookedAt time.Time
	view     view
	// startFailed is set while the fleet refuses to start a node.
	startFailed bool
}

// New returns a Reconciler. It does no I/O.
func New(options Options, nodes fleet.Fleet) *Reconciler {
	return &Reconciler{
		options: options, fleet: nodes,
		goals:  goals{Options: options, nodes: nodes, pinning: true},
		notes:  notebook{Options: options},
		story:  story{log: options.Log},
		herald: herald{Options: options},
	}
}

// ErrRefused means that a commit asks for a change which its nodes cannot or may not make.
var ErrRefused = errors.New("the plan is refused")

// Result is how a commit stands.
type Result struct {
	Commit sources.Commit
	// State and Reason are those of its note.
	State, Reason string
}

// Once reconciles until nothing more can move. The error is that of the last
// step, or says that the rollout failed or wraps ErrRefused. Being paused or
// waiting is no error.
func (r *Reconciler) Once(ctx context.Context) (Result, error) {
	outcome := r.step(ctx, true)
	for outcome.busy {
		look := false
		select {
		case <-ctx.Done():
			return Result{}, r.stop(ctx)
		case <-r.fleet.Changed():
		case <-r.notes.due():
		case <-time.After(time.Until(r.lookedAt.Add(busyLookInterval))):
			look = true
		}
		outcome = r.step(ctx, look)
	}
	if ctx.Err() != nil {
		return Result{}, r.stop(ctx)
	}
	r.notes.flush(ctx)
	result := Result{r.view.commit, string(outcome.status.State), outcome.status.Reason}
	switch {
	case outcome.err != nil:
		return result, outcome.err
	case outcome.refused:
		return result, ErrRefused
	case outcome.status.State == plan.Failed:
		return result, fmt.Errorf("%s failed: %s", result.Commit.Short(), result.Reason)
	}
	return result, nil
}

// Schedule gives the times at which the loop fetches.
type Schedule interface {
	Next(after time.Time) time.Time
}

// Run reconciles at once, and then until ctx ends. It fetches on the schedule,
// and advances a rollout whenever the fleet moves. No error stops it.
func (r *Reconciler) Run(ctx context.Context, schedule Schedule) error {
	r.story.tellsStates = true
	for look := true; ctx.Err() == nil; {
		outcome := r.step(ctx, look)
		if ctx.Err() == nil {
			r.story.trouble(outcome.err, look)
		}
		delay := schedule.Next(r.lookedAt).Sub(r.lookedAt)
		if outcome.busy {
			delay = min(delay, busyLookInterval)
		} else if outcome.err != nil {
			delay = min(delay, retryDelay)
		}
		if !outcome.wake.IsZero() {
			delay = min(delay, outcome.wake.Sub(r.lookedAt))
		}
		look = false
		select {
		case <-ctx.Done():
		case <-r.fleet.Changed():
		case <-r.notes.due():
		case <-r.options.Wake:
			look = true
		case <-time.After(time.Until(r.lookedAt.Add(delay))):
			look = true
		}
	}
	return r.stop(ctx)
}

// stop gives progress that is not yet in git a moment to get there.
func (r *Reconciler) stop(ctx context.Context) error {
	const grace = 3 * time.Second
	flushing, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	r.notes.flush(flushing)
	return ctx.Err()
}
