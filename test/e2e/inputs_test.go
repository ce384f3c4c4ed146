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
	"github.com/simmer-gitops/simmer/test/testbed"
)

func TestSecretsReachNodesAndNothingElse(t *testing.T) {
	const first, second = "first-marker-value", "second-marker-value"
	w := newWorld(t, "w1")
	secrets := t.TempDir()
	w.Commit("Start", files{
		"x.bu":      fcos("/etc/app.conf", "${node.name} joins with ${join}\n", "/etc/other", "plain"),
		"pool.yaml": pool("p", "configs: [x.bu]", "secrets: [join]") + rule("/etc/app.conf", restartApp),
	})
	assert.Contains(t, w.once(1).Stderr.String(), "--secrets-dir")

	writeFile(t, filepath.Join(secrets, "join"), first+"\n")
	loop := testbed.StartSimmer(t, nil, w.runArgs("--secrets-dir", secrets, "--schedule", "@every 1s", "--verbose")...)
	w.awaitSuccess("main")
	assert.Equal(t, "w1 joins with "+first+"\n", w.file("w1", "/etc/app.conf"))

	writeFile(t, filepath.Join(secrets, "next"), second+"\r\n")
	require.NoError(t, os.Rename(filepath.Join(secrets, "next"), filepath.Join(secrets, "join")))
	w.await("the rotation", func() bool { return strings.Count(loop.Stderr.String(), "w1: updated") == 2 })
	loop.Terminate()
	assert.Equal(t, "w1 joins with "+second+"\n", w.file("w1", "/etc/app.conf"))
	assert.Equal(t, []string{"Reboot", "Restart app.service"}, w.actions("w1"))
	rotation := w.committedPlan().Pools[0]
	assert.Equal(t, rotation.Config, rotation.Groups[0].From)
	assert.Equal(t, []string{"the secret join has a new value"}, rotation.Groups[0].Changes[0].Details)

	// The next rotation looks the same, and must have a plan of its own all the same.
	plans := w.Git("rev-parse", "simmer/plans/default")
	writeFile(t, filepath.Join(secrets, "join"), first)
	w.once(0, "--secrets-dir", secrets)
	assert.NotEqual(t, plans, w.Git("rev-parse", "simmer/plans/default"))

	published := w.Git("log", "--all", "--patch") + loop.Output()
	for _, value := range []string{first, second} {
		assert.NotContains(t, published, value)
		assert.NotContains(t, published, base64.RawStdEncoding.EncodeToString([]byte(value)))
	}
	assert.Contains(t, simmer(t, 1, "render", w.Work, "--node", "w9").Stderr.String(), "--secrets-dir")
	assert.Contains(t, simmer(t, 1, "render", w.Work, "--secrets-dir", secrets).Stderr.String(), "--node")
}

func TestAFailureShowsWithoutTheSecrets(t *testing.T) {
	w, secrets := newWorld(t, "w1"), t.TempDir()
	writeFile(t, filepath.Join(secrets, "join"), "marker-value")
	w.Commit("Start", files{"x.bu": fcos("/etc/app.conf", "${join}"), "pool.yaml": pool("p", "configs: [x.bu]", "secrets: [join]") + rule("/etc/app.conf", restartApp)})
	w.once(0, "--secrets-dir", secrets)
	w.put("w1", "fail", "Restart app.service\n")
	w.Commit("Change", files{"x.bu": fcos("/etc/app.conf", "token ${join}")})
	w.once(1, "--secrets-dir", secrets)
	assert.Regexp(t, `w1 +p +\S+ +Failed +Restart app.service failed`, w.remote("status", "--fleet", "sandbox:"+w.nodes).Stdout.String())
	assert.Contains(t, simmer(t, 0, "plan", w.Work, "--fleet", "sandbox:"+w.nodes).Stdout.String(), "the pool p is halted")
}

func remoteFile(url, more string) string {
	return "variant: fcos\nversion: 1.6.0\nstorage:\n  files:\n  - path: /opt/tool\n    contents:\n      source: " + url + "\n" + more
}

