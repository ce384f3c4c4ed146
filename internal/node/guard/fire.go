package guard

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/simmer-gitops/simmer/internal/node/machine"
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
