package guard

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/worker"
	"github.com/simmer-gitops/simmer/internal/wait"
)

const retryInterval = time.Second

// firedTimer is the Timer as simmer-guard.service uses it: that cannot confirm a change, and must not stop itself.
type firedTimer struct{ *Timer }

func (firedTimer) AwaitEvidence(context.Context, machine.Evidence) error {
	return errors.New("only the agent can reach the cluster")
}

func (f firedTimer) Disarm(ctx context.Context) error { return f.stop(ctx) }

// Fire decides against the change in flight on a cluster's node, unless it has been confirmed, and sees it to its
// end. While an agent holds the machine, the agent does that work, and Fire stands by to take over.
func Fire(ctx context.Context, root, node string, system machine.System, log *slog.Logger) error {
	self := firedTimer{New(Options{Root: root, Node: node, System: system})}
	return fire(ctx, machine.Options{Root: root, Node: node, System: system, Guard: self, Log: log})
}

func fire(ctx context.Context, options machine.Options) error {
	m := machine.New(options)
	if err := m.FireGuard(); err != nil {
		return err
	}
	lock, err := awaitLock(ctx, m, options)
	if lock == nil {
		return err
	}
	defer lock.Close()
	for {
		switch err := m.Resume(ctx); {
		case err == nil:
			return options.Guard.Disarm(ctx)
		case !errors.Is(err, machine.ErrRebooting):
			return err
		}
		if err := wait.For(ctx, retryInterval); err != nil {
			return err
		}
	}
}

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
