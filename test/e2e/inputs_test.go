package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

func TestSecretsReachNodesAndNothingElse(t *testing.T) {
	const first, second = "first-marker-value", "second-marker-value"
	s := newSandbox(t, "w1")
	secrets := t.TempDir()
	s.Commit("Start", files{
		"x.bu":      driver.FCOS("/etc/app.conf", "${node.name} joins with ${join}\n", "/etc/other", "plain"),
		"pool.yaml": driver.Pool("p", "configs: [x.bu]", "secrets: [join]") + driver.Rule("/etc/app.conf", driver.RestartApp),
	})
	assert.Contains(t, s.Once(1).Stderr.String(), "--secrets-dir")

	driver.WriteFile(t, filepath.Join(secrets, "join"), first+"\n")
	loop := s.Start("--secrets-dir", secrets, "--schedule", "@every 1s", "--verbose")
	s.AwaitNote("main", plan.Succeeded)
	assert.Equal(t, "w1 joins with "+first+"\n", s.File("w1", "/etc/app.conf"))

	driver.WriteFile(t, filepath.Join(secrets, "next"), second+"\r\n")
	require.NoError(t, os.Rename(filepath.Join(secrets, "next"), filepath.Join(secrets, "join")))
	s.Await("the rotation", func() bool { return strings.Count(loop.Stderr.String(), "w1: updated") == 2 })
	loop.Terminate()
	assert.Equal(t, "w1 joins with "+second+"\n", s.File("w1", "/etc/app.conf"))
	assert.Equal(t, []string{"Reboot", "Restart app.service"}, s.Actions("w1"))
	rotation := s.CommittedPlan().Pools[0]
	assert.Equal(t, rotation.Config, rotation.Groups[0].From)
	assert.Equal(t, []string{"the secret join has a new value"}, rotation.Groups[0].Changes[0].Details)

	// The next rotation looks the same, and must have a plan of its own all the same.
	plans := s.Git("rev-parse", "simmer/plans/default")
	driver.WriteFile(t, filepath.Join(secrets, "join"), first)
	s.Once(0, "--secrets-dir", secrets)
	assert.NotEqual(t, plans, s.Git("rev-parse", "simmer/plans/default"))

	published := s.Git("log", "--all", "--patch") + loop.Output()
	for _, value := range []string{first, second} {
		assert.NotContains(t, published, value)
		assert.NotContains(t, published, base64.RawStdEncoding.EncodeToString([]byte(value)))
	}
	assert.Contains(t, simmer(t, 1, "render", s.Work, "--node", "w9").Stderr.String(), "--secrets-dir")
	assert.Contains(t, simmer(t, 1, "render", s.Work, "--secrets-dir", secrets).Stderr.String(), "--node")
}

func TestAFailureShowsWithoutTheSecrets(t *testing.T) {
	s, secrets := newSandbox(t, "w1"), t.TempDir()
	driver.WriteFile(t, filepath.Join(secrets, "join"), "marker-value")
	s.Commit("Start", files{
		"x.bu":      driver.FCOS("/etc/app.conf", "${join}"),
		"pool.yaml": driver.Pool("p", "configs: [x.bu]", "secrets: [join]") + driver.Rule("/etc/app.conf", driver.RestartApp),
	})
	s.Once(0, "--secrets-dir", secrets)
	s.Put("w1", "fail", "Restart app.service\n")
	s.Commit("Change", files{"x.bu": driver.FCOS("/etc/app.conf", "token ${join}")})
	s.Once(1, "--secrets-dir", secrets)
	assert.Regexp(t, `w1 +p +\S+ +Failed +Restart app.service failed`, s.Remote("status", "--fleet", "sandbox:"+s.Dir).Stdout.String())
	assert.Contains(t, simmer(t, 0, "plan", s.Work, "--fleet", "sandbox:"+s.Dir).Stdout.String(), "the pool p is halted")
}

func remoteFile(url, more string) string {
	return "variant: fcos\nversion: 1.6.0\nstorage:\n  files:\n  - path: /opt/tool\n    contents:\n      source: " + url + "\n" + more
}

