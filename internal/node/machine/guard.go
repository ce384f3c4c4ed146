package machine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sync"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/internal/wait"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// Guard is what a host or a cluster's node has for the case that a change cuts off the process that makes it.
// A host's is a HostGuard. Its errors can reach git.
type Guard interface {
	// Install is called before each change that touches the machine.
	Install(ctx context.Context) error
	// Arm starts a timer that outlasts reboots, and ends in FireGuard and Resume.
	Arm(ctx context.Context) error
	// Postpone is called all through a soak, and through each wait that has a limit of its own.
	Postpone(ctx context.Context) error
	// AwaitEvidence returns nil once the node has reached its cluster or its repository, by evidence that is newer
	// than the call. Otherwise it says what is missing, with a ConfigError if that cannot be an outage.
	AwaitEvidence(ctx context.Context, evidence Evidence) error
	// Disarm can be called again, and without Arm.
	Disarm(ctx context.Context) error
}

// Evidence is how much a node must show. A host reaches its repository, whichever is asked for.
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
	if j.Assignment.Soak > 0 || j.ConfirmsOSUpdate || slices.ContainsFunc(j.forwardTasks(), vital) {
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

var (
	// errUnconfirmed is in the cause of a rollback that an outage may explain, and that therefore earns another try.
	errUnconfirmed = errors.New("the guard rolled it back")
	errFired       = fmt.Errorf("%w, on its timer or started by hand, before Simmer had confirmed that the node works",
		errUnconfirmed)
)

// ConfigError is a Guard's reason against a change that no outage explains. The change gets no second try.
type ConfigError struct{ Err error }

func (e ConfigError) Error() string { return e.Err.Error() }

func (e ConfigError) Unwrap() error { return e.Err }

func isConfigError(err error) bool {
	_, found := errors.AsType[ConfigError](err)
	return found
}

// rollbackCause is the cause of a rollback for which the guard gives this reason, or nil if it has none.
func rollbackCause(reason error) error {
	switch {
	case reason == nil:
		return errFired
	case isConfigError(reason):
		return fmt.Errorf("%w; the guard rolled it back", reason)
	default:
		return fmt.Errorf("%w: %w", errUnconfirmed, reason)
	}
}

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

// hasTimer reports whether this process has a guard whose timer was started for the change.
func (gc guardControl) hasTimer() bool {
	return gc.guard != nil && (gc.work.Guarded || gc.work.Host != nil)
}

// needsConfirming reports whether the timer decides against the change. If no Simmer is expected to come back and
// confirm a change on a host, the timer only has the guard take it over.
func (gc guardControl) needsConfirming() bool {
	return gc.work.Guarded || gc.work.byService() && !gc.journal.removesSimmer()
}

func (gc guardControl) arm(ctx context.Context) error {
	host, onHost := gc.guard.(HostGuard)
	if gc.guard == nil || onHost && !gc.journal.touchesMachine() {
		return nil
	}
	if err := gc.guard.Install(ctx); err != nil {
		return fmt.Errorf("installing the guard: %w", err)
	}
	if onHost {
		if err := gc.recordService(ctx, host); err != nil {
			return fmt.Errorf("arming the guard: %w", err)
		}
	} else {
		risky := func(t task) bool { return t.Level().TakesSlot() }
		gc.work.Guarded = slices.ContainsFunc(gc.journal.forwardTasks(), risky) || gc.journal.ConfirmsOSUpdate
	}
	if !gc.hasTimer() {
		return nil
	}
	if err := gc.save(); err != nil {
		return err
	}
	if err := gc.startTimer(ctx); err != nil {
		return fmt.Errorf("arming the guard: %w", err)
	}
	return nil
}

func (gc guardControl) startTimer(ctx context.Context) error {
	if gc.needsConfirming() {
		if _, err := gc.store.putOnce(guardArmed, func(io.Writer) error { return nil }); err != nil {
			return err
		}
	}
	return gc.guard.Arm(ctx)
}

func (gc guardControl) disarm(ctx context.Context) error {
	if !gc.hasTimer() {
		return nil
	}
	return gc.guard.Disarm(ctx)
}

// guarded makes a forward phase give way to the guard, also in the middle of a wait.
// A reboot that has been asked for cannot be called back, so the rollback comes after it.
func (gc guardControl) guarded(do func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		switch {
		case !gc.needsConfirming(), gc.work.Step == node.Rebooting:
			return do(ctx)
		case gc.decided(guardConfirmed):
			return gc.enter(phaseCommit)
		}
		if err := gc.checkService(ctx); err != nil {
			return gc.fail(ctx, err)
		}
		if gc.decided(guardFired) {
			return gc.fail(ctx, rollbackCause(gc.explain(ctx)))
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
		case errors.Is(err, errUnconfirmed), isConfigError(err):
			return gc.fail(ctx, err)
		}
		// The phase was cut short, and its next round finds out why.
		return nil
	}
}

func (gc guardControl) awaitEvidence(ctx context.Context) error {
	switch {
	case !gc.work.Guarded && !gc.mustReachRepository():
		return nil
	case gc.guard == nil:
		return errFired
	}
	if err := gc.guard.AwaitEvidence(ctx, gc.journal.evidence()); err != nil {
		return rollbackCause(err)
	}
	return nil
}

func (gc guardControl) postpone(ctx context.Context) {
	if !gc.hasTimer() {
		return
	}
	if err := gc.guard.Postpone(ctx); err != nil && ctx.Err() == nil {
		gc.log.Warn("could not postpone the guard", "error", err)
	}
}

// postponeMeanwhile keeps the guard from firing during a wait that has a limit of its own, until stop is called.
func (gc guardControl) postponeMeanwhile(ctx context.Context) (stop func()) {
	if gc.rollingBack() {
		return func() {}
	}
	waiting, cancel := context.WithCancel(ctx)
	var postponing sync.WaitGroup
	postponing.Go(func() {
		for wait.For(waiting, gc.timeouts.postpone) == nil {
			gc.postpone(ctx)
		}
	})
	return func() {
		cancel()
		postponing.Wait()
	}
}

func (gc guardControl) confirm() error {
	if !gc.needsConfirming() {
		return nil
	}
	if err := gc.store.move(guardArmed, guardConfirmed); err != nil {
		return bookkeepingError{fmt.Errorf("confirming the change: %w", err)}
	}
	if !gc.decided(guardConfirmed) {
		return errFired
	}
	return nil
}
