package guard

import (
	"context"
	"errors"
	"log/slog"

	"github.com/simmer-gitops/simmer/internal/node/machine"
)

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
