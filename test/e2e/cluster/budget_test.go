//go:build linux

package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

func nodesThatAreDownKeepTheBudget(t *testing.T, in *installation) {
	in.adopted("down-1", "down-2")
	in.StopKwokNode("down-2")
	commit := in.push(rebootFile, "1")
	breakpoint := in.BreakBeforeAction("down-1")
	in.Start()
	in.AwaitNote(commit, plan.Waiting, "it is down: not Ready")
	in.requireCordons()

	// A node that does not come back from its own reboot keeps its slot and its cordon.
	in.StartKwokNode("down-2")
	breakpoint.AwaitHit()
	in.StopKwokNode("down-1")
	breakpoint.Continue()
	in.inspect("status", "--watch").AwaitOutput("waiting for the Node to be Ready")
	assert.True(t, in.cordoned("down-1"))
	in.RequireActions(nil, "down-2")

	in.StartKwokNode("down-1")
	in.AwaitNote(commit, plan.Succeeded)
	in.requireCordons("down-1", "down-2")
}

func aDeletedNodeFreesItsSlot(t *testing.T, in *installation) {
	in.adopted("deleted-1", "deleted-2", "deleted-3")
	in.stall("deleted-1")
	commit := in.push(rebootFile, "1")
	breakpoint, controller := in.BreakBeforeAction("deleted-2"), in.Start()
	in.awaitCordoned("deleted-1", true)
	in.kubectl("delete", "node", "deleted-1")

	// This one goes between write and verify, while no controller runs, and another takes its name.
	breakpoint.AwaitHit()
	controller.Kill()
	in.agents["deleted-2"].Kill()
	in.kubectl("delete", "node", "deleted-2")
	in.AddKwokNodes(kubebed.NodeOptions{}, "deleted-2")
	for range 2 {
		assert.Contains(t, in.Once(1).Stdout.String(), "deleted-2 (deleted) cannot go on: its Node was deleted while it was changing")
	}
	in.RequireActions(nil, "deleted-1", "deleted-3")

	in.Remote("retry", "--pool", "worker")
	in.Once(0)
	assert.Equal(t, plan.Succeeded, in.Note(commit).State)
	in.requireCordons("deleted-1", "deleted-2", "deleted-3")
	assert.Empty(t, in.kubectl("get", "nodeconfig", "deleted-1", "deleted-2", "--ignore-not-found"))
}
