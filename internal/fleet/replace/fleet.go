// Package replace wraps a fleet of single nodes, and replaces them with machines that a Provider makes.
//
// The loop starts a replacement as it starts any change. From there each observation is a round
// (round.go) that takes it one stage on (advance.go, successor.go), from the journal and the nodes
// alone, so that any process can take over at any moment.
package replace

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/internal/wait"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// Base is a fleet whose nodes can be replaced.
type Base interface {
	fleet.Lender
	Close()
	// Foresee does for changes that were put on the last observation's targets what Observe did for its own.
	Foresee(ctx context.Context, goal fleet.Goal, targets []fleet.Target) error
	// Vacate takes a drain one step on, and reports whether the node is empty. Until then it shows a Claim.
	Vacate(ctx context.Context, assignment fleet.Assignment) (empty bool, err error)
	// Forget removes what is left of a node whose machine is gone.
	Forget(ctx context.Context, target fleet.Target) error
	// Journal returns what SaveJournal last stored. That fails with fleet.ErrStale unless last is what is there.
	Journal(ctx context.Context) ([]byte, error)
	SaveJournal(ctx context.Context, last, next []byte) error
}

// Options say how nodes are replaced.
type Options struct {
	// Provider is nil if there is none, and every replacement is refused.
	Provider Provider
	// Acts is false for a fleet that is only observed. That goes by the controller's provider if it has none itself.
	Acts bool
	// Blank is set if new machines come up empty, so that Simmer plays Ignition's part.
	Blank bool
	Log   *slog.Logger
}

// Fleet is a Base with the level Replace.
type Fleet struct {
	Base
	options Options
	ctx     context.Context
	stop    context.CancelFunc
	changed wait.Signal
	alarm   *time.Timer
	calls   calls
	// resumed is zero while there is no sound commit.
	resumed time.Time
	// last is the round of the last observation, and stored the journal as it was last read or written.
	last   *round
	stored []byte
	// moved is set when the stored journal changes.
	moved bool
}

// Wrap returns a Fleet that works until ctx ends or it is closed.
func Wrap(ctx context.Context, base Base, options Options) *Fleet {
	f := &Fleet{Base: base, options: options, changed: wait.NewSignal(), calls: calls{answers: map[call]answer{}}}
	f.ctx, f.stop = context.WithCancel(ctx)
	f.alarm = time.AfterFunc(time.Hour, f.changed.Raise)
	f.alarm.Stop()
	go f.changed.Follow(f.ctx, base.Changed())
	return f
}

// Changed also receives when the provider answers, or a time runs out.
func (f *Fleet) Changed() <-chan struct{} { return f.changed }

// Close stops the provider's calls. The next process makes them again.
func (f *Fleet) Close() {
	f.stop()
	f.alarm.Stop()
	f.calls.running.Wait()
	f.Base.Close()
}

// Observe also takes each replacement that has begun as far as it can go, if the fleet acts.
func (f *Fleet) Observe(ctx context.Context, goal fleet.Goal) (fleet.Observation, error) {
	for {
		// Only a round that leaves the journal as it is has targets which agree with that.
		f.moved = false
		observation, err := f.observe(ctx, goal)
		if err != nil || !f.moved {
			return observation, err
		}
	}
}

func (f *Fleet) observe(ctx context.Context, goal fleet.Goal) (observation fleet.Observation, err error) {
	if f.stored, err = f.Journal(ctx); err != nil {
		return observation, err
	}
	j, err := parseJournal(f.stored)
	if err != nil {
		return observation, err
	}
	j.Provider = f.options.Provider != nil || j.Provider && !f.options.Acts
	goal.Replaces = j.Provider
	if observation, err = f.Base.Observe(ctx, goal); err != nil {
		return observation, err
	}
	o := newRound(j, goal, observation.Targets, time.Now().UTC())
	o.blank, o.stalled, f.last = f.options.Blank, f.options.Acts && goal.Repository == nil, o
	if goal.Repository == nil {
		f.resumed = time.Time{}
	} else {
		err = f.play(ctx, o)
	}
	o.show(&observation)
	if errors.Is(err, fleet.ErrStale) {
		f.moved, err = true, ctx.Err()
	}
	return observation, err
}

func (f *Fleet) play(ctx context.Context, o *round) error {
	if o.trigger() {
		if err := f.Foresee(ctx, o.goal, o.targets); err != nil {
			return err
		}
	}
	if !f.options.Acts {
		return nil
	}
	if f.resumed.IsZero() {
		f.resumed = o.now
	}
	if o.Provider {
		o.resumed, o.calls = f.resumed, f.calls.of(o.Open)
		o.advance()
	}
	if !o.wake.IsZero() {
		f.alarm.Reset(o.wake.Sub(o.now))
	}
	if err := f.save(ctx, o.journal); err != nil {
		return err
	}
	var failures error
	for _, d := range o.deeds {
		if err := f.perform(ctx, o, d); errors.Is(err, fleet.ErrStale) {
			f.changed.Raise()
		} else {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

// save stores the journal if it has changed, which then calls for another round.
func (f *Fleet) save(ctx context.Context, j *journal) error {
	next, err := j.encode()
	if err != nil || bytes.Equal(next, f.stored) {
		return err
	}
	if err := f.SaveJournal(ctx, f.stored, next); err != nil {
		return err
	}
	for _, ended := range j.news {
		log := f.options.Log
		if ended.New != "" {
			log = log.With("new", ended.New)
		}
		log.Info(ended.Step, "node", ended.Old)
	}
	f.stored, f.moved, j.news = next, true, nil
	f.changed.Raise()
	return nil
}

// Assign begins a replacement, or takes up one that is parked. All else goes to the base.
func (f *Fleet) Assign(ctx context.Context, assignment fleet.Assignment) error {
	target, o := &assignment.Target, f.last
	if assignment.Withdraw || !target.Replaces() {
		return f.Base.Assign(ctx, assignment)
	}
	r := o.involving(target.Name)
	resumes := r != nil && r.Surge
	if !resumes && !target.Gone && !assignment.Surge {
		// Until the old node is empty the loop can still withdraw.
		if empty, err := f.Vacate(ctx, assignment); !empty {
			return err
		}
	}
	if r == nil {
		r = &record{Pool: target.Pool.Name, Old: target.Name, OldUID: target.UID, From: target.Config, Started: o.now}
		o.Open = append(slices.Clone(o.Open), r)
	}
	r.To, r.Plan, r.Group, r.Soak = target.Pool.Config.ID, assignment.Plan, target.Change.Group, assignment.Soak
	switch {
	case resumes:
		r.enter(draining, o.now)
	case target.Gone || assignment.Surge:
		r.Surge = assignment.Surge
		o.order(r)
	default:
		return f.condemn(ctx, o, r)
	}
	return f.save(ctx, o.journal)
}
