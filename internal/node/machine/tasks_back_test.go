package machine

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

const (
	daemonText  = "[Service]\nExecStart=/bin/a\n"
	oneshotText = daemonText + "Type=oneshot\n"
	installText = "[Install]\nWantedBy=multi-user.target\n"
)

// wantingSystem is a fakeSystem whose boot starts the units of a list.
type wantingSystem struct {
	*fakeSystem
	atBoot []string
}

func (s *wantingSystem) StartsAtBoot(_ context.Context, name string) (bool, error) {
	return slices.Contains(s.atBoot, name), nil
}

// wantingBox returns a node on a config, with the services running.
func wantingBox(t *testing.T, start *render.Config, services ...string) (*box, *wantingSystem) {
	b := newBox(t)
	s := &wantingSystem{fakeSystem: b.fake(services...)}
	b.apply(start)
	b.machine.system = s
	s.calls = nil
	return b, s
}

// wayBack has a change fail its check, and returns the jobs of its rollback.
func (b *box) wayBack(f *fakeSystem, a node.Assignment) []string {
	b.t.Helper()
	a.Checks = []disruption.Check{{Command: []string{"false"}}}
	f.check = func() (string, error) {
		f.calls = nil
		return "", assert.AnError
	}
	failure := b.run(a).Failure
	require.NotNil(b.t, failure)
	require.Contains(b.t, failure.Cause, "check 1 (false) failed")
	require.False(b.t, failure.Degraded, failure.Cause)
	return without(f.calls, []string{"DaemonReload"})
}

func TestRollbackRunsARemovedOneshotOnlyIfABootWould(t *testing.T) {
	for name, test := range map[string]struct {
		text         string
		atBoot, runs bool
	}{
		"of each boot":      {oneshotText, true, true},
		"started by hand":   {oneshotText, false, false},
		"of the first boot": {oneshotText + "[Unit]\nConditionFirstBoot=yes\n", true, false},
		"disabling itself":  {oneshotText + "ExecStart=systemctl disable --no-reload job.service\n", true, false},
	} {
		b, s := wantingBox(t, config(file(etc+"job.service", test.text)), "job.service")
		s.units["job.service"].Oneshot = true
		if test.atBoot {
			s.atBoot = []string{"job.service"}
		}
		back := b.wayBack(s.fakeSystem, b.plan(config(), "Stop job.service", "DaemonReload"))
		assert.Equal(t, test.runs, slices.Contains(back, "Start job.service"), name)

		s.units["job.service"].ActiveState = "active"
		s.errs["Reboot"] = assert.AnError
		b.refuse(config(), "Reboot")
		assert.Equal(t, test.runs, s.units["job.service"].running(), "after a reboot that has not come: %s", name)
	}
}

func TestRollbackDoesNotRunAOneshotThatOnlyTheNewConfigStarts(t *testing.T) {
	job := func(text string, isEnabled bool) *render.Config {
		return config(unit(render.Unit{Name: "job.service", Contents: oneshotText + text + installText, Enabled: &isEnabled}))
	}
	for _, before := range []string{"inactive", "failed"} {
		// The Restart of one that stays disabled is a rule's, which says that this is how the config takes effect.
		for isEnabled, want := range map[bool]string{true: "Stop job.service", false: "Restart job.service"} {
			b, s := wantingBox(t, job("", false))
			s.units["job.service"] = &fakeUnit{UnitState: UnitState{Exists: true, Oneshot: true, ActiveState: before}}
			back := b.wayBack(s.fakeSystem, b.plan(job("Nice=1\n", isEnabled), "DaemonReload", "Restart job.service"))
			assert.Equal(t, []string{want}, back, before)
		}
	}
}

func TestRollbackLeavesAJobThatHasEndedByItself(t *testing.T) {
	job := func(text string) *render.Config { return config(file(etc+"job.service", daemonText+text)) }
	for name, test := range map[string]struct {
		isTimers bool
		action   string
	}{
		"a timer's":              {true, "None"},
		"a timer's, with a rule": {true, "TryRestart job.service"},
		"a timer's, stopped":     {true, "Stop job.service"},
		"a person's":             {false, "None"},
	} {
		b, s := wantingBox(t, job(""), "job.service", "other.service")
		s.units["job.service"].Scheduled = test.isTimers
		s.step = func() { s.units["job.service"].ActiveState = "inactive" }
		back := b.wayBack(s.fakeSystem, b.plan(job("Nice=1\n"), "Stop other.service", "DaemonReload", test.action))
		assert.Equal(t, []string{"Start other.service"}, back, name)
	}

	b, s := wantingBox(t, job("Type=notify\n"), "job.service")
	s.units["job.service"].Scheduled = true
	back := b.wayBack(s.fakeSystem, b.plan(config(), "Stop job.service"))
	assert.Equal(t, []string{"Start job.service"}, back, "a timer only delays its start")
}

