//go:build linux

package e2e

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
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
func app(setting string) string { return driver.FCOS("/etc/app.conf", setting) }

// hosts is a Pool for test machines, which soaks only as long as the tests need.
func hosts(spec ...string) string {
	return driver.Pool("hosts", append([]string{`configs: ["*.bu"]`, "soak: {first: 200ms}"}, spec...)...)
}

// rebootingHosts is that Pool for a test of reboots, which it gives every change that has no rule.
func rebootingHosts() string { return hosts("withoutRule: Reboot") }

// host is a test machine that runs Simmer by the units of deploy/host.
type host struct {
	*nspawn.Machine
	// The driver reads the notes of the host's own Simmer, and runs no loop.
	*driver.Driver
	t *testing.T
}

// boot starts a machine whose app runs on the setting "1". Simmer is copied there by hand, and not yet running.
func (s *sandbox) boot(name string, more files, adjust ...func(*nspawn.Options)) *host {
	contents := files{"/etc/simmer/simmer.env": "SIMMER_REPO=/var/config.git\nSIMMER_SCHEDULE=@every 1s\nSIMMER_VERBOSE=true\n"}
	for _, unit := range []string{"simmer.service", "simmer-settle.service"} {
		contents["/etc/systemd/system/"+unit] = driver.ReadFile(s.t, "../../deploy/host/"+unit)
	}
	maps.Copy(contents, more)
	h := s.bootWithoutSimmer(name, contents, adjust...)
	h.putInOpt(testbed.BuildSimmer(s.t))
	return h
}

// bootWithoutSimmer starts a machine whose app runs on the setting "1", and that has the repository at /var/config.git.
func (s *sandbox) bootWithoutSimmer(name string, more files, adjust ...func(*nspawn.Options)) *host {
	contents := files{
		"/usr/lib/systemd/system/app.service": appUnit,
		"/usr/bin/app-start":                  appStart,
		"/etc/app.conf":                       "1",
	}
	maps.Copy(contents, more)
	binds := []nspawn.Bind{{Source: s.URL, Target: "/var/config.git"}}
	h := &host{Driver: driver.New(s.t, s.Repo, name), t: s.t}
	options := nspawn.Options{Name: name, Files: contents, Binds: binds}
	for _, change := range adjust {
		change(&options)
	}
	h.Machine = nspawn.Start(s.t, options)
	h.MustRun("systemctl", "enable", "--now", "app.service")
	s.t.Cleanup(func() {
		if s.t.Failed() {
			log, _ := h.Run("journalctl", "--no-pager", "--lines=60", "--unit=simmer*", "--unit=app")
			s.t.Logf("%s:\n%s", name, log)
		}
	})
	return h
}

// putInOpt makes /opt/bin/simmer the only binary, as on Flatcar and on hosts that were set up with the last release.
func (h *host) putInOpt(program string) {
	h.MustRun("mkdir", "-p", "/opt/bin")
	h.MustRun("mv", h.Install(program), "/opt/bin/simmer")
}

// install starts Simmer, and waits for its first note.
func (h *host) install(state plan.State) {
	h.MustRun("systemctl", "enable", "simmer-settle.service")
	h.MustRun("systemctl", "enable", "--now", "simmer.service")
	h.AwaitNote("main", state)
}

// managedHost returns a machine that Simmer has adopted, with more files in the first commit.
func managedHost(t *testing.T, more files) (*sandbox, *host) {
	s := newSandbox(t)
	first := files{"app.bu": app("1"), "pool.yaml": hosts()}
	maps.Copy(first, more)
	s.Commit("Start", first)
	h := s.boot("one", nil)
	h.install(plan.Succeeded)
	return s, h
}

// awaitTicks waits until the loop has seen a commit that changes nothing, so it has had its chance to act.
func (h *host) awaitTicks(state plan.State) {
	h.t.Helper()
	h.AwaitNote(h.Commit("Tick", files{"TICK": h.Git("rev-parse", "main")}), state)
}

func (h *host) pid(unit string) string {
	return strings.TrimSpace(h.MustRun("systemctl", "show", "--value", "--property=MainPID", unit))
}

func (h *host) appLog() []string {
	return strings.Split(strings.TrimSpace(h.ReadFile("/var/log/app.log")), "\n")
}

func (h *host) awaitAppLog(line string) {
	h.t.Helper()
	h.Await(line, func() bool {
		_, err := h.Run("grep", "-qx", line, "/var/log/app.log")
		return err == nil
	})
}

// unlockRefs is for a host that is stopped and about to be cut off. Its git stands for a server's, which would go on and let go.
func (s *sandbox) unlockRefs() {
	require.NoError(s.t, filepath.WalkDir(s.URL, func(name string, _ fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(name) == ".lock" {
			err = os.Remove(name)
		}
		return err
	}))
}
