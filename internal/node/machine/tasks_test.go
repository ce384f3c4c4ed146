package machine

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy/disruption"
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
				want = append(want, "Stop new.service", "Restart app.service", "Start old.service")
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
		"DaemonReload", "DaemonReload (user nobody-yet)", "TryRestart chronyd.service", "Restart web.service (user core)",
		"Start old.service", "Start x.service (user 1000)",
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

func TestOlderSimmerRefusesAJournalWithActionsForAUser(t *testing.T) {
	for action, version := range map[string]string{"Start app.service": `{"version":1,`, "Start app.service (user core)": `{"version":2,`} {
		b, f := runningApp(t)
		a := b.plan(app("new"), action)
		a.Checks = []disruption.Check{{Command: []string{"probe"}}}
		f.units["user@1000.service"] = &fakeUnit{UnitState: UnitState{ActiveState: "active"}}
		var stored string
		f.check = func() (string, error) {
			stored = b.read(StateDir + "/" + journalFile)
			_, err := b.machine.load()
			return "", err
		}
		require.Nil(t, b.run(a).Failure)
		assert.Contains(t, stored, version)
	}
}
