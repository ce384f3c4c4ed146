package guard

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/worker"
	"github.com/simmer-gitops/simmer/internal/wait"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// hangGrace is how long simmer.service may hold the machine after the guard has fired, and not begin to roll back.
const hangGrace = 30 * time.Second

// awaitLock returns no lock and no error if its holder has ended the change.
func awaitLock(ctx context.Context, m *machine.Machine, options machine.Options) (io.Closer, error) {
	since := time.Now()
	for first := true; ; first = false {
		lock, err := worker.LockHost(options.Root)
		if err == nil {
			return lock, nil
		}
		if first {
			options.Log.Info("Simmer holds this machine, and rolls back what is not confirmed; standing by in case it ends")
			options.Log.Debug("the lock is taken", "reason", err)
		}
		if report, err := m.Report(ctx, nil); err != nil || report.Work == nil {
			return nil, err
		}
		if time.Since(since) > hangGrace {
			restartHungService(ctx, m, options)
			since = time.Now()
			continue
		}
		if err := wait.For(ctx, retryInterval); err != nil {
			return nil, err
		}
	}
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

// LockAfterGuard is worker.LockHost for the loop of a host. It waits for a guard that holds the machine, since the
// rollback may have just started simmer.service, and now watches whether that stays up.
func LockAfterGuard(ctx context.Context, root string, units machine.Units) (io.Closer, error) {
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
