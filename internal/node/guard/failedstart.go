package guard

import (
	"context"
	"errors"
	"syscall"

	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/worker"
)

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
