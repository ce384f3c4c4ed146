//go:build linux

package cluster

import (
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/internal/node/agent"
	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

// laterSteps are what a scenario does once this checkout's rights are applied, and once its CRD is too.
type laterSteps struct{ withRights, withAll func() }

// TestUpgrade runs the released controller and agents under the released manifests, applies this checkout's manifests
// in two steps, and goes on with this checkout's program. Each scenario upgrades the programs in another order.
func TestUpgrade(t *testing.T) {
	t.Parallel()
	release := testbed.BuildRelease(t)
	c := startControlPlane(t, kubebed.Options{}, release.Manifests)
	// The manifests are the whole cluster's, so every scenario has its first step before any has its second.
	var later []laterSteps
	for _, scenario := range []struct {
		name  string
		first func(testing.TB, *installation) laterSteps
	}{
		{"rest", upgradeAtRest},
		{"drain", upgradeInTheMiddleOfADrain},
		{"flight", upgradeInTheMiddleOfARotation},
		{"halt", upgradeUnderAHaltAndAPause},
	} {
		in := newInstallation(t, c, scenario.name)
		in.Program, in.agentProgram, in.agentKubeconfig = release.Program, release.Program, ""
		later = append(later, scenario.first(t, in))
	}
	c.applyFiles(deploy, "controller-rbac.yaml", "agent-rbac.yaml")
	for _, steps := range later {
		if steps.withRights != nil {
			steps.withRights()
		}
	}
	c.install(deploy)
	for _, steps := range later {
		steps.withAll()
	}
}

// disks is a snapshot of nodes, without the one file that the new agent adds.
func (in *installation) disks(path ...string) map[string]string {
	snapshot := in.Snapshot(path...)
	maps.DeleteFunc(snapshot, func(name, _ string) bool {
		return strings.HasSuffix(name, agent.KeyringFile) || strings.HasSuffix(name, machine.StateDir)
	})
	return snapshot
}

func (in *installation) upgradeController() { in.Program = testbed.BuildSimmer(in.t) }

// upgradeAgents kills each agent, and returns when a new one is ready in its place.
func (in *installation) upgradeAgents() {
	in.t.Helper()
	in.agentProgram = testbed.BuildSimmer(in.t)
	for _, node := range sortedKeys(in.agents) {
		in.agents[node].Kill()
		in.startAgent(node, "--listen", "127.0.0.1:0", "--drift-interval", "1s")
	}
	for node, process := range in.agents {
		process.AwaitOutput("address=")
		address := regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(process.Output())[1]
		in.Await("the agent of "+node+" to be ready", func() bool {
			request, err := http.NewRequestWithContext(in.t.Context(), http.MethodGet, "http://"+address+"/readyz", nil)
			require.NoError(in.t, err)
			response, err := http.DefaultClient.Do(request)
			require.NoError(in.t, err)
			defer response.Body.Close()
			return response.StatusCode == http.StatusOK
		})
	}
}

// requireFinishedAsPlanned requires a commit to have succeeded with the config ID that the release has noted for it,
// and no Node to be left cordoned. The plan can be a later one, since a node that waits for its agent is shown as held.
func (in *installation) requireFinishedAsPlanned(commit string, released plan.Status) {
	in.t.Helper()
	note := in.Note(commit)
	require.Equal(in.t, plan.Succeeded, note.State, "%s: %s", in.Name, note.Reason)
	for node := range in.agents {
		assert.Equal(in.t, released.Pools[0].Config, in.object(node).Status.Current.ID, node)
		assert.False(in.t, in.cordoned(node), node)
		assert.NotContains(in.t, in.Node(node).Annotations, "simmer.dev/cordoned-by", node)
	}
}

// Here both programs are upgraded before any manifest.
func upgradeAtRest(t testing.TB, in *installation) laterSteps {
	in.adopted("rest-1")
	commit := in.push(restartFile, "1")
	in.Once(0)
	released, disk := in.Note(commit), in.disks()
	before := in.object("rest-1")
	oldKey := "simmer-" + before.Labels["simmer.dev/owner"]
	in.kubectl("get", "secret", "-n", nodeconfig.Namespace, oldKey, "--kubeconfig", in.agentToken("rest-1"))

	in.upgradeController()
	assert.Contains(t, in.Once(1).Output(), "apply all of deploy/")
	in.upgradeAgents()

	return laterSteps{
		withRights: func() {
			in.Once(0)
			assert.Contains(t, in.inspect("status").Wait(0).Output(), "definition of NodeConfig, is too old")
		},
		withAll: func() {
			controller := in.Start()
			in.Await("the config to be stored anew", func() bool {
				object := in.object("rest-1")
				return object.Status.Phase == nodeconfig.Updated && object.Spec.Target != before.Spec.Target &&
					strings.Join(in.configSecrets("rest-1"), " ") == object.Spec.Target.Ref.ObjectName()
			})
			controller.Terminate()
			assert.Equal(t, disk, in.disks())
			assert.Equal(t, before.Spec.Assignment, in.object("rest-1").Spec.Assignment)
			assert.Empty(t, in.kubectl("get", "secret", "-n", nodeconfig.Namespace, oldKey, "--ignore-not-found"))
			assert.Equal(t, released.Plan, in.Git("rev-parse", in.PlanBranch()), "there is no new plan")
			in.requireCordons()
			in.requireFinishedAsPlanned(commit, released)
		},
	}
}

// The first node is changed by the release. The controller is upgraded while the second is drained, and the agents
// only once that has ended.
func upgradeInTheMiddleOfADrain(t testing.TB, in *installation) laterSteps {
	nodes := []string{"drain-1", "drain-2", "drain-3"}
	in.adopted(nodes...)
	releasePod := in.stall("drain-2")
	in.settings = append(in.settings, "approval: {from: Reboot}")
	in.push(rebootFile, "1")
	commit := in.Approve("--base", "HEAD~1")
	controller := in.Start()
	in.Await("the eviction", func() bool {
		return in.kubectl("get", "pod", "drain-2", "-o", "jsonpath={.metadata.deletionTimestamp}") != ""
	})
	released := in.AwaitNote(commit, plan.Progressing)
	controller.Terminate()
	require.True(t, in.cordoned("drain-2"))
	in.RequireActions([]string{reboot}, "drain-1")
	in.RequireActions(nil, nodes[1:]...)
	done := in.disks("drain-1")

	return laterSteps{withAll: func() {
		in.upgradeController()
		controller := in.Start()
		releasePod()
		in.Await("the drain to end", func() bool { return in.object("drain-2").Spec.Claim.Drained })
		const tooOld = "its agent, or the cluster's definition of NodeConfig, is too old"
		status := in.inspect("status", "--repo", in.URL).Wait(0).Output()
		for _, node := range nodes[1:] {
			assert.Regexp(t, `(?m)^`+node+` +worker .*`+tooOld, status)
		}
		in.RequireActions(nil, nodes[1:]...)

		in.upgradeAgents()
		in.AwaitNote(commit, plan.Succeeded)
		controller.Terminate()
		in.RequireActions([]string{reboot}, nodes...)
		for _, node := range nodes {
			assert.Equal(t, "1", in.File(node, rebootFile), node)
		}
		assert.Equal(t, done, in.disks("drain-1"))
		in.requireCordons(nodes...)
		in.requireFinishedAsPlanned(commit, released)
	}}
}

// The agents are upgraded while the first node is between its write and its restart. The two configs have one ID.
func upgradeInTheMiddleOfARotation(t testing.TB, in *installation) laterSteps {
	nodes, secrets := []string{"flight-1", "flight-2"}, t.TempDir()
	in.adopted(nodes...)
	in.Flags = append(in.Flags, "--secrets-dir", secrets)
	in.settings = []string{"secrets: [token]"}
	driver.WriteFile(t, filepath.Join(secrets, "token"), "first")
	commit := in.push(restartFile, "${token}")
	in.Once(0)
	in.ForgetActions()

	driver.WriteFile(t, filepath.Join(secrets, "token"), "second")
	breakpoint := in.BreakBeforeAction("flight-1")
	controller := in.Start()
	breakpoint.AwaitHit()
	released := in.AwaitNote(commit, plan.Progressing)
	controller.Terminate()

	return laterSteps{withAll: func() {
		in.upgradeAgents()
		breakpoint.Continue()
		in.upgradeController()
		in.Once(0)
		in.RequireActions([]string{restart}, nodes...)
		in.requireFinishedAsPlanned(commit, released)
		for _, node := range nodes {
			assert.Equal(t, "second", in.File(node, restartFile))
		}
		assert.Empty(t, in.readAsAgent("flight-1")["secrets"])
	}}
}

// Here the agents are upgraded first, as can happen when both are applied at once.
func upgradeUnderAHaltAndAPause(t testing.TB, in *installation) laterSteps {
	in.adopted("halt-1", "halt-2")
	in.Put("halt-1", "fail", restart+"\n")
	commit := in.push(restartFile, "1")
	in.Once(1)
	released := in.Note(commit)
	in.Put("halt-1", "fail", "")
	in.ForgetActions()
	disk, releasedProgram := in.disks(), in.Program

	return laterSteps{withAll: func() {
		in.upgradeAgents()
		in.Once(1)
		in.upgradeController()
		in.Once(1)
		in.RequireNote(commit, plan.Failed, "halt-1 failed")
		require.Equal(t, disk, in.disks())

		// A user's own simmer may be older than the cluster's.
		in.Program = releasedProgram
		in.Remote("pause")
		in.Remote("retry", "--pool", "worker")
		in.upgradeController()
		in.Once(0)
		in.RequireNote(commit, plan.Paused, "")
		require.Equal(t, disk, in.disks())

		in.Remote("resume")
		in.Once(0)
		in.RequireActions([]string{restart}, "halt-1", "halt-2")
		in.requireCordons()
		in.requireFinishedAsPlanned(commit, released)
	}}
}
