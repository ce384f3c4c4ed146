package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/coreos/ignition/v2/config/v3_7_experimental/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vincent-petithory/dataurl"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

const (
	quadletPath = "/etc/containers/systemd/web.container"
	webConfig   = "variant: fcos\nversion: 1.6.0\nstorage: {trees: [{local: quadlets, path: /etc/containers/systemd}]}\n"
)

func webQuadlet(tag string) string {
	return "[Container]\nImage=registry.example/web:" + tag + "\nPublishPort=${address}:80:80\n" +
		"Environment=TOKEN=${token}\n[Install]\nWantedBy=multi-user.target\n"
}

func homePool(nodeVars string, more ...string) files {
	spec := []string{"configs: [web.bu]", "secrets: [token]", "templates: [quadlets]", "nodeVars: {" + nodeVars + "}"}
	return files{"pool.yaml": driver.Pool("home", append(spec, more...)...)}
}

const twoAddresses = "nas: {address: 192.0.2.11}, router: {address: 192.0.2.22}"

// homeSandbox has two nodes on one templated quadlet, each with its own address. It also returns its --secrets-dir.
func homeSandbox(t *testing.T) (*sandbox, string) {
	s := newSandbox(t, "nas", "router")
	secrets := t.TempDir()
	driver.WriteFile(t, filepath.Join(secrets, "token"), "hidden-token\n")
	s.Flags = append(s.Flags, "--secrets-dir", secrets)
	start := homePool(twoAddresses)
	start["web.bu"] = webConfig
	start["quadlets/web.container"] = webQuadlet("1")
	s.Commit("Start", start)
	s.Once(0)
	s.ForgetActions()
	return s, secrets
}

func (s *sandbox) planAgainstParent() *plan.Plan {
	s.t.Helper()
	return driver.ParsePlan(s.t, simmer(s.t, 0, "plan", s.Work, "--base", "HEAD~1", "--output", "json").Stdout.String())
}

func requireOneRestart(t *testing.T, planned *plan.Plan, nodes ...string) {
	t.Helper()
	require.Len(t, planned.Pools[0].Groups, 1)
	require.Equal(t, nodes, planned.Pools[0].Groups[0].Nodes)
	require.Equal(t, disruption.LevelRestart, planned.Disruption)
}

func TestValueDisturbsOnlyItsNode(t *testing.T) {
	s, secrets := homeSandbox(t)
	assert.Contains(t, s.File("nas", quadletPath), "PublishPort=192.0.2.11:80:80\nEnvironment=TOKEN=hidden-token\n")
	assert.Contains(t, s.File("router", quadletPath), "PublishPort=192.0.2.22:80:80\n")

	router := s.Snapshot("router")
	s.Commit("Move the NAS", homePool("nas: {address: 192.0.2.33}, router: {address: 192.0.2.22}"))
	requireOneRestart(t, s.planAgainstParent(), "nas")
	s.Once(0)
	requireOneRestart(t, s.CommittedPlan(), "nas")
	assert.Contains(t, s.File("nas", quadletPath), "192.0.2.33")
	assert.Contains(t, s.Actions("nas"), "Restart web.service")

	// A node with no value is held untouched, and giving it one disturbs no other.
	nas := s.Snapshot("nas")
	s.Put("attic", "node.yaml", workerLabel)
	s.Once(0)
	s.RequireNote("main", plan.Waiting, "attic waits: its config uses ${address}, for which it has no value; add that")
	assert.Empty(t, s.File("attic", quadletPath))
	s.Commit("Add the attic", homePool("nas: {address: 192.0.2.33}, router: {address: 192.0.2.22}, attic: {address: 192.0.2.44}"))
	s.Once(0)
	assert.Contains(t, s.File("attic", quadletPath), "192.0.2.44")
	assert.Equal(t, nas, s.Snapshot("nas"))
	assert.Equal(t, router, s.Snapshot("router"))

	s.Commit("Upgrade", files{"quadlets/web.container": webQuadlet("2")})
	s.Once(0)
	requireOneRestart(t, s.CommittedPlan(), "attic", "nas", "router")

	// Taking a node's values away leaves it as it is.
	attic := s.Snapshot("attic")
	s.Commit("Forget the attic", homePool("nas: {address: 192.0.2.33}, router: {address: 192.0.2.22}"))
	assert.Equal(t, "attic", s.planAgainstParent().Pools[0].Held[0].Node)
	s.Once(0)
	assert.Equal(t, attic, s.Snapshot("attic"))

	assert.NotContains(t, s.Git("log", "--patch", "--all", "--not", "main"), "192.0.2.")
	ignition := simmer(t, 0, "render", s.Work, "--node", "router", "--secrets-dir", secrets).Stdout.String()
	assert.Contains(t, renderedFile(t, ignition, quadletPath), "PublishPort=192.0.2.22:80:80")
	assert.Contains(t, simmer(t, 1, "render", s.Work, "--node", "ruoter", "--secrets-dir", secrets).Output(), `did you mean "router"?`)

	s.Remote("cycle", "--pool", "home")
	assert.Contains(t, s.Once(3, "--provider", "exec:/bin/false").Output(), "the pool has `nodeVars`")
}