func TestDownloadsArePinned(t *testing.T) {
	w := newWorld(t, "w1")
	var body atomic.Value
	var requests atomic.Int32
	body.Store("one")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		fmt.Fprint(w, body.Load())
	}))
	defer server.Close()
	digest := func(text string) string { return fmt.Sprintf("sha256-%x", sha256.Sum256([]byte(text))) }

	w.Commit("Start", files{"x.bu": remoteFile(server.URL+"/tool", "")})
	simmer(t, 0, "validate", w.Work)
	simmer(t, 0, "plan", w.Work, "--fleet", "sandbox:"+w.nodes)
	assert.Zero(t, requests.Load(), "only the loop fetches")
	w.once(0)
	assert.Equal(t, "one", w.file("w1", "/opt/tool"))
	assert.Equal(t, digest("one"), w.committedPlan().Pools[0].Downloads[0].Digest)
	assert.Contains(t, w.committedPlan().Warnings[0], "declares no verification.hash")

	// A change upstream disturbs no node, and a new node refuses it.
	body.Store("two")
	assert.Contains(t, w.beside("x1").once(1, "--name", "other").Stderr.String(), digest("two"), "another reconciler holds to the same pin")
	w.put("w2", "node.yaml", "")
	w.cache = t.TempDir()
	w.Commit("Explain", files{"README.md": "Hello\n"})
	assert.Contains(t, w.once(1).Stderr.String(), digest("two"))
	assert.Equal(t, []string{"Reboot"}, w.actions("w1"))
	assert.Empty(t, w.actions("w2"))

	w.Git("branch", "--delete", "--force", "simmer/plans/default", "simmer/plans/other")
	w.once(1)
	assert.Equal(t, "one", w.file("w1", "/opt/tool"), "the pin outlives the plans")

	w.Commit("Accept it", files{"x.bu": remoteFile(server.URL+"/tool", "      verification: {hash: "+digest("two")+"}\n")})
	w.once(0)
	assert.Equal(t, "two", w.file("w1", "/opt/tool"))
	assert.Equal(t, "two", w.file("w2", "/opt/tool"))

	w.Commit("Use a bucket", files{"x.bu": remoteFile("s3://bucket/tool", "")})
	assert.Contains(t, w.once(1).Stderr.String(), "x.bu:5:5: /opt/tool: the scheme s3 is not supported")
}

func TestFirstBootChanges(t *testing.T) {
	w := newWorld(t, "w1")
	const disk = "  filesystems:\n  - {device: /dev/vdb, format: xfs, path: /var/data, with_mount_unit: true}\n"
	w.Commit("Start", files{"x.bu": fcos("/etc/x", "1"), "policy.yaml": rule("/etc/x", "{type: None}")})
	w.once(0)
	commit := w.Commit("Add a disk", files{"x.bu": fcos("/etc/x", "2") + disk})
	assert.Contains(t, simmer(t, 3, "plan", w.Work, "--base", "HEAD~1").Stdout.String(), "filesystem /dev/vdb is added (x.bu:8)")
	w.once(3)
	assert.Equal(t, disruption.LevelRefused, w.committedPlan().Disruption)
	assert.Contains(t, w.note(commit).Reason, "refused: filesystem /dev/vdb")
	assert.Equal(t, "1", w.file("w1", "/etc/x"))

	w.Commit("Only for new nodes", files{"pool.yaml": pool("default", "configs: [x.bu]", "firstBootChanges: NewNodesOnly")})
	w.once(0)
	assert.Equal(t, "2", w.file("w1", "/etc/x"))
	assert.Empty(t, w.file("w1", "/etc/systemd/system/var-data.mount"))
	assert.Empty(t, w.actions("w1"))
	assert.Contains(t, simmer(t, 0, "render", w.Work).Stdout.String(), "var-data.mount")
}

func TestFirstBootSectionsOfANewNodeAreTakenAsDone(t *testing.T) {
	w := newWorld(t, "w1")
	w.Commit("Start", files{"x.bu": fcos("/etc/x", "1") + "  filesystems:\n  - {device: /dev/vdb, format: xfs, path: /var/data, with_mount_unit: true}\n"})
	w.once(0)
	w.remote("repair", "--pool", "default")
	w.once(0)
	assert.Equal(t, "1", w.file("w1", "/etc/x"))
	assert.Equal(t, []string{"Reboot"}, w.actions("w1"))
}

func TestFirstBootOnlyEntriesAreLeftAlone(t *testing.T) {
	w := newWorld(t, "w1")
	w.Commit("Start", files{"x.bu": fcos("/etc/x", "1", "/etc/seed", "1")})
	w.once(0)
	w.Commit("Leave it", files{"x.bu": fcos("/etc/x", "1", "/etc/seed", "2"), "pool.yaml": pool("default", "configs: [x.bu]", "firstBootOnly: [/etc/seed]")})
	w.once(0)
	assert.Equal(t, "1", w.file("w1", "/etc/seed"))
	assert.Equal(t, []string{"Reboot"}, w.actions("w1"))
}
