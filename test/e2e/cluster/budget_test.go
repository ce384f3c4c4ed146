//go:build linux

package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

func nodesThatAreDownKeepTheBudget(t *testing.T, w *world) {
	w.adopted("down-1", "down-2")
	w.StopKwokNode("down-2")
	commit := w.push(rebootFile, "1")
	gate := w.gate("down-1")
	w.run()
	w.awaitNote(commit, plan.Waiting, "it is down: not Ready")
	w.requireCordons()

	// A node that does not come back from its own reboot keeps its slot and its cordon.
	w.StartKwokNode("down-2")
	gate.awaitArrival()
	w.StopKwokNode("down-1")
	gate.open("")
	w.look("status", "--watch").AwaitOutput("waiting for the Node to be Ready")
	assert.True(t, w.cordoned("down-1"))
	w.requireActions(nil, "down-2")

	w.StartKwokNode("down-1")
	w.awaitNote(commit, plan.Succeeded)
	w.requireCordons("down-1", "down-2")
}

func aDeletedNodeFreesItsSlot(t *testing.T, w *world) {
	w.adopted("deleted-1", "deleted-2", "deleted-3")
	w.stall("deleted-1")
	commit := w.push(rebootFile, "1")
	gate, controller := w.gate("deleted-2"), w.run()
	w.awaitCordoned("deleted-1", true)
	w.kubectl("delete", "node", "deleted-1")

	// This one goes between write and verify, while no controller runs, and another takes its name.
	gate.awaitArrival()
	controller.Kill()
	w.agents["deleted-2"].Kill()
	w.kubectl("delete", "node", "deleted-2")
	w.AddKwokNodes(kubebed.NodeOptions{}, "deleted-2")
	for range 2 {
		assert.Contains(t, w.once(1).Stdout.String(), "deleted-2 (deleted) cannot go on: its Node was deleted while it was changing")
	}
	w.requireActions(nil, "deleted-1", "deleted-3")

	w.remote("retry", "--pool", "worker")
	w.once(0)
	assert.Equal(t, plan.Succeeded, w.note(commit).State)
	w.requireCordons("deleted-1", "deleted-2", "deleted-3")
	assert.Empty(t, w.kubectl("get", "nodeconfig", "deleted-1", "deleted-2", "--ignore-not-found"))
}
