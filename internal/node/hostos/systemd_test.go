//go:build linux

package hostos

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/render"
)

func units(texts map[string]string) map[string]string {
	files := map[string]string{}
	for name, text := range texts {
		files["/etc/systemd/system/"+name] = text
	}
	return files
}

const sleeper = "[Service]\nExecStart=sleep infinity\n"

func TestUnitStates(t *testing.T) {
	onMachine(t, units(map[string]string{
		"app.service":       sleeper + "ExecReload=true\n",
		"each@.service":     sleeper,
		"once.service":      "[Service]\nType=oneshot\nExecStart=true\n",
		"once.timer":        "[Timer]\nOnActiveSec=1d\n",
		"unmet.service":     "[Unit]\nConditionPathExists=/nowhere\n" + sleeper,
		"declines.service":  sleeper + "ExecCondition=false\n",
		"starting.service":  sleeper + "Type=oneshot\n",
		"relapsing.service": "[Service]\nExecStart=sh -c 'test -e /run/again || { touch /run/again; exit 1; }; sleep infinity'\nRestart=always\n",
	}), func(h *host) {
		unit := func(name string) machine.UnitState { return must(h.Unit(t.Context(), name)) }
		sh(t, `systemctl mask hidden.service; systemctl start once.timer relapsing.service; systemctl start --no-block starting.service`)

		for _, name := range []string{"unknown.service", "each@.service", "not a name"} {
			assert.Equal(t, machine.UnitState{ActiveState: "inactive"}, unit(name), name)
		}
		assert.Equal(t, machine.UnitState{Exists: true, CanReload: true, ActiveState: "inactive"}, unit("app.service"))
		assert.Equal(t, machine.UnitState{Exists: true, ActiveState: "inactive"}, unit("each@one.service"))
		assert.Equal(t, machine.UnitState{Exists: true, Masked: true, ActiveState: "inactive"}, unit("hidden.service"))
		assert.Equal(t, machine.UnitState{Exists: true, Oneshot: true, Triggered: true, Scheduled: true, ActiveState: "inactive"}, unit("once.service"))
		assert.Equal(t, "active", unit("once.timer").ActiveState)
		assert.True(t, unit("starting.service").HasJob)
		assert.Eventually(t, func() bool { return unit("relapsing.service").Restarts == 1 }, time.Minute, pollInterval)

		// systemd forgets all about an inactive unit that nothing refers to.
		sh(t, `systemctl add-wants multi-user.target unmet.service declines.service`)
		for _, name := range []string{"unmet.service", "declines.service"} {
			require.NoError(t, h.Restart(t.Context(), name))
			assert.True(t, unit(name).Skipped, name)
		}
	})
}

func TestJobs(t *testing.T) {
	onMachine(t, units(map[string]string{
		"app.service":   sleeper + "ExecStartPre=test ! -e /run/broken\nExecReload=sh -c 'test ! -e /run/broken && touch /run/reloaded'\n",
		"plain.service": sleeper,
		"hangs.service": sleeper + "Type=oneshot\n",
		"loops.service": "[Unit]\nStartLimitBurst=1\nStartLimitIntervalSec=1h\n[Service]\nType=oneshot\nExecStart=test ! -e /run/broken\n",
	}), func(h *host) {
		ctx := t.Context()
		pid := func() string { return sh(t, "systemctl show -P MainPID app.service") }

		require.NoError(t, h.Restart(ctx, "app.service"))
		first, firstPID := must(h.Unit(ctx, "app.service")), pid()
		assert.Equal(t, "active", first.ActiveState)
		assert.Equal(t, sh(t, "systemctl show -P InvocationID app.service"), first.Invocation)

		require.NoError(t, h.Reload(ctx, "app.service"))
		assert.FileExists(t, "/run/reloaded")
		assert.Equal(t, firstPID, pid())

		require.NoError(t, h.Restart(ctx, "app.service"))
		assert.NotEqual(t, firstPID, pid())
		assert.NotEqual(t, first.Invocation, must(h.Unit(ctx, "app.service")).Invocation)

		require.NoError(t, h.Restart(ctx, "plain.service"))
		assert.ErrorContains(t, h.Reload(ctx, "plain.service"), "not applicable")
		sh(t, "echo ExecReload=true >>/etc/systemd/system/plain.service")
		require.NoError(t, h.DaemonReload(ctx))
		assert.NoError(t, h.Reload(ctx, "plain.service"))

		sh(t, "touch /run/broken")
		assert.ErrorContains(t, h.Reload(ctx, "app.service"), `reload of app.service ended as "failed"`)
		assert.ErrorContains(t, h.Restart(ctx, "app.service"), `restart of app.service ended as "failed"`)
		assert.ErrorContains(t, h.Restart(ctx, "unknown.service"), "not found")
		require.Error(t, h.Restart(ctx, "loops.service"))
		sh(t, "rm /run/broken; ! systemctl restart loops.service")
		assert.NoError(t, h.Restart(ctx, "loops.service"), "the start limit is cleared")

		for _, name := range []string{"app.service", "plain.service", "unknown.service"} {
			require.NoError(t, h.Stop(ctx, name))
			assert.Equal(t, "inactive", must(h.Unit(ctx, name)).ActiveState)
		}

		h.jobTimeout = time.Second
		h.endlessTimeout = time.Second
		assert.ErrorContains(t, h.Restart(ctx, "hangs.service"), "restart of hangs.service")
		assert.True(t, must(h.Unit(ctx, "hangs.service")).HasJob)
	})
}

