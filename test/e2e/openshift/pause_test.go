//go:build linux

package openshift

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
)

// rolling pushes a change, and returns once the MCO has begun it on the first node, where it stays.
func (in *mcoInstallation) rolling(contents string) (commit string, controller *testbed.Process) {
	in.stopsNodes = true
	commit, controller = in.push(contents), in.Start()
	in.Await("the rollout to start", func() bool { return in.rollouts[in.Name] == 1 })
	return commit, controller
}

func (in *mcoInstallation) awaitPause(paused bool) {
	in.t.Helper()
	in.Await("the pause to change", func() bool { return in.isPausedByUs(in.Name) == paused })
}

func aClosingGatePausesARollingPool(t *testing.T, in *mcoInstallation) {
	in.installed()
	_, controller := in.rolling("second")

	// Without git, nobody can tell whether the gates are still open.
	require.NoError(t, os.Rename(in.URL, in.URL+".away"))
	in.awaitPause(true)
	require.NoError(t, os.Rename(in.URL+".away", in.URL))
	in.awaitPause(false)

	in.Remote("pause")
	in.awaitPause(true)
	// Lifting Simmer's pause by hand does not open the gate.
	in.setPaused(false)
	in.awaitPause(true)

	commit := in.push("third")
	in.stopsNodes = false
	in.AwaitNote(commit, plan.Paused)
	assert.Equal(t, map[string]int{"gates-1": 1}, in.updates, "the node in flight finishes")
	assert.Contains(t, in.text(in.config()), "data:,second")

	controller.Signal(syscall.SIGINT)
	assert.Contains(t, controller.Wait(0).Output(), "oc patch mcp/gates")
	assert.True(t, in.isPausedByUs(in.Name), "stopping Simmer starts no node")

	in.Remote("resume")
	in.Once(0)
	in.requireOn(in.Name, "data:,third")
	assert.Equal(t, map[string]int{"gates-1": 2, "gates-2": 1}, in.updates)
}

func anAdminsPauseIsNeverLifted(t *testing.T, in *mcoInstallation) {
	in.installed()
	in.setPaused(true)
	commit := in.push("second")
	in.Once(0)
	in.RequireNote(commit, plan.Waiting, "somebody else has paused it")
	assert.Empty(t, in.proxy.takeWrites())

	// The admin lifts Simmer's pause and makes their own, while Simmer's annotation is still there.
	in.setPaused(false)
	in.stopsRendering = true
	controller := in.Start()
	in.Await("the write", func() bool { return in.get(configs, in.config()).GetGeneration() == 2 })
	controller.Kill()
	in.setPaused(false)
	in.setPaused(true)
	in.stopsRendering = false
	in.Once(0)
	in.RequireNote(commit, plan.Waiting, "somebody else has paused it")
	assert.True(t, in.pool(in.Name).Spec.Paused)
	assert.Empty(t, in.rollouts)

	in.setPaused(false)
	in.Once(0)
	in.RequireNote(commit, plan.Succeeded, "")
	in.requireOn(in.Name, "data:,second")
}

func aSharedConfigWaitsForEachPoolsGates(t *testing.T, in *mcoInstallation) {
	const infra = "shared-infra"
	in.addPool(infra, 1, in.Name, infra)
	commit := in.push("first")
	in.Once(0)
	in.RequireNote(commit, plan.Waiting, "mcp/shared-infra also selects the MachineConfig 50-shared")
	assert.Empty(t, in.proxy.takeWrites())

	inGit := poolManifest(infra, in.Name, infra)
	inGit["spec"].(object)["paused"] = true
	own := poolManifest(in.Name, in.Name)
	commit = in.push("first", "own.yaml", string(toJSON(t, own)), "infra.yaml", string(toJSON(t, inGit)))
	in.Once(0)
	in.RequireNote(commit, plan.Paused, "paused: true")
	in.requireOn(in.Name, "data:,first")
	assert.True(t, in.isPausedByUs(infra))
	assert.Equal(t, map[string]int{"shared": 1}, in.rollouts)

	commit = in.push("first", "infra.yaml", string(toJSON(t, poolManifest(infra, in.Name, infra))))
	in.Once(0)
	in.RequireNote(commit, plan.Succeeded, "3 nodes")
	in.requireOn(infra, "data:,first")
}
