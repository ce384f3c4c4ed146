package machine

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

func TestStartAndStopSurviveACrashAtEveryStep(t *testing.T) {
	for _, setting := range []string{"new", "broken"} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			b := newBox(t)
			f := b.fake("app.service")
			from := config(file("/etc/app.conf", "old"), unit(render.Unit{Name: "old.service", Contents: "old"}))
			b.apply(from, "Start old.service", "Restart app.service")
			to := config(file("/etc/app.conf", setting), unit(render.Unit{Name: "new.service", Contents: "new"}))
			plan := b.plan(to, "Stop old.service", "DaemonReload", "Start new.service", "TryRestart app.service")
			want := []string{"Stop old.service", "Start new.service", "Restart app.service"}
			if setting == "broken" {
				want = append(want, "Stop new.service", "Start old.service", "Restart app.service")
			}
			f.calls = nil
			tr := &trial{box: b, fake: f, assignment: plan}
			tr.atEveryStep(tr.applyIt, func(at string) {
				if ch, err := tr.machine.load(); err != nil || ch.work == nil || ch.work.Phase == phaseCheck {
					return
				}
				crashed := tr.fork()
				require.NoError(t, crashed.resume(t.Context()), at)
				require.Equal(t, want, without(crashed.fake.calls, []string{"DaemonReload"}), at)
				require.Equal(t, setting == "broken", crashed.report(nil).Failure != nil, at)
				require.NoError(t, os.RemoveAll(crashed.dir))
			})
			assert.Equal(t, want, without(f.calls, []string{"DaemonReload"}))
		})
	}
}

func TestSandboxLogsEachActionOnce(t *testing.T) {
	b := newBox(t)
	b.apply(config(enabled("old.service", service(""))))
	plan := []string{
		"Stop old.service", "Stop x.service (user 1000)", "DaemonReload", "DaemonReload (user nobody-yet)", "TryRestart chronyd.service",
		"Start new.timer", "Start default.target (user nobody-yet)", "Restart web.service (user core)",
	}
	failing := filepath.Join(b.dir, failFile)
	require.NoError(t, os.WriteFile(failing, []byte("Start default.target (user nobody-yet)"), 0o600))
	assert.Contains(t, b.refuse(app("1"), plan...), "Start default.target (user nobody-yet) failed")
	assert.Equal(t, append(plan[:7:7],
		"Stop default.target (user nobody-yet)", "Stop new.timer",
		"DaemonReload", "DaemonReload (user nobody-yet)", "Start x.service (user 1000)", "Start old.service",
		"TryRestart chronyd.service", "Restart web.service (user core)",
	), b.actions())
	assert.False(t, b.report(nil).Failure.Degraded)

	require.NoError(t, os.Remove(failing))
	require.NoError(t, os.Remove(filepath.Join(b.dir, actionsFile)))
	b.apply(app("1"), plan...)
	assert.Equal(t, plan, b.actions())
}

func TestStopOfSimmerWaitsForTheCommit(t *testing.T) {
	b, f := runningApp(t)
	f.step = func() {
		if len(f.calls) == 2 && !f.units["simmer.service"].running() {
			assert.Equal(t, app("new").ID, b.report(nil).Current.ID)
		}
	}
	b.apply(app("new"), "Stop simmer.service", "Restart app.service")
	assert.Equal(t, []string{"Restart app.service", "Stop simmer.service"}, f.calls)
}

func TestWhatARollbackCannotStartOrStopIsOwed(t *testing.T) {
	b, f := runningApp(t)
	f.errs["Start kubelet.service"] = assert.AnError
	failure := b.run(b.plan(app("broken"), "Stop kubelet.service", "TryRestart app.service")).Failure
	assert.True(t, failure.Degraded)
	assert.Equal(t, parseActions("Restart kubelet.service"), failure.Owed)

	failure = b.run(b.plan(app("broken"), "TryRestart app.service", "Restart kubelet.service")).Failure
	assert.False(t, failure.Degraded)
	assert.True(t, f.units["kubelet.service"].running(), "it was stopped before this change, but should have run")

	f.units["extra.service"] = &fakeUnit{UnitState: UnitState{Exists: true, ActiveState: "inactive"}}
	f.errs["Stop extra.service"] = assert.AnError
	failure = b.run(b.plan(app("broken"), "Start extra.service", "TryRestart app.service")).Failure
	assert.True(t, failure.Degraded)
	assert.Equal(t, parseActions("Stop extra.service"), failure.Owed)

	clear(f.errs)
	failure = b.run(b.plan(app("broken"), "TryRestart app.service", "Stop extra.service")).Failure
	assert.False(t, failure.Degraded)
	assert.False(t, f.units["extra.service"].running())
}

func TestEachActionThatCanCutANodeOffIsGuarded(t *testing.T) {
	for _, kind := range []disruption.ActionType{disruption.Start, disruption.Stop, disruption.TryRestart} {
		b, f := runningApp(t)
		f.onCluster = true
		b.restart()
		b.apply(app("new"), fmt.Sprint(kind, " app.service"))
		assert.Equal(t, []string{"Install", "Arm"}, f.calls[:2], kind)
	}
}

// journalVersion makes a change, and returns the version that its journal had.
func (b *box) journalVersion(f *fakeSystem, a node.Assignment) (version int) {
	a.Checks = []disruption.Check{{Command: []string{"probe"}}}
	f.check = func() (string, error) {
		ch, err := b.machine.load()
		require.NoError(b.t, err)
		version = ch.journal.Version
		return "", nil
	}
	require.Nil(b.t, b.run(a).Failure)
	return version
}

func TestOlderSimmerRefusesAJournalThatItWouldMisread(t *testing.T) {
	for action, version := range map[string]int{
		"Restart simmer.service": 1, "Reload app.service": 1, "Reboot": 1, "Restart app.service (user core)": 2,
		"Start app.service": 2, "Stop app.service": 2, "TryRestart app.service": 2, "UpdateCATrust": 2,
	} {
		b, f := runningApp(t)
		assert.Equal(t, version, b.journalVersion(f, b.plan(app("new"), action)), action)
	}
}

func TestKubeletKeepsItsPlaceBeforeWhatFollowsIt(t *testing.T) {
	const daemon = "[Service]\nExecStart=/bin/a\n"
	for name, test := range map[string]struct {
		kubelet, app string
		inPlace      bool
	}{
		"unrelated":        {daemon, daemon, false},
		"before it":        {daemon, "[Unit]\nBefore=kubelet.service\n" + daemon, false},
		"requires it":      {daemon, "[Unit]\nRequires=kubelet.service\nAfter=kubelet.service\n" + daemon, true},
		"through a target": {"[Unit]\nBefore=a.target\n" + daemon, "[Unit]\nAfter=a.target\n" + daemon, true},
		"run by it":        {"[Unit]\nWants=app.service\n" + daemon, daemon + "Type=oneshot\n", true},
	} {
		b, f := runningApp(t)
		to := config(file(etc+"kubelet.service", test.kubelet), file(etc+"app.service", test.app))
		plan := []string{"DaemonReload", "Restart simmer.service", "Restart kubelet.service", "Restart app.service"}
		version := b.journalVersion(f, b.plan(to, plan...))
		want := []string{"DaemonReload", "Restart app.service", "Restart kubelet.service", "Restart simmer.service"}
		if test.inPlace {
			want[1], want[2] = want[2], want[1]
		}
		assert.Equal(t, want, f.calls, name)
		assert.Equal(t, test.inPlace, version == 2, "version 1 counts its tasks in the other order: %s", name)
	}
}