func TestOutlivesTheBus(t *testing.T) {
	const cutsTheBus = "[Service]\nType=oneshot\nExecStart=systemctl restart dbus.service\n"
	onMachine(t, units(map[string]string{
		"app.service":  sleeper,
		"good.service": cutsTheBus,
		"bad.service":  cutsTheBus + "ExecStart=false\n",
	}), func(h *host) {
		ctx := t.Context()
		assert.NoError(t, open(t, "/").Restart(ctx, "good.service"))
		assert.ErrorContains(t, open(t, "/").Restart(ctx, "bad.service"), "restart of bad.service ended as")
		assert.NoError(t, h.Restart(ctx, "dbus.service"))

		sh(t, "systemctl daemon-reexec")
		assert.NoError(t, h.Restart(ctx, "app.service"))

		sh(t, "systemctl mask --now dbus.socket dbus.service")
		for range 20 {
			require.NoError(t, h.Close())
			require.NoError(t, h.Restart(ctx, "app.service"))
		}
	})
}

func TestNoSystemd(t *testing.T) {
	_, err := inFolder(t, nil).Unit(t.Context(), "app.service")
	assert.ErrorContains(t, err, "cannot reach systemd")
}

func TestReboot(t *testing.T) {
	if isInMachine() {
		h := open(t, "/")
		assert.Equal(t, sh(t, "cat /proc/sys/kernel/random/boot_id"), must(h.BootID(t.Context())))
		sh(t, "systemctl start gate.service inhibitor.service; until systemd-inhibit --list | grep -q block; do sleep 0.05; done")
		require.NoError(t, h.Reboot(t.Context()))
		require.NoError(t, h.Reboot(t.Context()))
		require.NoError(t, open(t, "/").Reboot(t.Context()))
		return
	}
	t.Parallel()
	m := startMachine(t, units(map[string]string{
		"inhibitor.service": "[Service]\nExecStart=systemd-inhibit --what=shutdown --mode=block sleep infinity\n",
		"gate.service":      "[Service]\nRemainAfterExit=yes\nExecStop=sh -c 'until test -e /run/open; do sleep 0.05; done'\n",
	}))
	first := m.BootID()
	m.MustRun(testCommand(t)...)
	_, _ = m.Run("touch", "/run/open") // The shutdown can overtake it.
	m.WaitBoot(2)
	assert.NotEqual(t, first, m.BootID())
	assert.Equal(t, 2, m.Boots())
}

// TestFromAContainer hides the machine's own /run and /etc, as a pod with the host at /host sees it.
func TestFromAContainer(t *testing.T) {
	if !isInMachine() {
		t.Parallel()
		m := startMachine(t, units(map[string]string{"app.service": sleeper}))
		m.MustRun(inPod(testCommand(t))...)
		assert.Equal(t, "active\n", m.MustRun("systemctl", "is-active", "app.service"))
		assert.Equal(t, "guest docker\n", m.MustRun("id", "-Gn", "guest"))
		return
	}
	h, ctx := open(t, "/host"), t.Context()
	require.NoError(t, h.Restart(ctx, "app.service"))
	require.NoError(t, h.CreateUser(ctx, render.User{Name: "guest", Groups: []string{"docker"}}))
	assert.Equal(t, ignitionKeys, h.SSHKeysFile())
	assert.Equal(t, "node\n", must(h.RunCheck(ctx, disruption.Check{Command: []string{"cat", "etc/hostname"}, Timeout: time.Minute})))
}
