// Package local runs the machine code in this process, for the sandbox and host fleets.
package local

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/wait"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// resumeDelay is the pause before work that could not go on is tried again.
const resumeDelay = 30 * time.Second

// Crew is the goroutines that work on a fleet's machines.
type Crew struct {
	ctx     context.Context
	stop    context.CancelFunc
	working sync.WaitGroup
	changed wait.Signal
}

// NewCrew returns a Crew that works until ctx ends or it is closed.
func NewCrew(ctx context.Context) *Crew {
	ctx, stop := context.WithCancel(ctx)
	return &Crew{ctx: ctx, stop: stop, changed: wait.NewSignal()}
}

// Changed receives after a machine has moved on.
func (c *Crew) Changed() <-chan struct{} { return c.changed }

// Signal makes Changed receive.
func (c *Crew) Signal() { c.changed.Raise() }

// Close stops the work and waits for it. What is unfinished stays in the machines' journals.
func (c *Crew) Close() {
	c.stop()
	c.working.Wait()
}

// Worker is one machine, and the work on it.
type Worker struct {
	crew    *Crew
	machine *machine.Machine

	mu sync.Mutex
	// running is set while a goroutine works on the machine.
	running *node.Work
	stuck   error
}

// NewWorker returns an idle Worker. It does no I/O.
func (c *Crew) NewWorker(options machine.Options) *Worker {
	options.OnChange = c.Signal
	return &Worker{crew: c, machine: machine.New(options)}
}

// Resume takes up the work in the machine's journal, if there is any. The caller holds the machine's lock.
func (w *Worker) Resume(ctx context.Context) {
	// A machine that cannot be read is reported by Observe.
	if report, err := w.machine.Report(ctx, nil); err == nil && report.Work != nil {
		w.start(report.Work, w.machine.Resume)
	}
}

// Assign starts an assignment, unless the machine is at work.
func (w *Worker) Assign(assignment fleet.Assignment) {
	w.start(assignment.Work(time.Now()), func(ctx context.Context) error { return w.machine.Apply(ctx, assignment.ForNode()) })
}

func (w *Worker) start(work *node.Work, run func(context.Context) error) {
	if running, _ := w.state(); running != nil {
		return
	}
	w.set(work, nil)
	ctx := w.crew.ctx
	w.crew.working.Go(func() {
		defer w.crew.Signal()
		for {
			switch err := run(ctx); {
			case ctx.Err() != nil:
				return
			case err == nil, errors.Is(err, node.ErrMismatch):
				w.set(nil, nil)
				return
			case !errors.Is(err, machine.ErrRebooting):
				w.set(work, err)
				w.crew.Signal()
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(resumeDelay):
				run = w.machine.Resume
			}
		}
	})
}

func (w *Worker) state() (running *node.Work, stuck error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.running, w.stuck
}

func (w *Worker) set(running *node.Work, stuck error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running, w.stuck = running, stuck
}

// Observe fills in a placed target, and returns the requests that the machine has seen.
func (w *Worker) Observe(ctx context.Context, assessor *fleet.Assessor, target *fleet.Target) node.Requests {
	// This comes first: work that ends during the report is followed by a signal.
	running, stuck := w.state()
	var config *render.Config
	if target.Pool != nil && running == nil {
		config = target.Pool.Config
	}
	report, err := w.machine.Report(ctx, config)
	if report.Work == nil {
		report.Work = running
	}
	if err == nil || running != nil {
		assessor.Assess(target, report)
	}
	if running == nil {
		stuck = err
	}
	if stuck != nil {
		target.Stuck = stuck.Error()
	}
	return report.Requests
}
