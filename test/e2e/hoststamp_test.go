//go:build linux

package e2e

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/render"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

func TestInstallOnAHostThatWasBornEarlier(t *testing.T) {
	const sudoers = "/etc/sudoers.d/intern"
	s, h := newHost(t, files{"old.bu": driver.FCOS(sudoers, "intern ALL=(ALL) ALL\n", "/etc/motd", "Hello\n")})
	s.Provision("attic", simmer(t, 0, "render", s.Work).Stdout.String())
	h.MustRun("mkdir", "-p", filepath.Dir(sudoers), filepath.Dir(render.StampPath))
	for _, name := range []string{sudoers, render.StampPath} {
		h.WriteFile(name, s.File("attic", name), 0o644)
	}
	h.WriteFile("/etc/motd", "By hand\n", 0o644)
	s.Commit("Move on", files{"app.bu": app("2"), "old.bu": driver.FCOS("/etc/motd", "Hello\n")})

	// The edit holds the host, and the note has the command that shows it.
	assert.Contains(t, h.expect(0, download, "install", localRepo, often), "differs from its config in /etc/motd;")
	offer := regexp.MustCompile("run `sudo (.*)` on it").FindStringSubmatch(h.AwaitNote("main", plan.Waiting).Reason)
	require.NotNil(t, offer)
	assert.Contains(t, h.expect(0, "sh", "-c", offer[1]), "-Hello\n+By hand\n")
	h.expect(0, installed, "uninstall")

	h.WriteFile("/etc/motd", "Hello\n", 0o644)
	assert.Contains(t, h.expect(3, download, "install", localRepo, often), "Pass --yes")
	h.expect(0, download, "install", localRepo, often, "--yes")
	h.AwaitNote("main", plan.Succeeded)
	assert.Equal(t, []string{"start 1", "start 2"}, h.appLog())
	h.expect(1, "test", "-e", sudoers)

	h.WriteFile("/etc/motd", "Drift\n", 0o644)
	assert.Contains(t, h.expect(0, installed, "diff", "--fleet=host"), "-Hello\n+Drift\n")
	s.Remote("repair", "--node", "attic")
	h.Await("the repair", func() bool { return h.ReadFile("/etc/motd") == "Hello\n" })
}
