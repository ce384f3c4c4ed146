package machine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/internal/wait"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// Guard is what a cluster's node has on the host for the case that a change cuts
// off the process that makes it. Its errors can reach git.
type Guard interface {
	// Install is called before each change that touches the machine.
	Install(ctx context.Context) error
	// Arm starts a timer that outlasts reboots, and ends in FireGuard and Resume.
	Arm(ctx context.Context) error
	// Postpone is called all through a soak, which the timer does not count.
	Postpone(ctx context.Context) error
	// AwaitCluster returns nil once the cluster shows that the node works, by
	// evidence that is newer than the call. Otherwise it says what is missing.
	AwaitCluster(ctx context.Context, evidence Evidence) error
	// Disarm can be called again, and without Arm.
	Disarm(ctx context.Context) error
}

// Evidence is what shows that a node of a cluster works.
type Evidence int

const (
	// Reachable is a new connection to the API server, on which the Node is Ready.
	Reachable Evidence = iota
	// Heartbeat is that, and a sign of life from the kubelet, which gives one only every 10 seconds.
	Heartbeat
)

// vitalUnit matches the units without which a kubelet falls silent: itself, the container runtime and the network.
var vitalUnit = regexp.MustCompile(`(?i)^(kube|k3s|k0s|rke2|microshift|containerd|cri-?o|cri-docker|` +
	`docker|dbus|network|systemd-networkd|systemd-resolved|nmstate|nftables|ip6?tables|firewalld|` +
	`ovs|openvswitch|wg-quick|tailscaled|keepalived|haproxy)`)

// evidence says what must confirm a change. Waiting for a heartbeat takes up to 10 seconds, so it is skipped if
// the change has no soak and restarts nothing that the kubelet depends on.
func (j *journal) evidence() Evidence {
	vital := func(t task) bool { return t.Type == disruption.Reboot || vitalUnit.MatchString(t.Unit) }
	if j.Assignment.Soak > 0 || slices.ContainsFunc(j.forwardTasks(), vital) {
		return Heartbeat
	}
	return Reachable
}

// The guard's decision is the name of one file. Of two processes that rename it
// at once only one succeeds, and neither needs the machine's lock or free space.
const (
	guardArmed     = "work/guard.armed"
	guardConfirmed = "work/guard.confirmed"
	guardFired     = "work/guard.fired"
)

var errUnconfirmed = errors.New("the guard rolled it back, on its timer or started by hand, " +
	"before the agent had confirmed that the node works")

// FireGuard decides against the change in flight, unless that is confirmed or has
// no guard. It needs no lock: whoever runs the change, now or later, rolls it back.
func (m *Machine) FireGuard() error {
	s, err := m.openStore()
	if err != nil {
		return err
	}
	if err := s.move(guardArmed, guardFired); !rootfs.IsAbsent(err) {
		return err
	}
	return nil
}

// guardControl arms and disarms the Guard for one change, and makes the change give way if the guard fires.
type guardControl struct{ *change }

func (gc guardControl) decided(decision string) bool {
	info, err := gc.fs.Stat(gc.store.path(decision))
	return err == nil && info.Kind != rootfs.Absent
}

func (gc guardControl) arm(ctx context.Context) error {
	if gc.guard == nil {
		return nil
	}
	if err := gc.guard.Install(ctx); err != nil {
		return fmt.Errorf("installing the guard: %w", err)
	}
	risky := func(t task) bool { return t.Type == disruption.Restart || t.Type == disruption.Reboot }
	if !slices.ContainsFunc(gc.journal.forwardTasks(), risky) {
		return nil
	}
	gc.work.Guarded = true
	if err := gc.save(); err != nil {
		return err
	}
	_, err := gc.store.putOnce(guardArmed, func(io.Writer) error { return nil })
	if err == nil {
		err = gc.guard.Arm(ctx)
	}
	if err != nil {
		return fmt.Errorf("arming the guard: %w", err)
	}
	return nil
}

func (gc guardControl) disarm(ctx context.Context) error {
	if !gc.work.Guarded || gc.guard == nil {
		return nil
	}
	return gc.guard.Disarm(ctx)
}

// guarded makes a forward phase give way to the guard, also in the middle of a wait.
// A reboot that has been asked for cannot be called back, so the rollback comes after it.
func (gc guardControl) guarded(do func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		switch {
		case !gc.work.Guarded, gc.work.Step == node.Rebooting:
			return do(ctx)
		case gc.decided(guardConfirmed):
			return gc.enter(phaseCommit)
		case gc.decided(guardFired):
			return gc.fail(ctx, errUnconfirmed)
		}
		watched, stop := context.WithCancel(ctx)
		defer stop()
		go func() {
			defer stop()
			for wait.For(watched, gc.timeouts.poll) == nil {
				if gc.decided(guardFired) {
					return
				}
			}
		}()
		err := do(watched)
		switch {
		case err == nil, ctx.Err() != nil, watched.Err() == nil:
			return err
		case errors.Is(err, errUnconfirmed):
			return gc.fail(ctx, err)
		}
		// The phase was cut short, and its next round finds out why.
		return nil
	}
}

func (gc guardControl) awaitCluster(ctx context.Context) error {
	if !gc.work.Guarded {
		return nil
	}
	if gc.guard == nil {
		return errUnconfirmed
	}
	if err := gc.guard.AwaitCluster(ctx, gc.journal.evidence()); err != nil {
		return fmt.Errorf("%w: %w", errUnconfirmed, err)
	}
	return nil
}

func (gc guardControl) postpone(ctx context.Context) {
	if !gc.work.Guarded {
		return
	}
	if err := gc.guard.Postpone(ctx); err != nil && ctx.Err() == nil {
		gc.log.Warn("could not postpone the guard", "error", err)
	}
}

func (gc guardControl) confirm() error {
	if !gc.work.Guarded {
		return nil
	}
	if err := gc.store.move(guardArmed, guardConfirmed); err != nil {
		return bookkeepingError{fmt.Errorf("confirming the change: %w", err)}
	}
	if !gc.decided(guardConfirmed) {
		return errUnconfirmed
	}
	return nil
}