func TestFailureHaltsThePoolUntilThatNodesValueChanges(t *testing.T) {
	s, _ := homeSandbox(t)
	s.Put("nas", "fail", "Restart web.service\n")
	s.Commit("Upgrade", files{"quadlets/web.container": webQuadlet("2")})
	s.Once(1)
	s.RequireNote("main", plan.Failed, "nas failed")

	require.NoError(t, os.Remove(filepath.Join(s.Dir, "nas", "fail")))
	s.Commit("Move the router", homePool("nas: {address: 192.0.2.11}, router: {address: 192.0.2.55}"))
	s.Once(1)
	assert.Empty(t, s.Actions("router"))

	s.Commit("Move the NAS", homePool("nas: {address: 192.0.2.33}, router: {address: 192.0.2.55}"))
	s.Once(0)
	assert.Contains(t, s.File("router", quadletPath), "web:2\nPublishPort=192.0.2.55")
}

func TestApprovalCoversNoLaterValue(t *testing.T) {
	s, _ := homeSandbox(t)
	const gate = "approval: {from: Restart}"
	s.Commit("Move both", homePool("nas: {address: 192.0.2.33}, router: {address: 192.0.2.44}", gate))
	s.Approve("--base", "HEAD~1")
	later := s.Commit("Move one again", homePool("nas: {address: 192.0.2.33}, router: {address: 192.0.2.55}", gate))
	s.requireWaiting("is for another config")

	s.Revert(later)
	s.Once(0)
	assert.Contains(t, s.File("nas", quadletPath), "192.0.2.33")
	assert.Contains(t, s.File("router", quadletPath), "192.0.2.44")
}

// renderedFile returns the contents that Ignition JSON gives a path.
func renderedFile(t *testing.T, ignition, path string) string {
	t.Helper()
	var config types.Config
	require.NoError(t, json.Unmarshal([]byte(ignition), &config))
	i := slices.IndexFunc(config.Storage.Files, func(file types.File) bool { return file.Path == path })
	require.GreaterOrEqual(t, i, 0)
	contents, err := dataurl.DecodeString(*config.Storage.Files[i].Contents.Source)
	require.NoError(t, err)
	return string(contents.Data)
}

func TestEachNodesDownloadIsPinned(t *testing.T) {
	s := newSandbox(t, "nas", "router")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.URL.Path)
	}))
	defer server.Close()
	s.Commit("Start", files{
		"x.bu":      remoteFile(server.URL+"/${arch}", ""),
		"pool.yaml": driver.Pool("home", "configs: [x.bu]", "nodeVars: {nas: {arch: amd64}, router: {arch: arm64}}"),
	})
	s.Once(0)
	assert.Equal(t, "/amd64", s.File("nas", "/opt/tool"))
	assert.Equal(t, "/arm64", s.File("router", "/opt/tool"))
	assert.Len(t, s.CommittedPlan().Pins(), 2)
}

func TestHaltOutlastsTheFailedNodeAndItsValues(t *testing.T) {
	const router = "router: {address: 192.0.2.22}"
	for name, c := range map[string]struct {
		pool            files
		deleted, byEdit bool
	}{
		"out of nodes": {pool: homePool(router, "nodes: [router]")},
		"held":         {pool: homePool(router), byEdit: true},
		"deleted":      {pool: homePool(router), deleted: true, byEdit: true},
		"no nodeVars left": {pool: files{"pool.yaml": driver.Pool("home", "configs: [web.bu]", "secrets: [token]",
			"templates: [quadlets]", "nodes: [router]", "vars: {address: 192.0.2.22}")}, byEdit: true},
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := homeSandbox(t)
			s.Put("nas", "fail", "Restart web.service\n")
			s.Commit("Upgrade", files{"quadlets/web.container": webQuadlet("2")})
			s.Once(1)
			require.NoError(t, os.Remove(filepath.Join(s.Dir, "nas", "fail")))
			if c.deleted {
				require.NoError(t, os.RemoveAll(filepath.Join(s.Dir, "nas")))
			}
			s.Commit("Take the NAS out", c.pool)
			s.Once(1)
			require.Empty(t, s.Actions("router"))

			if c.byEdit {
				s.Commit("Mend", files{"quadlets/web.container": webQuadlet("3")})
			} else {
				s.Remote("retry", "--pool", "home")
			}
			s.Once(0)
			// A held node that is still degraded keeps the pool's one slot after the halt has ended.
			if name != "held" {
				assert.Contains(t, s.Actions("router"), "Restart web.service")
			}
		})
	}
}
