package agent

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/wait"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// The pauses before what could not go on is tried again.
const (
	lockDelay   = 500 * time.Millisecond
	rebootDelay = 5 * time.Second
	stuckDelay  = 30 * time.Second
)

// workState is what the worker is doing.
type workState struct {
	locked bool
	// busy is set from the start until the journal is known to be empty, and during each change.
	busy bool
	// trouble is what keeps the worker from the lock, or from going on.
	trouble error
	// stepped is when the change last moved on.
	stepped time.Time
}

// worker changes the machine. It never waits for the rest of the agent.
type worker struct {
	machine *machine.Machine
	lock    func() (io.Closer, error)
	log     *slog.Logger
	changed func()
	jobs    chan node.Assignment

	mu  sync.Mutex
	now workState
}

func newWorker(options machine.Options, lock func() (io.Closer, error), changed func()) *worker {
	w := &worker{lock: lock, log: options.Log, changed: changed, jobs: make(chan node.Assignment, 1), now: workState{busy: true}}
	options.OnChange = func() { w.update(func(s *workState) { s.stepped, s.trouble = time.Now(), nil }) }
	w.machine = machine.New(options)
	return w
}

func (w *worker) state() workState {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.now
}

func (w *worker) update(change func(*workState)) {
	w.mu.Lock()
	change(&w.now)
	w.mu.Unlock()
	w.changed()
}

// apply hands a change to a worker that is not busy.
func (w *worker) apply(assignment node.Assignment) {
	w.update(func(s *workState) { s.busy, s.stepped = true, time.Now() })
	w.jobs <- assignment
}

func (w *worker) run(ctx context.Context) {
	lock := w.awaitLock(ctx)
	if lock == nil {
		return
	}
	defer lock.Close()
	w.finish(ctx, w.machine.Resume(ctx))
	for {
		select {
		case <-ctx.Done():
			return
		case assignment := <-w.jobs:
			w.finish(ctx, w.machine.Apply(ctx, assignment))
		}
	}
}

// awaitLock waits, since the holder can be the guard or an agent that is about to stop.
func (w *worker) awaitLock(ctx context.Context) io.Closer {
	for {
		lock, err := w.lock()
		if err == nil {
			w.update(func(s *workState) { s.locked, s.trouble, s.stepped = true, nil, time.Now() })
			return lock
		}
		w.complain("waiting for the machine", err)
		if wait.For(ctx, lockDelay) != nil {
			return nil
		}
	}
}

// finish resumes the machine until its journal is empty. err is how the first attempt ended.
func (w *worker) finish(ctx context.Context, err error) {
	for ctx.Err() == nil {
		delay := stuckDelay
		switch {
		case err == nil, errors.Is(err, node.ErrMismatch):
			w.update(func(s *workState) { s.busy, s.trouble = false, nil })
			return
		case errors.Is(err, machine.ErrRebooting):
			w.update(func(s *workState) { s.trouble = nil })
			delay = rebootDelay
		default:
			w.complain("the change cannot go on", err)
		}
		if wait.For(ctx, delay) == nil {
			err = w.machine.Resume(ctx)
		}
	}
}

func (w *worker) complain(what string, err error) {
	if text(w.state().trouble) != err.Error() {
		w.log.Warn(what, "error", err)
		w.update(func(s *workState) { s.trouble = err })
	}
}
