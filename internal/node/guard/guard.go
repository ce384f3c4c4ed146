// Package guard rolls a change back on a host or a cluster's node when no Simmer is left there to do so. It is a
// systemd timer with its own copy of the program, and the unit that settles a change after a power cut.
// The machine's journal decides between confirming and firing.
//
// A cluster's agent brings its own evidence that the node works. On a host (host.go) the evidence is a probe: a
// second Simmer, started as newly configured, that reaches the repository and exits (probe*.go).
package guard

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

// Options describe the host and its guard.
type Options struct {
	// Root is where the host's "/" is.
	Root string
	// Node goes into a unit file, so it must be a valid name of a Node. It is "" on a host, which keeps its own name.
	Node   string
	System machine.System
	// Program is a static simmer, as this process sees it.
	Program string
	Timeout time.Duration
	// AwaitEvidence returns nil once the node has shown that it works. NewHost sets it itself.
	AwaitEvidence func(context.Context, machine.Evidence) error
}

// Timer is a machine.Guard. It is used by one goroutine at a time.
type Timer struct {
	options Options
	fs      *rootfs.FS
	// installed is the host's copy of the program, when it was last known to be right.
	installed rootfs.Stamp
	started   time.Time
	// needsDaemonReload is set while systemd may hold an earlier text of a unit. It finds a new unit by itself.
	needsDaemonReload bool
}

// New does no I/O.
func New(options Options) *Timer {
	return &Timer{options: options, fs: &rootfs.FS{Root: options.Root}}
}

// Arm starts the timer, and has each later boot start it too.
func (t *Timer) Arm(ctx context.Context) error {
	if t.needsDaemonReload {
		if err := t.options.System.DaemonReload(ctx); err != nil {
			return err
		}
		t.needsDaemonReload = false
	}
	if err := t.enable(ctx, timerUnit); err != nil {
		return err
	}
	return t.start(ctx)
}

func (t *Timer) start(ctx context.Context) error {
	t.started = time.Now()
	return t.options.System.Restart(ctx, timerUnit)
}

// Postpone starts the timer afresh, if it has run for a while.
func (t *Timer) Postpone(ctx context.Context) error {
	if time.Since(t.started) < t.options.Timeout/4 {
		return nil
	}
	return t.start(ctx)
}

// AwaitEvidence has a deadline of its own, in case somebody has stopped the timer.
func (t *Timer) AwaitEvidence(ctx context.Context, evidence machine.Evidence) error {
	ctx, cancel := context.WithTimeout(ctx, t.options.Timeout)
	defer cancel()
	return t.options.AwaitEvidence(ctx, evidence)
}

// Disarm also stops a guard that has fired and waits for the machine, so that it cannot meet the next change.
func (t *Timer) Disarm(ctx context.Context) error {
	if err := t.stop(ctx); err != nil {
		return err
	}
	return t.options.System.Stop(ctx, serviceUnit)
}

func (t *Timer) stop(ctx context.Context) error {
	if err := errors.Join(t.disable(timerUnit), t.options.System.Stop(ctx, timerUnit)); err != nil {
		return fmt.Errorf("stopping %s: %w", timerUnit, err)
	}
	return nil
}
