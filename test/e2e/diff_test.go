package e2e

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

// offeredDiff runs, in a shell and in another folder, the `simmer diff` that a text offers.
func offeredDiff(t *testing.T, text string) string {
	t.Helper()
	offer := regexp.MustCompile("run `simmer (diff [^`]*)`").FindStringSubmatch(text)
	require.NotNil(t, offer, text)
	shell := exec.CommandContext(t.Context(), "sh", "-c", `"$0" `+offer[1], testbed.BuildSimmer(t))
	shell.Dir = t.TempDir()
	output, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

func TestAHoldAndDriftOfferTheirDiff(t *testing.T) {
	s := newSandbox(t, "w1")
	secrets := filepath.Join(t.TempDir(), "it's here")
	driver.WriteFile(t, filepath.Join(secrets, "join"), "secret-marker")
	s.Flags = append(s.Flags, "--secrets-dir", secrets, "--path", "site")
	s.Commit("Start", files{
		"site/a.bu":      driver.FCOS("/etc/app.conf", "join ${join}\nworkers = 4\n"),
		"site/pool.yaml": driver.Pool("p", "configs: [a.bu]", "secrets: [join]"),
	})
	const edited = "join secret-marker\nworkers = node-marker\n"
	const diff = "--- /etc/app.conf (config)\n+++ /etc/app.conf (w1)\n@@ -1,2 +1,2 @@\n join (redacted)\n-workers = 4\n+workers = node-marker\n"
	s.Put("w1", "root/etc/app.conf", edited)
	log := s.Once(0, "--adopt", "hold").Output()

	disk := s.Snapshot()
	refs := s.Refs()
	assert.Contains(t, offeredDiff(t, s.Note("main").Reason), diff)
	planned := simmer(t, 0, "plan", filepath.Join(s.Work, "site"), "--fleet", "sandbox:"+s.Dir, "--adopt", "hold", "--secrets-dir", secrets)
	assert.Contains(t, offeredDiff(t, planned.Stdout.String()), diff)
	assert.Equal(t, disk, s.Snapshot())
	assert.Equal(t, refs, s.Refs())

	log += s.Once(0).Output()
	assert.Contains(t, simmer(t, 0, "diff", "--fleet", "sandbox:"+s.Dir).Stdout.String(), "w1 does not differ")
	s.Put("w1", "root/etc/app.conf", edited)
	log += s.Once(0).Output()
	assert.Contains(t, offeredDiff(t, s.Remote("status").Stdout.String()), diff)
	assert.Contains(t, offeredDiff(t, simmer(t, 0, "status", "--fleet", "sandbox:"+s.Dir).Stdout.String()), diff)
	assert.Contains(t, simmer(t, 0, "diff", "--fleet", "sandbox:"+s.Dir, "--show-secrets").Stdout.String(), "join secret-marker")
	assert.NotContains(t, log+s.Git("log", "--all", "--patch"), "-marker")

	assert.Contains(t, simmer(t, 1, "diff", "--fleet", "sandbox:"+s.Dir, "--node", "../w1").Stderr.String(), `there is no node "../w1"`)
	assert.Contains(t, simmer(t, 1, "diff", "--fleet", "openshift").Stderr.String(), "--fleet openshift has no diff")
}

func TestRepairOfOneNodeLeavesTheOthers(t *testing.T) {
	s := newSandbox(t, "w1", "w2")
	s.Commit("Start", files{"a.bu": driver.FCOS("/etc/app.conf", "git's")})
	s.Once(0)
	drift := func() {
		s.Put("w1", "root/etc/app.conf", "edited")
		s.Put("w2", "root/etc/app.conf", "edited")
	}
	afterRun := func() []string {
		s.Once(0)
		s.RequireNote("main", plan.Succeeded, "2 nodes up to date")
		return []string{s.File("w1", "/etc/app.conf"), s.File("w2", "/etc/app.conf")}
	}
	drift()
	s.Remote("repair", "--node", "w2")
	assert.Equal(t, []string{"edited", "git's"}, afterRun())
	drift()
	assert.Equal(t, []string{"edited", "edited"}, afterRun(), "a request counts once")
	s.Remote("repair", "--node", "w1", "--pool", "default")
	assert.Equal(t, []string{"git's", "edited"}, afterRun())
	drift()
	s.Remote("repair", "--pool", "default")
	assert.Equal(t, []string{"git's", "git's"}, afterRun())

	refs := s.Refs()
	assert.Contains(t, simmer(t, 1, "repair", "--repo", s.URL, "--node", "w3").Stderr.String(), `has a node "w3"`)
	assert.Contains(t, simmer(t, 1, "repair", "--repo", s.URL, "--node", "w1", "--pool", "db").Stderr.String(), "is in the pool default")
	assert.Contains(t, simmer(t, 1, "repair", "--repo", s.URL, "--node", "", "--pool", "default").Stderr.String(), "--node is empty")
	assert.Equal(t, refs, s.Refs())
}
