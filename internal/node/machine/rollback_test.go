package machine

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

func app(text string) *render.Config { return config(file("/etc/app.conf", text)) }

func runningApp(t *testing.T) (*box, *fakeSystem) {
	b := newBox(t)
	f := b.fake("app.service", "kubelet.service", "simmer.service")
	b.apply(app("good"), "Restart app.service")
	f.calls = nil
	return b, f
}

func TestFailureIsUndoneAndRevertClearsIt(t *testing.T) {
	b, f := runningApp(t)
	a := b.plan(app("broken"), "Reload app.service")
	a.Requests = node.Requests{Retry: 2}
	report := b.run(a)

	assert.Equal(t, []string{"Reload app.service", "Restart app.service"}, f.calls, "a reload cannot bring back a service that has died")
	assert.Equal(t, "good", f.units["app.service"].loaded)
	assert.Equal(t, &node.Failure{
		Config: a.To.ID, Revision: a.To.Revision(), Level: disruption.LevelReload,
		Cause: "Reload app.service failed: the job failed", At: report.Failure.At,
	}, report.Failure)
	assert.Equal(t, a.Requests, report.Requests)
	assert.Empty(t, report.Group)

	revert := b.plan(app("good"))
	require.Empty(t, revert.Write)
	report = b.run(revert)
	assert.Nil(t, report.Failure)
	assert.Equal(t, revert.Group, report.Group)
}

func TestDegradedNodeIsOwedItsActions(t *testing.T) {
	b, f := runningApp(t)
	f.units["app.service"].then = func(state *UnitState) { state.ActiveState = "failed" }
	failure := b.run(b.plan(app("new"), "Restart app.service")).Failure
	assert.True(t, failure.Degraded)
	assert.Equal(t, parseActions("Restart app.service"), failure.Owed)

	failure = b.run(b.plan(app("new"), "Restart app.service", "Restart typo.service")).Failure
	assert.True(t, failure.Degraded, "a failed check cures nothing")
	assert.Equal(t, parseActions("Restart app.service"), failure.Owed)

	f.units["app.service"].then = nil
	b.apply(app("good"), "Restart app.service")
}

func TestFailedActionBackIsOwedIfItsChangeTookEffect(t *testing.T) {
	b, f := runningApp(t)
	f.check = func() (string, error) {
		f.errs["Reload app.service"] = errors.New("busy")
		return "", assert.AnError
	}
	a := b.plan(app("new"), "Reload app.service")
	a.Checks = []disruption.Check{{Command: []string{"probe"}}}
	for range 2 {
		failure := b.run(a).Failure
		assert.Equal(t, "new", f.units["app.service"].loaded)
		assert.Contains(t, failure.Cause, "on the way back, Reload app.service failed: busy")
		assert.True(t, failure.Degraded)
		assert.Equal(t, parseActions("Reload app.service"), failure.Owed)
	}
	clear(f.errs)
	b.apply(app("good"), "Reload app.service")

	f.errs["Reload app.service"] = errors.New("busy")
	failure := b.run(b.plan(app("new"), "Reload app.service")).Failure
	assert.Equal(t, "Reload app.service failed: busy; on the way back, Reload app.service failed: busy", failure.Cause)
	assert.False(t, failure.Degraded)
	assert.Empty(t, failure.Owed)
}

func TestMismatchWritesNothing(t *testing.T) {
	b := newBox(t)
	require.ErrorIs(t, b.machine.Apply(t.Context(), node.Assignment{From: "other", To: app("x")}), node.ErrMismatch)
	require.NoError(t, b.machine.Resume(t.Context()))
	require.NoError(t, b.machine.Settle(t.Context()))
	assert.Nil(t, b.report(app("x")).Current)
	assert.NoDirExists(t, b.root)

	b.fake()
	a := b.plan(app("x"), "Reboot")
	require.ErrorIs(t, b.machine.Apply(t.Context(), a), ErrRebooting)
	require.ErrorIs(t, b.machine.Apply(t.Context(), a), node.ErrMismatch)
}

