//go:build linux

package cluster

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

// TestUpgrade runs the released controller and agents under the released manifests, stops them, applies
// this checkout's manifests, and goes on with this checkout's program.
func TestUpgrade(t *testing.T) {
	t.Parallel()
	release := testbed.BuildRelease(t)
	c := startControlPlane(t, kubebed.Options{}, release.Manifests)
	// The manifests are the whole cluster's, so every scenario has its first half before any has its second.
	var secondHalves []func()
	for _, scenario := range []struct {
		name      string
		firstHalf func(testing.TB, *installation) (secondHalf func())
	}{
		{"rest", upgradeAtRest},
		{"drain", upgradeInTheMiddleOfADrain},
		{"halt", upgradeUnderAHaltAndAPause},
	} {
		in := newInstallation(t, c, scenario.name)
		in.Program, in.agentProgram = release.Program, release.Program
		secondHalves = append(secondHalves, scenario.firstHalf(t, in))
	}
	c.install(deploy)
	for _, secondHalf := range secondHalves {
		secondHalf()
	}
}

func (in *installation) upgradeController() { in.Program = testbed.BuildSimmer(in.t) }

// upgradeAgents kills each agent, and returns when a new one is ready in its place.
func (in *installation) upgradeAgents() {
	in.t.Helper()
	in.agentProgram = testbed.BuildSimmer(in.t)
	for _, node := range sortedKeys(in.agents) {
		in.agents[node].Kill()
		in.startAgent(node, "--listen", "127.0.0.1:0")
	}
	for node, agent := range in.agents {
		agent.AwaitOutput("address=")
		address := regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(agent.Output())[1]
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

// requireFinishedAsPlanned requires a commit to have succeeded with the config ID and the plan that
// the release has noted for it, and no Node to be left cordoned.
func (in *installation) requireFinishedAsPlanned(commit string, released plan.Status) {
	in.t.Helper()
	note := in.Note(commit)
	require.Equal(in.t, plan.Succeeded, note.State, "%s: %s", in.Name, note.Reason)
	require.NotEmpty(in.t, released.Plan, in.Name)
	assert.Equal(in.t, released.Plan, note.Plan, in.Name)
	assert.Equal(in.t, released.Plan, in.Git("rev-parse", in.PlanBranch()), "%s needed no new plan", in.Name)
	for node := range in.agents {
		assert.Equal(in.t, released.Pools[0].Config, in.object(node).Status.Current.ID, node)
		assert.False(in.t, in.cordoned(node), node)
		assert.NotContains(in.t, in.Node(node).Annotations, "simmer.dev/cordoned-by", node)
	}
}

func upgradeAtRest(t testing.TB, in *installation) func() {
	in.adopted("rest-1")
	commit := in.push(restartFile, "1")
	in.Once(0)
	released, disk := in.Note(commit), in.Snapshot()
	spec, secrets := in.object("rest-1").Spec, in.configSecrets("rest-1")

	return func() {
		in.upgradeController()
		in.Once(0)
		in.upgradeAgents()
		in.Once(0)
		assert.Equal(t, disk, in.Snapshot())
		assert.Equal(t, spec, in.object("rest-1").Spec)
		assert.Equal(t, secrets, in.configSecrets("rest-1"))
		in.requireCordons()
		in.requireFinishedAsPlanned(commit, released)
	}
}

// The first node is changed by the release alone, and the last by the new program alone. The controller is
// upgraded while the second is drained, and the agents are while the third is between its write and its reboot.
func upgradeInTheMiddleOfADrain(t testing.TB, in *installation) func() {
	nodes := []string{"drain-1", "drain-2", "drain-3", "drain-4"}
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
	done := in.Snapshot("drain-1")

	return func() {
		in.upgradeController()
		breakpoint := in.BreakBeforeAction("drain-3")
		controller := in.Start()
		controller.AwaitOutput("watching")
		in.RequireActions(nil, nodes[1:]...)
		releasePod()
		breakpoint.AwaitHit()
		in.RequireActions([]string{reboot}, "drain-2")

		in.upgradeAgents()
		breakpoint.Continue()
		in.AwaitNote(commit, plan.Succeeded)
		controller.Terminate()
		in.RequireActions([]string{reboot}, nodes...)
		for _, node := range nodes {
			assert.Equal(t, "1", in.File(node, rebootFile), node)
		}
		assert.Equal(t, done, in.Snapshot("drain-1"))
		in.requireCordons(nodes...)
		in.requireFinishedAsPlanned(commit, released)
	}
}

// Here the agents are upgraded first, as can happen when both are applied at once.
func upgradeUnderAHaltAndAPause(t testing.TB, in *installation) func() {
	in.adopted("halt-1", "halt-2")
	in.Put("halt-1", "fail", restart+"\n")
	commit := in.push(restartFile, "1")
	in.Once(1)
	released := in.Note(commit)
	in.Put("halt-1", "fail", "")
	in.ForgetActions()
	disk, releasedProgram := in.Snapshot(), in.Program

	return func() {
		in.upgradeAgents()
		in.Once(1)
		in.upgradeController()
		in.Once(1)
		in.RequireNote(commit, plan.Failed, "halt-1 failed")
		require.Equal(t, disk, in.Snapshot())

		// A user's own simmer may be older than the cluster's.
		in.Program = releasedProgram
		in.Remote("pause")
		in.Remote("retry", "--pool", "worker")
		in.upgradeController()
		in.Once(0)
		in.RequireNote(commit, plan.Paused, "")
		require.Equal(t, disk, in.Snapshot())

		in.Remote("resume")
		in.Once(0)
		in.RequireActions([]string{restart}, "halt-1", "halt-2")
		in.requireCordons()
		in.requireFinishedAsPlanned(commit, released)
	}
}
