package main

import (
	"context"
	"errors"
	"syscall"

	"github.com/simmer-gitops/simmer/internal/fleet/factory"
	"github.com/simmer-gitops/simmer/internal/fleet/host"
	"github.com/simmer-gitops/simmer/internal/node/guard"
	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/reconciler"
	"github.com/simmer-gitops/simmer/sources"
)

const unreachable = "Simmer could not reach its repository: "

// probe is `simmer run` as the guard of a host starts it beside the running loop. It goes through the loop's start,
// reaches the repository once, and writes how that went to resultFile. An error means that the loop would not start.
func (f *runFlags) probe(ctx context.Context, c *console, resultFile string) error {
	f.options.Log = c.log()
	if err := f.checkStart(ctx); err != nil {
		return err
	}
	cacheDir, err := f.cacheFolder()
	if err != nil {
		return err
	}
	// The running loop holds the lock of the cache, so the probe only reads it.
	source, err := f.remote.openWith(sources.Options{ReferenceDir: cacheDir, ReadOnly: f.readOnly, Log: f.options.Log})
	if err != nil {
		return err
	}
	defer source.Close()
	f.options.Source = source

	change, err := machine.New(machine.Options{Root: "/", Node: f.options.Host}).ChangeInFlight()
	if err != nil {
		return err
	}
	waiting := guard.Result{Reason: unreachable + "no complete answer came in time", Provisional: true}
	if err := waiting.Write(resultFile); err != nil {
		return err
	}
	err = reconciler.Probe(ctx, f.options, reconciler.ProbeOptions{
		Labels: f.fleet.HostLabels(),
		Traits: host.Traits(),
		Plan:   sources.Commit(change.Plan),
		Push:   !f.readOnly,
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err == nil {
		return guard.Result{Reached: true}.Write(resultFile)
	}
	f.options.Log.Error("the repository cannot be followed with this config", "error", err)
	return failedProbe(err).Write(resultFile)
}

// failedProbe puts an error of reconciler.Probe in words that can go to git.
func failedProbe(err error) guard.Result {
	noCommit, answered := errors.AsType[reconciler.NoCommitError](err)
	switch {
	case answered:
		return guard.Result{Reason: "Simmer found no commit to follow in its repository: " + noCommit.Why, Answered: true}
	case errors.Is(err, reconciler.ErrCannotPush):
		return guard.Result{Reason: "Simmer could not push to its repository: " + sources.Summarize(err)}
	case errors.Is(err, reconciler.ErrCannotDownload):
		return guard.Result{Reason: "Simmer could not load the commit: " + reconciler.ErrCannotDownload.Error()}
	default:
		return guard.Result{Reason: unreachable + sources.Summarize(err)}
	}
}

// checkStart finds what would keep the loop of a host from starting, as far as that can be told beside another.
func (f *runFlags) checkStart(ctx context.Context) error {
	if _, _, err := f.check(); err != nil {
		return err
	}
	if f.fleet.Fleet != "host" {
		return errors.New("with this --fleet, Simmer would no longer manage this host")
	}
	if _, err := factory.ThisMachine(f.options.Log); err != nil {
		return err
	}
	if _, err := f.notify.sinks(f.remote, f.options.Name); err != nil {
		return err
	}
	server, err := f.server.start(ctx, &f.options)
	switch {
	case server != nil:
		return server.Close()
	case errors.Is(err, syscall.EADDRINUSE):
		// The running loop listens there.
		return nil
	default:
		return err
	}
}
