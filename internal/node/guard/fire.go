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

func (firedTimer) AwaitCluster(context.Context, machine.Evidence) error {
	return errors.New("only the agent can reach the cluster")
}

func (f firedTimer) Disarm(ctx context.Context) error { return f.stop(ctx) }

// Fire decides against the change in flight, unless it has been confirmed, and
// sees it to its end. While an agent holds the machine, the agent does that
// work, and Fire stands by to take over.
func Fire(ctx context.Context, root, node string, system machine.System, log *slog.Logger) error {
	self := firedTimer{New(Options{Root: root, Node: node, System: system})}
	m := machine.New(machine.Options{Root: root, Node: node, System: system, Guard: self, Log: log})
	if err := m.FireGuard(); err != nil {
		return err
	}
	lock, err := awaitLock(ctx, root, m, log)
	if lock == nil {
		return err
	}
	defer lock.Close()
	for {
		switch err := m.Resume(ctx); {
		case err == nil:
			return self.Disarm(ctx)
		case !errors.Is(err, machine.ErrRebooting):
			return err
		}
		if err := wait.For(ctx, retryInterval); err != nil {
			return err
		}
	}
}

// awaitLock returns no lock and no error if its holder has ended the change.
func awaitLock(ctx context.Context, root string, m *machine.Machine, log *slog.Logger) (io.Closer, error) {
	for first := true; ; first = false {
		lock, err := worker.LockHost(root)
		if err == nil {
			return lock, nil
		}
		if first {
			log.Info("the agent holds this machine, and rolls back what is not confirmed; standing by in case it ends")
			log.Debug("the lock is taken", "reason", err)
		}
		if report, err := m.Report(ctx, nil); err != nil || report.Work == nil {
			return nil, err
		}
		if err := wait.For(ctx, retryInterval); err != nil {
			return nil, err
		}
	}
}