func TestOrderOfARollback(t *testing.T) {
	from := config(file(etc+"app.service", "[Unit]\nAfter=db.service\n"+daemonText), file(etc+"db.service", daemonText))
	for name, test := range map[string]struct{ plan, back []string }{
		"the reverse of the stops": {
			[]string{"Stop app.service", "Stop db.service"},
			[]string{"Start db.service", "Start app.service"},
		},
		"before a restart": {
			[]string{"Stop db.service", "Restart app.service"},
			[]string{"Start db.service", "Restart app.service"},
		},
		"after a restart that it waits for": {
			[]string{"Stop app.service", "Restart db.service"},
			[]string{"Restart db.service", "Start app.service"},
		},
		"a socket first": {
			[]string{"Stop x.socket", "Stop x.service"},
			[]string{"Start x.socket", "Start x.service"},
		},
		"after the restart of its socket": {
			[]string{"Stop x.service", "Restart x.socket", "Start x.service"},
			[]string{"Stop x.service", "Restart x.socket", "Start x.service"},
		},
	} {
		b, s := wantingBox(t, from, "app.service", "db.service", "x.service", "x.socket")
		to := config(append(slices.Clone(from.Entries), file("/etc/other", "1"))...)
		assert.Equal(t, test.back, b.wayBack(s.fakeSystem, b.plan(to, test.plan...)), name)
	}

	b, s := wantingBox(t, from, "app.service", "db.service")
	back := b.wayBack(s.fakeSystem, b.plan(config(), "DaemonReload"))
	assert.Equal(t, []string{"Restart db.service", "Restart app.service"}, back, "with no stops in the plan")
}

// cutPower begins a change, and ends this boot at the first step at which the change is in a phase.
func (b *box) cutPower(f *fakeSystem, a node.Assignment, in phase) {
	b.t.Helper()
	tr := &trial{box: b, fake: f, assignment: a}
	system := b.machine.system
	require.PanicsWithValue(b.t, in, func() {
		tr.atEveryStep(tr.applyIt, func(string) {
			if ch, err := b.machine.load(); err == nil && ch.work != nil && ch.work.Phase == in {
				panic(in)
			}
		})
	})
	f.step = func() {}
	b.restart()
	b.machine.system = system
	f.boot()
	f.calls = nil
}

func TestAJobThatTheBootAfterAPowerCutHasRunDoesNotRunAgain(t *testing.T) {
	const disables = "ExecStart=systemctl disable new.service\n"
	for name, test := range map[string]struct {
		text, action string
		// startedAt is 0 if systemd does not know of a run.
		startedAt    time.Duration
		atBoot, runs bool
	}{
		"it has run":               {"", "Start", time.Second, true, false},
		"it has run, for Restart":  {"", "Restart", time.Second, true, false},
		"it has not run":           {"", "Start", 0, true, true},
		"it has disabled itself":   {disables, "Start", 0, false, false},
		"it has yet to disable it": {disables, "Start", 0, true, true},
	} {
		for _, in := range []phase{phaseWrite, phaseAct} {
			b, s := wantingBox(t, config())
			to := config(enabled("new.service", oneshotText+test.text+installText))
			action := test.action + " new.service"
			b.cutPower(s.fakeSystem, b.plan(to, "DaemonReload", action), in)
			require.NoError(t, b.machine.Settle(t.Context()))
			state := UnitState{Exists: true, Oneshot: true, ActiveState: "inactive", StartedAt: test.startedAt}
			s.units["new.service"] = &fakeUnit{UnitState: state}
			if test.atBoot {
				s.atBoot = []string{"new.service"}
			}
			require.NoError(t, b.machine.Resume(t.Context()))
			assert.Nil(t, b.report(nil).Failure, name)
			assert.Equal(t, test.runs, slices.Contains(s.calls, action), "%s, after a cut in the phase %s", name, in)
		}
	}
}

func TestAJobThatABootHasRunOnTheOldFilesRunsAgain(t *testing.T) {
	b, s := wantingBox(t, app("1"), "app.service")
	s.atBoot = []string{"app.service"}
	s.units["app.service"].Oneshot = true
	b.cutPower(s.fakeSystem, b.plan(app("2"), "Restart app.service"), phaseAccounts)
	s.units["app.service"].StartedAt = time.Second
	require.NoError(t, b.machine.Resume(t.Context()))
	assert.Equal(t, "2", s.units["app.service"].loaded)
}