func TestDownloadsArePinned(t *testing.T) {
	s := newSandbox(t, "w1")
	var body atomic.Value
	var requests atomic.Int32
	body.Store("one")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		fmt.Fprint(w, body.Load())
	}))
	defer server.Close()
	digest := func(text string) string { return fmt.Sprintf("sha256-%x", sha256.Sum256([]byte(text))) }

	s.Commit("Start", files{"x.bu": remoteFile(server.URL+"/tool", "")})
	simmer(t, 0, "validate", s.Work)
	simmer(t, 0, "plan", s.Work, "--fleet", "sandbox:"+s.Dir)
	assert.Zero(t, requests.Load(), "only the loop fetches")
	s.Once(0)
	assert.Equal(t, "one", s.File("w1", "/opt/tool"))
	assert.Equal(t, digest("one"), s.CommittedPlan().Pools[0].Downloads[0].Digest)
	assert.Contains(t, s.CommittedPlan().Warnings[0], "declares no verification.hash")

	// A change upstream disturbs no node, and a new node refuses it.
	body.Store("two")
	assert.Contains(t, sandboxOn(s.t, s.Repo, "x1").Once(1, "--name", "other").Stderr.String(), digest("two"), "another reconciler holds to the same pin")
	s.Put("w2", "node.yaml", "")
	s.CacheDir = t.TempDir()
	s.Commit("Explain", files{"README.md": "Hello\n"})
	assert.Contains(t, s.Once(1).Stderr.String(), digest("two"))
	assert.Equal(t, []string{"Reboot"}, s.Actions("w1"))
	assert.Empty(t, s.Actions("w2"))

	s.Git("branch", "--delete", "--force", "simmer/plans/default", "simmer/plans/other")
	s.Once(1)
	assert.Equal(t, "one", s.File("w1", "/opt/tool"), "the pin outlives the plans")

	s.Commit("Accept it", files{"x.bu": remoteFile(server.URL+"/tool", "      verification: {hash: "+digest("two")+"}\n")})
	s.Once(0)
	assert.Equal(t, "two", s.File("w1", "/opt/tool"))
	assert.Equal(t, "two", s.File("w2", "/opt/tool"))

	s.Commit("Use a bucket", files{"x.bu": remoteFile("s3://bucket/tool", "")})
	assert.Contains(t, s.Once(1).Stderr.String(), "x.bu:5:5: /opt/tool: the scheme s3 is not supported")
}

func TestFirstBootChanges(t *testing.T) {
	s := newSandbox(t, "w1")
	const disk = "  filesystems:\n  - {device: /dev/vdb, format: xfs, path: /var/data, with_mount_unit: true}\n"
	s.Commit("Start", files{"x.bu": driver.FCOS("/etc/x", "1"), "policy.yaml": driver.Rule("/etc/x", "{type: None}")})
	s.Once(0)
	commit := s.Commit("Add a disk", files{"x.bu": driver.FCOS("/etc/x", "2") + disk})
	assert.Contains(t, simmer(t, 3, "plan", s.Work, "--base", "HEAD~1").Stdout.String(), "filesystem /dev/vdb is added (x.bu:8)")
	s.Once(3)
	assert.Equal(t, disruption.LevelRefused, s.CommittedPlan().Disruption)
	assert.Contains(t, s.Note(commit).Reason, "refused: filesystem /dev/vdb")
	assert.Equal(t, "1", s.File("w1", "/etc/x"))

	s.Commit("Only for new nodes", files{"pool.yaml": driver.Pool("default", "configs: [x.bu]", "firstBootChanges: NewNodesOnly")})
	s.Once(0)
	assert.Equal(t, "2", s.File("w1", "/etc/x"))
	assert.Empty(t, s.File("w1", "/etc/systemd/system/var-data.mount"))
	assert.Empty(t, s.Actions("w1"))
	assert.Contains(t, simmer(t, 0, "render", s.Work).Stdout.String(), "var-data.mount")
}

func TestFirstBootSectionsOfANewNodeAreTakenAsDone(t *testing.T) {
	s := newSandbox(t, "w1")
	s.Commit("Start", files{
		"x.bu": driver.FCOS("/etc/x", "1") + "  filesystems:\n  - {device: /dev/vdb, format: xfs, path: /var/data, with_mount_unit: true}\n",
	})
	s.Once(0)
	s.Remote("repair", "--pool", "default")
	s.Once(0)
	assert.Equal(t, "1", s.File("w1", "/etc/x"))
	assert.Equal(t, []string{"Reboot"}, s.Actions("w1"))
}

func TestFirstBootOnlyEntriesAreLeftAlone(t *testing.T) {
	s := newSandbox(t, "w1")
	s.Commit("Start", files{"x.bu": driver.FCOS("/etc/x", "1", "/etc/seed", "1")})
	s.Once(0)
	s.Commit("Leave it", files{
		"x.bu":      driver.FCOS("/etc/x", "1", "/etc/seed", "2"),
		"pool.yaml": driver.Pool("default", "configs: [x.bu]", "firstBootOnly: [/etc/seed]"),
	})
	s.Once(0)
	assert.Equal(t, "1", s.File("w1", "/etc/seed"))
	assert.Equal(t, []string{"Reboot"}, s.Actions("w1"))
}
