//go:build linux

package cluster

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/plan"
	"github.com/simmer-gitops/simmer/internal/testbed/kubebed"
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
	w.look("status", "--watch").awaitOutput("waiting for the Node to be Ready")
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
	controller.kill()
	w.agents["deleted-2"].kill()
	w.kubectl("delete", "node", "deleted-2")
	w.AddKwokNodes(kubebed.NodeOptions{}, "deleted-2")
	for range 2 {
		assert.Contains(t, w.once(1).stdout.String(), "deleted-2 (deleted) cannot go on: its Node was deleted while it was changing")
	}
	w.requireActions(nil, "deleted-1", "deleted-3")

	w.remote("retry", "--pool", "worker")
	w.once(0)
	assert.Equal(t, plan.Succeeded, w.note(commit).State)
	w.requireCordons("deleted-1", "deleted-2", "deleted-3")
	assert.Empty(t, w.kubectl("get", "nodeconfig", "deleted-1", "deleted-2", "--ignore-not-found"))
}

func theBudgetHoldsUnderFaults(t *testing.T, w *world) {
	nodes := []string{"chaos-1", "chaos-2", "chaos-3", "chaos-4", "chaos-5", "chaos-6"}
	w.settings = []string{"maxUnavailable: 2"}
	w.adopted(nodes...).deploy("Deployment", 6)
	w.budget(4)
	// Under one name, both take themselves for the leader.
	controllers := []*process{w.run(), w.run()}
	random := rand.New(rand.NewPCG(1, 2))
	strike := func() {
		if i := random.IntN(len(nodes) + 2*len(controllers)); i < len(nodes) {
			w.agents[nodes[i]].kill()
			w.startAgent(nodes[i])
		} else {
			controllers[i%2].kill()
			controllers[i%2] = w.run()
		}
	}
	var reboots []string
	for round := range 2 {
		commit := w.push(rebootFile, strconv.Itoa(round+1))
		for strikes := 0; strikes < 15 && w.note(commit).State != plan.Succeeded; strikes++ {
			time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond)
			if strike(); round == 1 && strikes == 3 {
				w.RestartAPIServer()
			}
		}
		await(t, "the round to end", func() bool {
			for i, controller := range controllers {
				if !controller.running() {
					controllers[i] = w.run()
				}
			}
			return w.note(commit).State == plan.Succeeded
		})
		reboots = append(reboots, reboot)
		w.requireActions(reboots, nodes...)
	}
	order, most := w.cordons.history()
	assert.LessOrEqual(t, most, 2, strings.Join(order, " "))
	for _, node := range nodes {
		require.Contains(t, order, node)
		assert.False(t, w.cordoned(node))
		assert.Equal(t, "2", w.file(node, rebootFile))
	}
}
