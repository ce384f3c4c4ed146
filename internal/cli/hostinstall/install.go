package hostinstall

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/internal/wait"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

const pollInterval = 100 * time.Millisecond

var errExits = errors.New("simmer.service does not stay up; `journalctl --unit simmer` says why")

// Apply writes the files, starts the service, and watches it for the time of soak. If any of that fails, it puts the
// host back as it was. It goes on to one of these ends even if the context is cancelled.
//
// The service is stopped meanwhile. It reads its credentials afresh for each call, and would otherwise send
// new ones to the old server.
func (i *Installation) Apply(ctx context.Context, soak time.Duration) error {
	if err := i.checkNothingIsLost(); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	h := i.host
	// A change that no service is carrying on may be waiting for this very install.
	needsIdle := i.wasRunning()
	if err := h.whileStopped(ctx, needsIdle, func() error { return i.write(ctx) }); err != nil {
		return err
	}
	failure := h.start(ctx, soak)
	if failure == nil {
		return nil
	}
	err := h.system.Stop(ctx, node.SimmerUnit)
	err = errors.Join(err, i.undo(ctx, i.edits))
	if isStarted(i.service) {
		err = errors.Join(err, h.system.Restart(ctx, node.SimmerUnit))
	}
	if !i.service.Exists {
		err = errors.Join(err, h.removeAll(cacheDir))
	}
	return undone(failure, err)
}

// write makes all the edits, or none.
func (i *Installation) write(ctx context.Context) error {
	for n, e := range i.edits {
		if err := i.host.write(ctx, e.path, e.new); err != nil {
			return undone(err, i.undo(ctx, i.edits[:n]))
		}
	}
	return nil
}

func (i *Installation) undo(ctx context.Context, edits []edit) (err error) {
	for _, e := range slices.Backward(edits) {
		err = errors.Join(err, i.host.write(ctx, e.path, e.old))
	}
	return errors.Join(err, i.host.system.DaemonReload(ctx))
}

// undone is the error of an installation that has failed, and that was then undone with the result undoErr.
func undone(failure, undoErr error) error {
	if undoErr != nil {
		return fmt.Errorf("%w. Undoing the install has failed too: %w", failure, undoErr)
	}
	return fmt.Errorf("%w. The install was undone", failure)
}

func (h *Host) start(ctx context.Context, soak time.Duration) error {
	if err := h.system.DaemonReload(ctx); err != nil {
		return err
	}
	if err := h.system.Restart(ctx, node.SimmerUnit); err != nil {
		return err
	}
	for deadline := time.Now().Add(soak); ; {
		// A service that is stopping, or a systemd that does not answer, is no failure:
		// Simmer may have begun a change that reboots the host.
		service, err := h.system.Unit(ctx, node.SimmerUnit)
		hasExited := service.ActiveState == "failed" || service.ActiveState == "activating" || service.Restarts > 0
		if err == nil && hasExited {
			return errExits
		}
		if !time.Now().Before(deadline) {
			return nil
		}
		if err := wait.For(ctx, pollInterval); err != nil {
			return err
		}
	}
}
