package guard

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// Host is a machine.HostGuard: the Timer, with a probe of the repository as its evidence.
type Host struct {
	*Timer
	// command is how this process was started.
	command Command
	log     *slog.Logger
}

// NewHost returns the guard for a process that was started by command. It does no I/O.
func NewHost(options Options, command Command, log *slog.Logger) *Host {
	h := &Host{command: command, log: log}
	options.AwaitEvidence = func(ctx context.Context, _ machine.Evidence) error { return h.awaitRepository(ctx) }
	h.Timer = New(options)
	return h
}

// ServiceInvocation counts a simmer.service that has no file, as one from systemd-run, as any other command.
func (h *Host) ServiceInvocation(ctx context.Context) (string, error) {
	own := h.command.getenv("INVOCATION_ID")
	if own == "" {
		return "", nil
	}
	state, err := h.options.System.Unit(ctx, node.SimmerUnit)
	if err != nil || state.Invocation != own {
		return "", err
	}
	unit, err := h.loadService()
	if err != nil || unit.Path == "" {
		return "", err
	}
	return own, nil
}

func (h *Host) loadService() (unitfile.Unit, error) {
	return machine.New(machine.Options{Root: h.options.Root, System: h.options.System}).LoadUnit(node.SimmerUnit)
}

// Arm also leaves the guard the command to probe with, if no service will start Simmer again after a reboot.
func (h *Host) Arm(ctx context.Context) error {
	invocation, err := h.ServiceInvocation(ctx)
	if err == nil && invocation == "" {
		err = h.storeCommand()
	}
	if err != nil {
		return err
	}
	return h.Timer.Arm(ctx)
}

// Explain cannot tell: this Simmer runs, and had not come as far as the probe.
func (h *Host) Explain(context.Context) error { return nil }

// Uninstall removes the guard from the host.
func (h *Host) Uninstall(ctx context.Context) error {
	return Uninstall(ctx, h.options.Root, h.options.System)
}

// keptFromStarting is the reason against a config on which simmer.service has a fault. The log of unit tells more.
func keptFromStarting(fault, unit string) error {
	return machine.ConfigError{Err: fmt.Errorf("it kept Simmer from starting: %s %s (see `journalctl -u %s` on the host)",
		node.SimmerUnit, fault, unit)}
}