func TestOrderOfSteps(t *testing.T) {
	b, f := runningApp(t)
	var steps []node.Step
	b.machine.onChange = func() {
		if work := b.report(nil).Work; work != nil {
			steps = append(steps, work.Step)
		}
	}
	f.step = func() {
		if len(f.calls) == 1 && len(steps) == 1 {
			assert.Equal(t, "good", b.read("/etc/app.conf"), "the drain comes before the first write")
		}
	}
	b.apply(app("new"), "Drain", "Restart simmer.service", "Restart kubelet.service", "Restart app.service")
	assert.Equal(t, []string{"Drain", "Restart app.service", "Restart kubelet.service", "Restart simmer.service"}, f.calls)
	assert.Equal(t, []node.Step{node.Preparing, node.Writing, node.Acting, node.Verifying}, steps)
}

func TestRebootUnderWayIsNotDone(t *testing.T) {
	b, f := runningApp(t)
	require.ErrorIs(t, b.machine.Apply(t.Context(), b.plan(app("new"), "Reboot")), ErrRebooting)
	require.ErrorIs(t, b.machine.Resume(t.Context()), ErrRebooting)
	assert.Equal(t, node.Rebooting, b.report(nil).Work.Step)

	b.machine.timeouts.reboot = 0
	require.NoError(t, b.machine.Resume(t.Context()))
	assert.Contains(t, b.report(nil).Failure.Cause, "has not happened")
	assert.Equal(t, []string{"Reboot"}, f.calls)
	assert.Equal(t, "good", b.read("/etc/app.conf"))
}

func TestFailedCheckAfterARebootRebootsBack(t *testing.T) {
	b, f := runningApp(t)
	f.check = func() (string, error) { return "output with hunter2secret", errors.New("exit status 1") }
	a := b.plan(app("new"), "Reboot")
	a.To.Secrets = map[string]render.Secret{"token": render.Secret("hunter2secret\n")}
	a.Checks = []disruption.Check{{Command: []string{"curl", "-u", "me:password"}}}

	failure := b.run(a).Failure
	assert.Equal(t, "check 1 (curl) failed; its output is in Simmer's log on the node, which in a cluster is the agent's", failure.Cause)
	assert.False(t, failure.Degraded)
	assert.Equal(t, 2, f.reboots)
	assert.Equal(t, "good", f.units["app.service"].loaded)
	assert.Contains(t, b.log.String(), "output with (redacted)")
	assert.NotContains(t, b.log.String(), "hunter2secret")
}

func TestCheckIsTriedUntilItsTimeout(t *testing.T) {
	b, f := runningApp(t)
	tries := 0
	f.check = func() (string, error) {
		tries++
		if tries < 3 {
			return "", assert.AnError
		}
		return "", nil
	}
	a := b.plan(app("new"), "Restart app.service")
	a.Checks = []disruption.Check{{HTTP: "http://localhost/", Timeout: time.Hour}}
	assert.Nil(t, b.run(a).Failure)
}

func TestANewMachineWithNothingToWriteIsChecked(t *testing.T) {
	b, f := runningApp(t)
	f.check = func() (string, error) { return "", assert.AnError }
	a := b.plan(app("new"), "None")
	a.Write, a.Checks = nil, []disruption.Check{{HTTP: "http://localhost/", Timeout: time.Millisecond}}
	assert.NotNil(t, b.run(a).Failure)
}

func TestCrashDuringTheSoakFails(t *testing.T) {
	b, f := runningApp(t)
	looks := 0
	f.units["app.service"].then = func(state *UnitState) {
		looks++
		if looks == 8 {
			state.Restarts++
		}
	}
	a := b.plan(app("new"), "Restart app.service")
	a.Soak = time.Hour
	assert.Contains(t, b.run(a).Failure.Cause, "unit app.service keeps crashing")
}

