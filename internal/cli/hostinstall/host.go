// Package hostinstall is `simmer install` and `simmer uninstall`: it puts Simmer's binary, units, settings and
// credentials on a running host, and takes them off again.
package hostinstall

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/simmer-gitops/simmer/internal/fleet/host"
	"github.com/simmer-gitops/simmer/internal/node/guard"
	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/internal/node/worker"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

const (
	// localProgram is where SELinux lets systemd execute the binary on CoreOS.
	localProgram = "/usr/local/bin/simmer"
	// optProgram is for Flatcar, where /usr/local is read-only. Earlier installs used it everywhere.
	optProgram = "/opt/bin/simmer"

	settingsDir = "/etc/simmer"
	cacheDir    = "/var/cache/simmer"
)

// Host is the machine that Simmer is installed on.
type Host struct {
	fs     *rootfs.FS
	system machine.System
	lock   io.Closer
}

// Open returns the machine whose "/" is at root. Until it is closed, no other install or uninstall runs there.
func Open(root string, system machine.System) (*Host, error) {
	// This is the test that sd_booted(3) makes.
	if _, err := os.Stat(filepath.Join(root, "run/systemd/system")); err != nil {
		return nil, errors.New("systemd does not run this machine, and Simmer needs it; " +
			"run the command on the host itself, not in a container or a toolbox")
	}
	dir := filepath.Join(root, "run/simmer/install")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := worker.LockDir(dir)
	if err != nil {
		return nil, err
	}
	return &Host{fs: &rootfs.FS{Root: root}, system: system, lock: lock}, nil
}

// Close lets other installs run.
func (h *Host) Close() { h.lock.Close() }

// programPath is where a new binary goes.
func (h *Host) programPath() string { return path.Join(guard.BinDir(h.fs), "simmer") }

// report says which config the machine is on, and whether it is in the middle of a change.
func (h *Host) report(ctx context.Context) (node.Report, error) {
	m, err := h.machine()
	if err != nil {
		return node.Report{}, err
	}
	return m.Report(ctx, nil)
}

// startingConfig returns the config that the host's next change starts from: the one that it is on, or else the one of
// its stamp. It is nil if there is neither.
func (h *Host) startingConfig(ctx context.Context, desired *render.Config) (*render.Config, error) {
	m, err := h.machine()
	if err != nil {
		return nil, err
	}
	report, err := m.Report(ctx, nil)
	if err != nil || report.Current != nil || desired == nil {
		return report.Current, err
	}
	return m.BirthConfig(ctx, desired)
}

func (h *Host) machine() (*machine.Machine, error) {
	name, err := host.DefaultName(h.fs.Root)
	return machine.New(machine.Options{Root: h.fs.Root, Node: name, System: h.system}), err
}

var errChanging = errors.New("this host is in the middle of a change, which simmer.service must finish or roll back; " +
	"try again when `simmer status --fleet host` no longer shows it")

func (h *Host) checkIdle(ctx context.Context) error {
	report, err := h.report(ctx)
	if err == nil && report.Work != nil {
		return errChanging
	}
	return err
}

// whileStopped stops the service, and calls work under the machine's lock. With needsIdle it refuses during a change.
// If it fails, the service runs again if it did before.
func (h *Host) whileStopped(ctx context.Context, needsIdle bool, work func() error) (err error) {
	before, err := h.system.Unit(ctx, node.SimmerUnit)
	if err != nil {
		return err
	}
	if needsIdle {
		if err := h.checkIdle(ctx); err != nil {
			return err
		}
	}
	defer func() {
		if err != nil && isStarted(before) {
			err = errors.Join(err, h.system.Restart(ctx, node.SimmerUnit))
		}
	}()
	if err := h.system.Stop(ctx, node.SimmerUnit); err != nil {
		return err
	}
	lock, err := worker.LockHost(h.fs.Root)
	if err != nil {
		return fmt.Errorf("something other than simmer.service manages this machine, such as a cluster's agent: %w", err)
	}
	defer lock.Close()
	// The service may have begun a change just before it stopped.
	if needsIdle {
		if err := h.checkIdle(ctx); err != nil {
			return err
		}
	}
	return work()
}

// isStarted also holds for a service that keeps failing and restarting.
func isStarted(unit machine.UnitState) bool {
	return unit.ActiveState == "active" || unit.ActiveState == "activating"
}
