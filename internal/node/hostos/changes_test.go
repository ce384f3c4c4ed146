//go:build linux

package hostos

import (
	"context"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

const (
	systemUnits = "/etc/systemd/system/"
	eventLog    = "/var/events"
	// setting is read by every test unit. One whose name is in it fails to start.
	setting = "/etc/setting"
	// recorder logs what a unit does, with the setting that it sees.
	recorder = `#!/bin/sh
echo "$1 $2 $(cat /etc/setting)" >> /var/events
[ "$1" = stop ] || ! grep -qw "$2" /etc/setting
`
	daemon  = "[Service]\nExecStartPre=sh /usr/bin/record start %N\nExecStart=sleep infinity\nExecStop=sh /usr/bin/record stop %N\n"
	oneshot = "[Service]\nType=oneshot\nExecStart=sh /usr/bin/record run %N\n"
)

type texts map[string]string

// changer takes the test machine from one config to the next. An empty text takes a file out of the config.
type changer struct {
	t       *testing.T
	system  machine.System
	current texts
	// others are entries that are no files.
	others []render.Entry
}

func newChanger(t *testing.T, h *host) *changer {
	sh(t, "install -m 666 /dev/null "+eventLog)
	return &changer{t: t, system: h, current: texts{}}
}

func (c *changer) machine() *machine.Machine {
	return machine.New(machine.Options{Root: "/", Node: "n1", System: c.system})
}

func (c *changer) assignment(edits texts, actions []string) (node.Assignment, texts) {
	next := maps.Clone(c.current)
	maps.Copy(next, edits)
	maps.DeleteFunc(next, func(_, text string) bool { return text == "" })
	entries := append([]render.Entry{}, c.others...)
	for name, text := range next {
		file := &render.File{Path: name, Access: render.Access{Mode: new(0o644)}, Parts: []render.Part{{Data: []byte(text)}}}
		entries = append(entries, render.Entry{Key: render.Key{Kind: render.KindFile, Name: name}, File: file})
	}
	a := node.Assignment{To: render.NewConfig("test", entries)}
	from := render.NewConfig("test", nil)
	if current := must(c.machine().Report(c.t.Context(), nil)).Current; current != nil {
		from = current
		a.From = current.Revision()
	}
	for _, change := range render.Diff(from, a.To) {
		a.Write = append(a.Write, change.Key)
	}
	for _, action := range actions {
		a.Actions = append(a.Actions, disruption.ParseAction(action))
	}
	return a, next
}

// try makes a change, and returns what the units did and how it failed. An interrupted change is resumed.
func (c *changer) try(edits texts, actions ...string) ([]string, *node.Failure) {
	c.t.Helper()
	require.NoError(c.t, os.Truncate(eventLog, 0))
	a, next := c.assignment(edits, actions)
	work := func(ctx context.Context) error { return c.machine().Apply(ctx, a) }
	for {
		ctx, kill := context.WithCancel(c.t.Context())
		if dying, dies := c.system.(*diesAfterJobs); dies {
			dying.kill = kill
		}
		err := work(ctx)
		kill()
		if err == nil {
			break
		}
		require.ErrorIs(c.t, err, context.Canceled)
		work = c.machine().Resume
	}
	failure := must(c.machine().Report(c.t.Context(), nil)).Failure
	if failure == nil {
		c.current = next
	}
	return strings.FieldsFunc(string(must(os.ReadFile(eventLog))), func(r rune) bool { return r == '\n' }), failure
}

func (c *changer) succeed(edits texts, actions ...string) []string {
	c.t.Helper()
	events, failure := c.try(edits, actions...)
	require.Nil(c.t, failure, events)
	return events
}

func (c *changer) fail(cause string, edits texts, actions ...string) []string {
	c.t.Helper()
	events, failure := c.try(edits, actions...)
	require.NotNil(c.t, failure, events)
	assert.Contains(c.t, failure.Cause, cause)
	assert.NotContains(c.t, failure.Cause, "on the way back")
	assert.False(c.t, failure.Degraded, failure.Cause)
	return events
}

// diesAfterJobs ends the process after each start or restart, before it has recorded the result.
type diesAfterJobs struct {
	machine.System
	kill context.CancelFunc
}

func (d *diesAfterJobs) Start(ctx context.Context, unit string) error {
	defer d.kill()
	_ = d.System.Start(ctx, unit)
	return context.Canceled
}

func (d *diesAfterJobs) Restart(ctx context.Context, unit string) error {
	defer d.kill()
	_ = d.System.Restart(ctx, unit)
	return context.Canceled
}

func TestStartStopAndTryRestart(t *testing.T) {
	onMachine(t, texts{"/usr/bin/record": recorder}, func(h *host) {
		c := newChanger(t, h)
		sh(t, "systemctl mask hidden.service")
		events := c.succeed(texts{
			setting:                       "1",
			systemUnits + "old.service":   daemon,
			systemUnits + "app.service":   daemon,
			systemUnits + "idle.service":  daemon,
			systemUnits + "job.service":   oneshot,
			systemUnits + "job.timer":     "[Timer]\nOnActiveSec=1d\n",
			systemUnits + "job.path":      "[Path]\nPathExists=/nowhere\n",
			systemUnits + "all.target":    "[Unit]\nDescription=All\n",
			systemUnits + "var-x.mount":   "[Mount]\nWhat=tmpfs\nWhere=/var/x\nType=tmpfs\n",
			systemUnits + "unmet.service": "[Unit]\nConditionPathExists=/nowhere\n" + daemon,
		}, "DaemonReload", "Start old.service", "Start app.service", "Start job.service", "Start job.timer", "Start job.path",
			"Start all.target", "Start var-x.mount", "Start unmet.service")
		assert.Equal(t, []string{"start old 1", "start app 1", "run job 1"}, events)

		events = c.succeed(texts{setting: "2"}, "Stop absent.service", "Stop hidden.service", "Stop idle.service",
			"TryRestart absent.service", "TryRestart hidden.service", "TryRestart idle.service", "TryRestart job.service",
			"Start old.service", "TryRestart app.service")
		assert.Equal(t, []string{"stop app 2", "start app 2"}, events)

		events = c.fail("Start bad.service failed", texts{
			setting:                     "bad",
			systemUnits + "old.service": "",
			systemUnits + "new.service": daemon,
			systemUnits + "bad.service": daemon,
		}, "Stop old.service", "Stop idle.service", "DaemonReload", "TryRestart app.service", "Start new.service",
			"Start job.timer", "Start bad.service", "Restart job.service", "TryRestart job.path")
		assert.Equal(t, []string{
			"stop old 2", "stop app bad", "start app bad", "start new bad", "start bad bad",
			"stop new bad", "start old 2", "stop app 2", "start app 2",
		}, events)
		assert.Equal(t, "active", sh(t, "systemctl is-active job.timer"), "it ran before its Start")

		events = c.fail("Restart app.service failed", texts{setting: "app"}, "Restart idle.service", "Restart job.service", "Restart app.service")
		assert.Equal(t, []string{
			"start idle app", "run job app", "stop app app", "start app app",
			"stop idle app", "run job 2", "start app 2",
		}, events)

		events = c.succeed(texts{setting: "3", systemUnits + "old.service": "", systemUnits + "app.service": ""}, "Stop old.service")
		assert.Equal(t, []string{"stop old 2"}, events, "the plan does not list app.service")
		assert.Equal(t, "not-found", sh(t, "systemctl show -P LoadState app.service"), "systemd has reloaded")
	})
}

func TestSocketIsRestartedAroundItsService(t *testing.T) {
	onMachine(t, texts{"/usr/bin/record": recorder}, func(h *host) {
		c := newChanger(t, h)
		socket := func(name string) string { return "[Socket]\nListenStream=/run/" + name + "\n" }
		c.succeed(texts{setting: "1", systemUnits + "x.service": daemon, systemUnits + "x.socket": socket("one")}, "Start x.socket", "Start x.service")

		plan := []string{"Stop x.service", "DaemonReload", "Restart x.socket", "Start x.service"}
		events := c.succeed(texts{setting: "2", systemUnits + "x.socket": socket("two")}, plan...)
		assert.Equal(t, []string{"stop x 1", "start x 2"}, events)

		broken := texts{setting: "bad", systemUnits + "x.socket": socket("three"), systemUnits + "bad.service": daemon}
		events = c.fail("Start bad.service failed", broken, append(plan, "Start bad.service")...)
		assert.Equal(t, []string{"stop x 2", "start x bad", "start bad bad", "stop x bad", "start x 2"}, events)
		assert.Contains(t, sh(t, "systemctl show -P Listen x.socket"), "/run/two")
	})
}

func TestDependentsRestartOnce(t *testing.T) {
	onMachine(t, texts{"/usr/bin/record": recorder}, func(h *host) {
		c := newChanger(t, h)
		c.succeed(texts{
			setting:                       "1",
			systemUnits + "db.service":    daemon,
			systemUnits + "web.service":   "[Unit]\nRequires=db.service\nAfter=db.service\n" + daemon + "ExecStartPre=sleep 0.2\n",
			systemUnits + "proxy.service": "[Unit]\nPartOf=web.service\nAfter=web.service\n" + daemon,
		}, "Start web.service", "Start proxy.service")

		plan := []string{"Restart db.service", "Restart web.service", "TryRestart proxy.service"}
		restarts := func(v string) []string {
			return []string{"stop proxy " + v, "stop web " + v, "stop db " + v, "start db " + v, "start web " + v, "start proxy " + v}
		}
		for version, system := range map[string]machine.System{"2": h, "3": &diesAfterJobs{System: h}} {
			c.system = system
			assert.Equal(t, restarts(version), c.succeed(texts{setting: version}, plan...))

			events := c.fail("TryRestart proxy.service failed", texts{setting: "proxy"}, plan...)
			assert.Equal(t, append(restarts("proxy"), restarts(version)[1:]...), events)

			events = c.fail("Restart db.service failed", texts{setting: "db"}, plan...)
			assert.Subset(t, events, restarts(version)[3:])
			assert.Equal(t, "active\nactive\nactive", sh(t, "systemctl is-active db web proxy"))
		}
	})
}

func TestUsersSystemd(t *testing.T) {
	onMachine(t, texts{"/usr/bin/record": recorder}, func(h *host) {
		const (
			userUnits = "/etc/systemd/user/"
			linger    = "/var/lib/systemd/linger/guest"
		)
		c := newChanger(t, h)
		guest := &render.User{Name: "guest", UID: new(1500)}
		c.others = []render.Entry{{Key: render.Key{Kind: render.KindUser, Name: "guest"}, User: guest}}
		managerState := func() string { return sh(t, "systemctl show -P ActiveState user@1500.service") }
		first := texts{
			setting:                                "app",
			linger:                                 "\n",
			userUnits + "app.service":              daemon,
			userUnits + "job.service":              oneshot,
			userUnits + "default.target.d/10.conf": "[Unit]\nWants=job.service\n",
			systemUnits + "app.service":            oneshot,
		}
		plan := []string{"DaemonReload (user guest)", "Start default.target (user guest)", "Start job.service (user guest)", "Start app.service (user guest)"}

		events := c.fail("Start app.service (user guest) failed", first, plan...)
		assert.Equal(t, []string{"run job app", "start app app"}, events)
		assert.Equal(t, "inactive", managerState())

		first[setting] = "1"
		first[linger] = ""
		assert.Empty(t, c.succeed(first, plan...), "a boot starts nothing for a user who does not linger")
		assert.Equal(t, "inactive", managerState())

		assert.Equal(t, []string{"run job 1", "start app 1"}, c.succeed(texts{linger: "\n"}, plan...))
		assert.Equal(t, "guest", sh(t, "ps -o user= -C sleep"))

		events = c.succeed(texts{setting: "2"}, "Restart app.service (user 1500)", "Restart app.service (user 1501)")
		assert.Equal(t, []string{"stop app 2", "start app 2"}, events)

		own := "/home/guest/.config/systemd/user/app.service"
		events = c.fail("Restart app.service (user guest) failed", texts{own: daemon + "ExecStartPre=false\n"}, "Restart app.service (user guest)")
		assert.Equal(t, []string{"stop app 2", "start app 2", "start app 2"}, events)
		assert.Equal(t, "active", managerState())

		ends := "[Service]\nExecStart=true\nRestart=always\nRestartSec=0\n"
		_, failure := c.try(texts{userUnits + "ends.service": ends}, "Start ends.service (user guest)", "Restart app.service (user guest)")
		require.NotNil(t, failure)
		assert.Contains(t, failure.Cause, "ends.service (user guest)")
		assert.Empty(t, c.fail("unit typo.service (user guest): the node has no such unit", texts{setting: "3"}, "Start typo.service (user guest)"))

		events = c.succeed(texts{setting: "4", userUnits + "app.service": ""}, "Stop app.service (user guest)")
		assert.Equal(t, []string{"stop app 2"}, events)

		sh(t, "systemd-run --scope --unit=session-test --slice=user-1500.slice sh -c 'sleep infinity >/dev/null 2>&1 &'")
		c.succeed(texts{linger: ""}, "Stop default.target (user guest)")
		assert.Equal(t, "active", managerState(), "the user has a session")
		c.succeed(texts{linger: "\n"}, "Start default.target (user guest)")
		sh(t, "systemctl stop session-test.scope")
		c.fail("Start bad.service failed", texts{setting: "bad", linger: "", systemUnits + "bad.service": daemon},
			"Stop default.target (user guest)", "Start bad.service")
		assert.Equal(t, "active", managerState())
		c.succeed(texts{linger: ""}, "Stop default.target (user guest)")
		assert.Equal(t, "inactive", managerState())
	}, withUserManagers)
}