func TestHealthOfAUnit(t *testing.T) {
	for name, test := range map[string]struct {
		state   UnitState
		booting bool
		up      bool
		fault   string
	}{
		"active":                  {state: UnitState{ActiveState: "active"}, up: true},
		"starting":                {state: UnitState{ActiveState: "activating"}},
		"queued":                  {state: UnitState{ActiveState: "inactive", HasJob: true, Oneshot: true}},
		"finished oneshot":        {state: UnitState{ActiveState: "inactive", Oneshot: true}, up: true},
		"failed oneshot":          {state: UnitState{ActiveState: "failed", Oneshot: true}, fault: "has failed"},
		"skipped by condition":    {state: UnitState{ActiveState: "inactive", Skipped: true}, up: true},
		"waits for its socket":    {state: UnitState{ActiveState: "inactive", Triggered: true}, up: true},
		"stopped":                 {state: UnitState{ActiveState: "inactive"}, fault: "has stopped"},
		"not yet started at boot": {state: UnitState{ActiveState: "inactive"}, booting: true},
		"crashed":                 {state: UnitState{ActiveState: "active", Restarts: 1}, fault: "keeps crashing"},
		"just crashed at boot":    {state: UnitState{ActiveState: "active", Restarts: 1}, booting: true},
		"crash loop at boot":      {state: UnitState{ActiveState: "active", Restarts: 11}, booting: true, fault: "keeps crashing"},
	} {
		w := watch{mustRun: true}
		up, fault := w.observe(test.state, test.booting, time.Second, time.Unix(1, 0))
		assert.Equal(t, test.up, up, name)
		assert.Equal(t, test.fault, fault, name)
	}
}

func TestRollbackLosesNoDataOfTheNewService(t *testing.T) {
	b, f := runningApp(t)
	b.put("/etc/was-file", "original", 0o644)
	f.step = func() {
		if len(f.calls) == 1 && b.stat("/etc/was-file").IsDir() {
			b.put("/etc/was-file/data", "rows", 0o644)
			b.put("/srv/new/data", "rows", 0o644)
		}
	}
	to := config(file("/etc/app.conf", "broken"), directory("/etc/was-file", nil), directory("/srv/new", nil))
	require.NotNil(t, b.run(b.plan(to, "Restart app.service")).Failure)
	assert.Equal(t, "original", b.read("/etc/was-file"))
	assert.Equal(t, "rows", b.read("/srv/new/data"))
	aside, _ := filepath.Glob(b.path("/etc/.was-file.simmer-*/data"))
	assert.Len(t, aside, 1)
}

func TestSimulatedActions(t *testing.T) {
	b := newBox(t)
	b.apply(config(enabled("old.service", service(""))), "None")
	b.apply(app("1"), "Drain", "Restart old.service", "Reload app.service")
	b.apply(app("2"), "Reboot")
	assert.Equal(t, []string{"Drain", "Restart old.service", "Reload app.service", "Reboot"}, b.actions())

	for listed, test := range map[string]struct{ actions, logged []string }{
		"Restart b.service": {
			[]string{"Restart a.service", "Restart b.service"},
			[]string{"Restart a.service", "Restart b.service", "Restart a.service", "Restart b.service"},
		},
		"Reboot": {[]string{"Reboot"}, []string{"Reboot"}},
		"Drain":  {[]string{"Drain", "Restart a.service"}, []string{"Drain"}},
	} {
		require.NoError(t, os.Remove(filepath.Join(b.dir, actionsFile)))
		require.NoError(t, os.WriteFile(filepath.Join(b.dir, failFile), []byte("\ufeff"+listed+" \r\n\r\n"), 0o600))
		assert.Contains(t, b.refuse(app("3"), test.actions...), listed+" failed")
		assert.Equal(t, test.logged, b.actions())
		assert.False(t, b.report(nil).Failure.Degraded)
	}
}

// killedInAction ends the process as soon as an action is in the sandbox's log, before its result is heard.
type killedInAction struct {
	System
	kill context.CancelFunc
}

func (k killedInAction) Announce(ctx context.Context, action disruption.Action) error {
	_ = k.System.Announce(ctx, action)
	k.kill()
	return ctx.Err()
}

func TestAKillDoesNotHideASandboxsFailedAction(t *testing.T) {
	for _, action := range []string{"Restart a.service", "Reload a.service", "DaemonReload", "Reboot"} {
		b := newBox(t)
		b.apply(app("1"))
		require.NoError(t, os.WriteFile(filepath.Join(b.dir, failFile), []byte(action), 0o600))
		ctx, kill := context.WithCancel(t.Context())
		b.use(killedInAction{Simulated(b.dir), kill})
		require.ErrorIs(t, b.machine.Apply(ctx, b.plan(app("2"), action)), context.Canceled, action)
		b.use(Simulated(b.dir))
		require.NoError(t, b.machine.Resume(t.Context()), action)
		report := b.report(nil)
		require.NotNil(t, report.Failure, action)
		assert.Equal(t, app("1").ID, report.Current.ID, action)
	}
}
