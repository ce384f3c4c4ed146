//go:build unix

package host_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/load/download"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

func sopsFile(t *testing.T, name string) string {
	return driver.ReadFile(t, "../../load/sops/testdata/"+name)
}

func (m *member) withKey(t *testing.T) *member {
	key := sopsFile(t, "key.txt")
	m.options.AgeKeys.Read = func() ([]byte, error) { return []byte(key), nil }
	return m
}

// inOrder is two hosts, of which router goes after nas. nas.bu ends in more, and spec is added to router's Pool.
func inOrder(t *testing.T, more string, spec ...string) (*gitbed.Repo, *driver.SandboxNodes, *member, *member) {
	t.Parallel()
	repo := gitbed.New(t)
	repo.Commit("Start", map[string]string{
		"pools.yaml": driver.Pool("nas", "configs: [nas.bu]", "nodes: [nas]", "secretFiles: [s.yaml]", "soak: {first: 0s}") +
			driver.Pool("router", append(spec, "configs: [router.bu]", "nodes: [router]", "after: [nas]", "soak: {first: 0s}")...),
		"s.yaml":    sopsFile(t, "secrets.yaml"),
		"nas.bu":    driver.FCOS("/etc/nas", "${token}") + more,
		"router.bu": driver.FCOS("/etc/router", "${token}"),
	})
	nodes := driver.NewSandboxNodes(t)
	nodes.Put("nas", "actions.log", "")
	nodes.Put("router", "actions.log", "")
	nas := joinIn(t, filepath.Join(nodes.Dir, "nas"), repo, "nas", true).withKey(t)
	require.Equal(t, plan.Succeeded, nas.once(t).State)
	return repo, nodes, nas, joinIn(t, filepath.Join(nodes.Dir, "router"), repo, "router", true)
}

func TestARotationKeepsTheOrderOfHosts(t *testing.T) {
	repo, nodes, nas, router := inOrder(t, "", "secretFiles: [s.yaml]")
	require.Equal(t, plan.Succeeded, router.withKey(t).once(t).State)
	for _, step := range [][3]string{
		{"edited.yaml", "marker-token", "marker-second"},
		{"reencrypted.yaml", "marker-second", "marker-token"},
	} {
		repo.Commit("Rotate", map[string]string{"s.yaml": sopsFile(t, step[0])})
		assert.Contains(t, router.once(t).Reason, "the pool nas goes first")
		assert.Equal(t, step[1], nodes.File("router", "/etc/router"))
		assert.False(t, router.observe(t, repo).Targets[1].Done(), "its last change proves nothing of this one")
		require.Equal(t, plan.Succeeded, nas.once(t).State)
		assert.Equal(t, plan.Succeeded, router.once(t).State)
		assert.Equal(t, step[2], nodes.File("router", "/etc/router"))
	}
	refs := repo.Git("for-each-ref")
	nas.once(t)
	assert.Equal(t, refs, repo.Git("for-each-ref"), "an idle host writes nothing")
	assert.NotContains(t, repo.Git("show", "simmer/hosts"), `"commit"`)
}

func TestAHostGoesByTheWordOfAPeerWhoseConfigItCannotFetch(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(`{"ignition": {"version": "3.0.0"}, "storage": {"directories": [{"path": "/etc/remote"}]}}`))
	}))
	defer server.Close()
	merge := "ignition: {config: {merge: [{source: '" + server.URL + "/${token}'}]}}\n"
	repo, nodes, nas, router := inOrder(t, merge, "vars: {token: plain}")
	require.Equal(t, plan.Succeeded, router.once(t).State)

	nodes.Put("nas", "fail", "Reboot\n")
	repo.Commit("Edit", map[string]string{
		"nas.bu": driver.FCOS("/etc/nas", "2") + merge, "router.bu": driver.FCOS("/etc/router", "2"),
	})
	assert.Contains(t, router.once(t).Reason, "the pool nas goes first")
	nas.failing(t)

	keyless, faults := policy.Load(t.Context(), os.DirFS(repo.Work), policy.Options{
		AgeKeys: policy.AgeKeys{Required: true}, Fetch: download.Bytes,
	})
	require.NotNil(t, keyless, "%v", faults)
	_, err := router.options.Source.Look(t.Context())
	require.NoError(t, err)
	goal := fleet.Goal{Repository: keyless}
	observation, err := router.Observe(t.Context(), goal)
	require.NoError(t, err)
	peer := observation.Targets[1]
	assert.True(t, peer.Halts)
	assessor := fleet.NewAssessor(fleet.Traits{}, goal)
	assert.Len(t, assessor.HaltedPools("deleted", peer.Failure, node.Requests{}), 1, "a deleted node's halt stands too")
}
