//go:build linux

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

// cordonToo cordons a node that may be cordoned already, which `kubectl cordon` would pass over.
func (w *world) cordonToo(node string) { w.applyAsAdmin(node, "{unschedulable: true}") }

// uncordonToo lifts that cordon as a tool does that applies a manifest, by leaving the field out.
func (w *world) uncordonToo(node string) { w.applyAsAdmin(node, "{}") }

func (w *world) applyAsAdmin(node, spec string) {
	file := filepath.Join(w.t.TempDir(), "node.yaml")
	require.NoError(w.t, os.WriteFile(file, fmt.Appendf(nil, "{apiVersion: v1, kind: Node, metadata: {name: %s}, spec: %s}", node, spec), 0o600))
	w.kubectl("apply", "--server-side", "--field-manager=admin", "-f", file)
}

func anAdminsCordonSurvives(t *testing.T, w *world) {
	w.adopted("admin-1", "admin-2")
	w.kubectl("cordon", "admin-2")
	commit := w.push(rebootFile, "1")
	w.once(0)
	w.awaitNote(commit, plan.Waiting, "cordoned by kubectl")
	w.requireActions(nil, "admin-1", "admin-2")
	w.kubectl("uncordon", "admin-2")

	// During a change that succeeds, and across a restart of the controller.
	gate, controller := w.gate("admin-1"), w.run()
	gate.awaitArrival()
	controller.Kill()
	w.kubectl("uncordon", "admin-1")
	w.kubectl("cordon", "admin-1")
	gate.open("")
	w.once(0)
	w.awaitNote(commit, plan.Waiting, "taken by admin-1 (cordoned by kubectl")
	assert.True(t, w.cordoned("admin-1"))
	assert.NotContains(t, w.Node("admin-1").Annotations, "simmer.dev/cordoned-by")
	w.kubectl("uncordon", "admin-1")

	// During a change that fails, and through the revert.
	gate, controller = w.gate("admin-2"), w.run("--once")
	gate.awaitArrival()
	w.cordonToo("admin-2")
	gate.open(reboot)
	controller.Wait(1)
	assert.True(t, w.cordoned("admin-2"))
	w.remote("retry", "--pool", "worker")
	w.once(0)
	assert.Equal(t, plan.Succeeded, w.note(commit).State)
	assert.Equal(t, "1", w.file("admin-2", rebootFile))
	assert.True(t, w.cordoned("admin-2"))
	w.uncordonToo("admin-2")
	assert.False(t, w.cordoned("admin-2"), "Simmer has kept no share in the cordon")
}

func aPauseEndsADrain(t *testing.T, w *world) {
	w.adopted("pause-1", "pause-2")
	release := w.stall("pause-1")
	commit := w.push(rebootFile, "1")
	controller := w.run()
	w.awaitCordoned("pause-1", true)

	// The next controller knows the cordon for its own.
	controller.Kill()
	w.run()
	w.remote("pause")
	w.awaitCordoned("pause-1", false)
	w.awaitNote(commit, plan.Paused)
	w.remote("resume")
	w.awaitCordoned("pause-1", true)

	// So does a hold on the node, which lets the others go on.
	w.kubectl("annotate", "node", "pause-1", "simmer.dev/hold=repairs")
	await(t, "the other node to reboot", func() bool { return w.read("pause-2", "actions.log") != "" })
	w.awaitNote(commit, plan.Waiting, `it has the annotation simmer.dev/hold="repairs"`)
	assert.False(t, w.cordoned("pause-1"))
	w.requireActions(nil, "pause-1")
	w.requireActions([]string{reboot}, "pause-2")

	release()
	w.kubectl("annotate", "node", "pause-1", "simmer.dev/hold-")
	w.awaitNote(commit, plan.Succeeded)
	w.requireCordons("pause-1", "pause-1", "pause-2", "pause-1")
}

func cordonAndEmptinessAreRestored(t *testing.T, w *world) {
	w.adopted("recheck-1")
	release := w.stall("recheck-1")
	commit := w.push(rebootFile, "1")
	gate, controller := w.gate("recheck-1"), w.run()
	w.awaitCordoned("recheck-1", true)
	w.kubectl("uncordon", "recheck-1")
	w.awaitCordoned("recheck-1", true)

	// A controller that takes over a node that is said to be drained looks for itself.
	controller.Kill()
	release()
	w.kubectl("patch", "nodeconfig", "recheck-1", "--type=merge", "-p", `{"spec": {"claim": {"cordoned": true, "drained": true}}}`)
	w.barePod("recheck-1", "recheck-late", "")
	w.run()
	gate.awaitArrival()
	assert.True(t, w.cordoned("recheck-1"))
	assert.Empty(t, w.podsOn("recheck-1"))
	gate.open("")
	w.awaitNote(commit, plan.Succeeded)
}

func uninstallingLiftsOurCordons(t *testing.T, w *world) {
	w.adopted("uninstall-1", "uninstall-2")
	w.settings = []string{"maxUnavailable: 2"}
	w.kubectl("cordon", "uninstall-2")
	w.stall("uninstall-1")
	w.push(rebootFile, "1")

	controller := w.run()
	w.awaitCordoned("uninstall-1", true)
	controller.Terminate()
	assert.True(t, w.cordoned("uninstall-1"), "a controller that only restarts keeps its cordon")
	assert.Equal(t, "uninstall-1 uncordoned\n", w.look("uncordon").Wait(0).Stdout.String())
	assert.False(t, w.cordoned("uninstall-1"))

	// The Deployment is in a namespace of its own, where no other scenario's controller takes it for its own.
	w.kubectl("create", "namespace", "uninstall")
	w.kubectl("create", "deployment", "simmer-controller", "-n", "uninstall", "--replicas=0", "--image", kubebed.WorkloadImage)
	w.kubectl("delete", "nodeconfig", "uninstall-1", "uninstall-2")
	controller = w.run("-n", "uninstall", "--kubeconfig", w.Kubeconfig)
	w.awaitCordoned("uninstall-1", true)
	w.kubectl("delete", "deployment", "simmer-controller", "-n", "uninstall")
	controller.Terminate()
	assert.False(t, w.cordoned("uninstall-1"))
	assert.True(t, w.cordoned("uninstall-2"))
}
