package machine

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// fakeHostGuard runs in the fake system's simmer.service.
type fakeHostGuard struct{ *fakeSystem }

func (f fakeHostGuard) ServiceInvocation(context.Context) (string, error) {
	return f.units[node.SimmerUnit].Invocation, nil
}

func (fakeHostGuard) Explain(context.Context) error     { return nil }
func (f fakeHostGuard) Uninstall(context.Context) error { return f.do("Uninstall", nothing) }

func guardedHost(t *testing.T) (*box, *fakeSystem) {
	b := newBox(t)
	f := b.fake("app.service", node.SimmerUnit)
	b.put("/etc/app.conf", "old", 0o644)
	b.machine.guard = fakeHostGuard{f}
	b.apply(config(file("/etc/app.conf", "old")))
	require.Empty(t, f.calls, "adoption installs no guard")
	return b, f
}

func TestEveryChangeOfAHostIsGuarded(t *testing.T) {
	for action, calls := range map[string][]string{
		"None":               {"Install", "Arm", "AwaitEvidence", "Disarm"},
		"Reload app.service": {"Install", "Arm", "Reload app.service", "AwaitEvidence", "Disarm"},
	} {
		b, f := guardedHost(t)
		b.apply(config(file("/etc/app.conf", "new")), action)
		assert.Equal(t, calls, f.calls)
	}
}

func TestOnlyWhatAnOutageExplainsEarnsARetry(t *testing.T) {
	for reason, retry := range map[error]bool{errors.New("no answer"): true, ConfigError{errors.New("no binary")}: false} {
		b, f := guardedHost(t)
		f.cluster = func(context.Context) error { return reason }
		assert.Contains(t, b.refuse(config(file("/etc/app.conf", "new")), "None"), reason.Error())
		assert.Equal(t, retry, b.report(nil).Failure.Retry, reason)
		assert.NotContains(t, f.calls, "Restart "+node.SimmerUnit)
	}
}

// slowCheck is a host's guard and system whose check lasts until the guard has been postponed.
type slowCheck struct {
	fakeHostGuard
	postponed chan struct{}
}

func (s slowCheck) RunCheck(ctx context.Context, _ disruption.Check) (string, error) {
	select {
	case <-s.postponed:
		return "", nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (s slowCheck) Postpone(context.Context) error {
	select {
	case s.postponed <- struct{}{}:
	default:
	}
	return nil
}

func TestASlowCheckPostponesTheGuard(t *testing.T) {
	b, f := guardedHost(t)
	slow := slowCheck{fakeHostGuard{f}, make(chan struct{})}
	b.machine.system = slow
	b.machine.guard = slow
	b.machine.timeouts.postpone = time.Millisecond
	assignment := b.plan(config(file("/etc/app.conf", "new")), "None")
	assignment.Checks = []disruption.Check{{Command: []string{"slow"}, Timeout: time.Hour}}
	assert.Nil(t, b.run(assignment).Failure)
}

func TestSimmerThatKeepsCrashingIsRolledBackAndRestarted(t *testing.T) {
	b, f := guardedHost(t)
	crashes := 0
	untilCrash := func() context.Context {
		ctx, crash := context.WithCancel(t.Context())
		t.Cleanup(crash)
		f.cluster = func(context.Context) error {
			crashes++
			crash()
			return errors.Join(ctx.Err(), f.start(node.SimmerUnit))
		}
		return ctx
	}
	err := b.machine.Apply(untilCrash(), b.plan(config(file("/etc/app.conf", "new")), "None"))
	for err != nil && crashes < 2*mostServiceStarts {
		err = b.machine.Resume(untilCrash())
	}
	require.NoError(t, err)
	assert.Contains(t, b.report(nil).Failure.Cause, "simmer.service keeps crashing")
	assert.Equal(t, "old", b.read("/etc/app.conf"))
	assert.Equal(t, []string{"Restart " + node.SimmerUnit, "Disarm"}, f.calls[len(f.calls)-2:])
}
