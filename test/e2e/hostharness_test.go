//go:build linux

package e2e

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/nspawn"
)

// The app logs each start and reload. It fails to start on a config that says
// "bad", and waits for /var/go on one that says "slow".
const (
	appUnit = `[Service]
ExecStartPre=/usr/bin/app-start
ExecStart=/bin/sleep infinity
ExecReload=/bin/sh -c 'echo reload $$(cat /etc/app.conf) >> /var/log/app.log'
[Install]
WantedBy=multi-user.target
`
	appStart = `#!/bin/sh
echo start $(cat /etc/app.conf) >> /var/log/app.log
while grep -q slow /etc/app.conf && [ ! -e /var/go ]; do sleep 0.05; done
! grep -q bad /etc/app.conf
`
	reloadApp = "{type: Reload, reload: {serviceName: app.service}}"
)

// app is a config that gives the app its setting.
func app(setting string) string { return fcos("/etc/app.conf", setting) }

// hosts is a Pool for test machines, which soaks only as long as the tests need.
func hosts(spec ...string) string {
	return pool("hosts", append([]string{`configs: ["*.bu"]`, "soak: {first: 200ms}"}, spec...)...)
}

// host is a test machine that runs Simmer by the units of deploy/host.
type host struct {
	*nspawn.Machine
	world *world
	name  string
}

// boot starts a machine whose app runs on the setting "1". Simmer is not yet running.
func (w *world) boot(name string, more files) *host {
	contents := files{
		"/usr/lib/systemd/system/app.service": appUnit,
		"/usr/bin/app-start":                  appStart,
		"/etc/app.conf":                       "1",
		"/etc/simmer/simmer.env":              "SIMMER_REPO=/var/config.git\nSIMMER_SCHEDULE=@every 1s\nSIMMER_VERBOSE=true\n",
	}
	for _, unit := range []string{"simmer.service", "simmer-settle.service"} {
		contents["/etc/systemd/system/"+unit] = w.read("../../deploy/host/" + unit)
	}
	maps.Copy(contents, more)
	h := &host{world: w, name: name}
	h.Machine = nspawn.Start(w.t, nspawn.Options{Name: name, Files: contents, Binds: []nspawn.Bind{{Source: w.URL, Target: "/var/config.git"}}})
	h.MustRun("install", "-D", h.Install(testbed.BuildSimmer(w.t)), "/opt/bin/simmer")
	h.MustRun("systemctl", "enable", "--now", "app.service")
	w.t.Cleanup(func() {
		if w.t.Failed() {
			log, _ := h.Run("journalctl", "--no-pager", "--lines=60", "--unit=simmer*", "--unit=app")
			w.t.Logf("%s:\n%s", name, log)
		}
	})
	return h
}

// install starts Simmer, and waits for its first note.
func (h *host) install(state plan.State) {
	h.MustRun("systemctl", "enable", "simmer-settle.service")
	h.MustRun("systemctl", "enable", "--now", "simmer.service")
	h.awaitNote("main", state)
}

// managedHost returns a machine that Simmer has adopted, with more files in the first commit.
func managedHost(t *testing.T, more files) (*world, *host) {
	w := newWorld(t)
	first := files{"app.bu": app("1"), "pool.yaml": hosts()}
	maps.Copy(first, more)
	w.Commit("Start", first)
	h := w.boot("one", nil)
	h.install(plan.Succeeded)
	return w, h
}

func (h *host) awaitNote(commit string, state plan.State) (note plan.Status) {
	w := h.world
	w.t.Helper()
	w.await(fmt.Sprintf("the note of %s to say %s", h.name, state), func() bool {
		note = w.noteOf(h.name, commit)
		return note.State == state
	})
	return note
}

// awaitTicks waits until the loop has seen a commit that changes nothing, so it has had its chance to act.
func (h *host) awaitTicks(state plan.State) {
	h.world.t.Helper()
	h.awaitNote(h.world.Commit("Tick", files{"TICK": h.world.Git("rev-parse", "main")}), state)
}

func (h *host) pid(unit string) string {
	return strings.TrimSpace(h.MustRun("systemctl", "show", "--value", "--property=MainPID", unit))
}

func (h *host) appLog() []string {
	return strings.Split(strings.TrimSpace(h.ReadFile("/var/log/app.log")), "\n")
}

func (h *host) awaitAppLog(line string) {
	h.world.t.Helper()
	h.world.await(line, func() bool {
		_, err := h.Run("grep", "-qx", line, "/var/log/app.log")
		return err == nil
	})
}

func (w *world) revert(commit string) string {
	w.WorkGit("revert", "--no-edit", commit)
	w.WorkGit("push", "origin", "HEAD:main")
	return w.Git("rev-parse", "main")
}

// unlockRefs is for a host that is stopped and about to be cut off. Its git stands for a server's, which would go on and let go.
func (w *world) unlockRefs() {
	require.NoError(w.t, filepath.WalkDir(w.URL, func(name string, _ fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(name) == ".lock" {
			err = os.Remove(name)
		}
		return err
	}))
}
