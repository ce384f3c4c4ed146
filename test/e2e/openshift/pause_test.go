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
func (w *world) rolling(contents string) (commit string, controller *testbed.Process) {
	w.stopsNodes = true
	commit, controller = w.push(contents), w.run()
	w.await("the rollout to start", func() bool { return w.rollouts[w.name] == 1 })
	return commit, controller
}

func (w *world) awaitPause(paused bool) {
	w.t.Helper()
	w.await("the pause to change", func() bool { return w.isPausedByUs(w.name) == paused })
}

func aClosingGatePausesARollingPool(t *testing.T, w *world) {
	w.installed()
	_, controller := w.rolling("second")

	// Without git, nobody can tell whether the gates are still open.
	require.NoError(t, os.Rename(w.repo.URL, w.repo.URL+".away"))
	w.awaitPause(true)
	require.NoError(t, os.Rename(w.repo.URL+".away", w.repo.URL))
	w.awaitPause(false)

	w.start("pause", "--repo", w.repo.URL).Wait(0)
	w.awaitPause(true)
	// Lifting Simmer's pause by hand does not open the gate.
	w.setPaused(false)
	w.awaitPause(true)

	commit := w.push("third")
	w.stopsNodes = false
	w.awaitNote(commit, plan.Paused)
	assert.Equal(t, map[string]int{"gates-1": 1}, w.updates, "the node in flight finishes")
	assert.Contains(t, w.text(w.config()), "data:,second")

	controller.Signal(syscall.SIGINT)
	assert.Contains(t, controller.Wait(0).Output(), "oc patch mcp/gates")
	assert.True(t, w.isPausedByUs(w.name), "stopping Simmer starts no node")

	w.start("resume", "--repo", w.repo.URL).Wait(0)
	w.once(0)
	w.requireOn(w.name, "data:,third")
	assert.Equal(t, map[string]int{"gates-1": 2, "gates-2": 1}, w.updates)
}

func anAdminsPauseIsNeverLifted(t *testing.T, w *world) {
	w.installed()
	w.setPaused(true)
	commit := w.push("second")
	w.once(0)
	w.requireNote(commit, plan.Waiting, "somebody else has paused it")
	assert.Empty(t, w.proxy.takeWrites())

	// The admin lifts Simmer's pause and makes their own, while Simmer's annotation is still there.
	w.setPaused(false)
	w.stopsRendering = true
	controller := w.run()
	w.await("the write", func() bool { return w.get(configs, w.config()).GetGeneration() == 2 })
	controller.Kill()
	w.setPaused(false)
	w.setPaused(true)
	w.stopsRendering = false
	w.once(0)
	w.requireNote(commit, plan.Waiting, "somebody else has paused it")
	assert.True(t, w.pool(w.name).Spec.Paused)
	assert.Empty(t, w.rollouts)

	w.setPaused(false)
	w.once(0)
	w.requireNote(commit, plan.Succeeded, "")
	w.requireOn(w.name, "data:,second")
}

func aSharedConfigWaitsForEachPoolsGates(t *testing.T, w *world) {
	const infra = "shared-infra"
	w.addPool(infra, 1, w.name, infra)
	commit := w.push("first")
	w.once(0)
	w.requireNote(commit, plan.Waiting, "mcp/shared-infra also selects the MachineConfig 50-shared")
	assert.Empty(t, w.proxy.takeWrites())

	inGit := poolManifest(infra, w.name, infra)
	inGit["spec"].(object)["paused"] = true
	own := poolManifest(w.name, w.name)
	commit = w.push("first", "own.yaml", string(toJSON(t, own)), "infra.yaml", string(toJSON(t, inGit)))
	w.once(0)
	w.requireNote(commit, plan.Paused, "paused: true")
	w.requireOn(w.name, "data:,first")
	assert.True(t, w.isPausedByUs(infra))
	assert.Equal(t, map[string]int{"shared": 1}, w.rollouts)

	commit = w.push("first", "infra.yaml", string(toJSON(t, poolManifest(infra, w.name, infra))))
	w.once(0)
	w.requireNote(commit, plan.Succeeded, "3 nodes")
	w.requireOn(infra, "data:,first")
}
