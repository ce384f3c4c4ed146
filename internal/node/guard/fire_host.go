package guard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"syscall"
	"time"

	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/worker"
	"github.com/simmer-gitops/simmer/internal/wait"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// hangGrace is how long simmer.service may hold the machine after the guard has fired, and not begin to roll back.
const hangGrace = 30 * time.Second

// FireOnHost is Fire for the host of that name. A change that no simmer.service can be expected to confirm is not
// decided against, but taken over: one that removes Simmer, or that a command such as `simmer run --once` began.
func FireOnHost(ctx context.Context, root, name string, system machine.System, log *slog.Logger) error {
	self := firedHost{NewHost(Options{Root: root, System: system}, Command{}, log)}
	return fire(ctx, machine.Options{Root: root, Node: name, System: system, Guard: self, Log: log})
}

// firedHost is the Host as simmer-guard.service uses it, which must not stop itself.
type firedHost struct{ *Host }

func (f firedHost) Disarm(ctx context.Context) error { return f.stop(ctx) }

func (f firedHost) Uninstall(ctx context.Context) error { return f.uninstall(ctx) }

// Postpone has nothing to do, since the timer has run out.
func (firedHost) Postpone(context.Context) error { return nil }

// AwaitEvidence probes with the command that began the change.
func (f firedHost) AwaitEvidence(ctx context.Context, evidence machine.Evidence) error {
	stored, err := f.readCommand()
	if err != nil {
		f.log.Warn("the command that began the change cannot be read", "error", err)
		return errors.New("no Simmer was running to confirm it")
	}
	options := f.options
	options.Timeout = stored.Timeout
	return NewHost(options, stored.Command, f.log).AwaitEvidence(ctx, evidence)
}

// Explain tells from the state of simmer.service why that has left the machine to the guard.
func (f firedHost) Explain(ctx context.Context) error {
	// A service that fails as soon as it starts is active for a moment each time, with no trace of the last failure.
	const looks, interval = 10, 300 * time.Millisecond
	var state machine.UnitState
	for range looks {
		var err error
		state, err = f.options.System.Unit(ctx, node.SimmerUnit)
		if err != nil {
			return fmt.Errorf("Simmer did not confirm it, and systemd does not say why: %w", err)
		}
		if state.ActiveState != "active" || wait.For(ctx, interval) != nil {
			break
		}
	}
	// This unit runs the same binary, and simmer.service starts after it.
	const ownSettleUnit = "simmer-settle.service"
	settle, err := f.options.System.Unit(ctx, ownSettleUnit)
	if err == nil && state.HasJob && state.Failure == "" && settle.ActiveState == "activating" {
		return keptFromStarting("waits for "+ownSettleUnit+", which hangs", ownSettleUnit)
	}
	return serviceFault(state)
}

// serviceFault says why a simmer.service in this state has not taken up a change.
func serviceFault(state machine.UnitState) error {
	var fault string
	switch {
	case state.Failure != "":
		fault = "did not start: " + state.Failure
	case state.Skipped:
		fault = "did not start: a condition is not met"
	case state.ActiveState == "active":
		fault = "was started, but hangs or was too slow to take up the change"
	case state.ActiveState == "activating" && state.Restarts > 0:
		fault = "exits as soon as it starts"
	case state.ActiveState == "activating" || state.HasJob:
		fault = "was still waiting to start"
	default:
		// Somebody may have stopped it.
		return fmt.Errorf("%s was not running to confirm it", node.SimmerUnit)
	}
	return keptFromStarting(fault, "simmer")
}

// restartHungService takes the machine from a simmer.service that holds it and does not roll back.
func restartHungService(ctx context.Context, m *machine.Machine, options machine.Options) {
	change, err := m.ServiceChange(ctx)
	if err == nil && change.AwaitsRollback {
		options.Log.Warn("Simmer holds this machine and does not roll back; restarting it")
		err = options.System.Restart(ctx, node.SimmerUnit)
	}
	if err != nil && ctx.Err() == nil {
		options.Log.Warn("could not take the machine over", "error", err)
	}
}

// failedStart is the guard in a simmer.service that cannot start its loop.
type failedStart struct{ firedHost }

// Explain leaves out the real error, which can quote a setting.
func (failedStart) Explain(context.Context) error {
	reason := errors.New("it kept Simmer from starting (`journalctl -u simmer` on the host says why)")
	return machine.ConfigError{Err: reason}
}

func (f failedStart) AwaitEvidence(ctx context.Context, _ machine.Evidence) error {
	return f.Explain(ctx)
}

// FireAtFailedStart rolls back the change in flight without waiting for the timer. It is for a simmer.service that
// could not start its loop because of cause. The options have no Guard.
func FireAtFailedStart(ctx context.Context, options machine.Options, cause error) error {
	if errors.Is(cause, worker.ErrLocked) {
		return nil
	}
	lock, err := worker.LockHost(options.Root)
	if err != nil {
		return err
	}
	defer lock.Close()
	host := NewHost(Options{Root: options.Root, System: options.System}, Command{}, options.Log)
	options.Guard = failedStart{firedHost{host}}
	m := machine.New(options)
	change, err := m.ServiceChange(ctx)
	if err != nil {
		return err
	}
	// An address to listen on, or a mount, can come later in a boot. If it never does, the timer fires.
	if _, fromSystem := errors.AsType[syscall.Errno](cause); fromSystem && change.Booted {
		return nil
	}
	if err := m.FireGuard(); err != nil {
		return err
	}
	if err := m.Resume(ctx); !errors.Is(err, machine.ErrRebooting) {
		return err
	}
	return nil
}

// LockHost is worker.LockHost for the loop of a host. It waits for a guard that holds the machine, since the rollback
// may have just started simmer.service, and now watches whether that stays up.
func LockHost(ctx context.Context, root string, units machine.Units) (io.Closer, error) {
	for {
		// The guard is looked at first, or it could end between the two steps and leave a lock that was free untaken.
		state, unitErr := units.Unit(ctx, serviceUnit)
		lock, err := worker.LockHost(root)
		if !errors.Is(err, worker.ErrLocked) || unitErr != nil || !state.Exists || state.ActiveState != "active" {
			return lock, err
		}
		if err := wait.For(ctx, retryInterval); err != nil {
			return nil, err
		}
	}
}
