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
	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

// adoptedFlatcar gives an installation nodes on the version 1.0, whose agents look at them often.
func (in *installation) adoptedFlatcar(names ...string) {
	in.settings = append(in.settings, "osUpdates: Reboot")
	in.addBareNodes(kubebed.NodeOptions{}, names...)
	for _, name := range names {
		in.Put(name, "os-version", "1.0")
		in.startAgent(name, "--drift-interval", "200ms")
		in.agents[name].AwaitOutput("waiting for a NodeConfig")
	}
	in.adopt()
}

func anOSUpdateDrainsWithNoCommit(t *testing.T, in *installation) {
	in.adoptedFlatcar("osupdate-1", "osupdate-2")
	in.deploy("Deployment", 2)
	in.budget(2)
	first := in.pods(2)[0].Spec.NodeName
	second := map[string]string{"osupdate-1": "osupdate-2", "osupdate-2": "osupdate-1"}[first]
	in.Start()
	in.Put(first, "os-update", "2.0")
	in.AwaitNote("main", plan.Waiting, "the OS update to 2.0 is ready, but", "PodDisruptionBudget")
	in.RequireActions(nil, first)

	breakpoint := in.BreakBeforeAction(first)
	in.budget(1)
	breakpoint.AwaitHit()
	assert.True(t, in.cordoned(first))
	assert.Empty(t, in.podsOn(first))
	assert.Equal(t, []string{first}, in.CommittedPlan().Pools[0].Groups[0].Nodes)

	in.Put(second, "fail", "Boot 2.0")
	in.Put(second, "os-update", "2.0")
	in.AwaitNote("main", plan.Progressing, "0 of 2 nodes updated, 1 updating")
	assert.False(t, in.cordoned(second))
	breakpoint.Continue()
	in.AwaitNote("main", plan.Failed, second+" failed the OS update to 2.0")
	assert.Equal(t, "2.0", in.Get(first, "os-version"))
	in.RequireActions([]string{reboot}, first, second)

	in.Put(second, "os-update", "2.0")
	in.AwaitNote(in.push(noneFile, "1"), plan.Waiting, "the OS update to 2.0 has failed on "+second)
	in.Put(second, "fail", "")
	in.Remote("retry", "--pool", "worker")
	in.AwaitNote("main", plan.Succeeded)
	in.requireCordons(first, second, second)
}

// The agent's last report is older than the end of the drain, so it is given a reboot that is no longer needed.
func aWithdrawnOSUpdateFreesItsSlot(t *testing.T, in *installation) {
	const node = "osgone-1"
	in.adopted(node)
	release := in.stall(node)
	in.Put(node, "os-version", "1.0")
	in.Put(node, "os-update", "2.0")
	in.agents[node].Kill()
	in.startAgent(node)
	driver.Await(t, "the agent to report the update", func() bool { return in.object(node).Status.OS != nil })
	commit := in.push()
	in.Start("--os-updates", "reboot")
	in.awaitCordoned(node, true)
	driver.Await(t, "the agent to see the claim", func() bool { return in.object(node).Answered() })

	require.NoError(t, os.Remove(filepath.Join(in.Dir, node, "os-update")))
	release()
	in.AwaitNote(commit, plan.Succeeded)
	assert.False(t, in.cordoned(node))
	in.RequireActions(nil, node)
}

func theUpdateOperatorIsNamedWhileItCanReboot(t *testing.T, in *installation) {
	const prefix = "flatcar-linux-update.v1.flatcar-linux.net/"
	const warning = "the Flatcar Linux Update Operator can reboot operator-1 on its own"
	in.adopted("operator-1", "operator-2", "operator-3")
	in.kubectl("annotate", "node", "operator-1", "operator-2", prefix+"reboot-needed=false")
	in.kubectl("annotate", "node", "operator-2", prefix+"reboot-paused=true")
	runPod := func(name, program string) {
		in.Apply(fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: %s}\n"+
			"spec: {nodeName: operator-3, containers: [{name: main, image: %s, command: [%s]}]}\n", name, kubebed.WorkloadImage, program))
	}
	runPod("operators-agent", "/bin/update-agent")
	runPod("operator", "/bin/update-operator")
	in.Start()
	in.AwaitNote("main", plan.Succeeded, warning, prefix+"reboot-paused=true")
	assert.Contains(t, in.inspect("status").Wait(0).Stdout.String(), warning)

	in.kubectl("delete", "pod", "operator", "--wait=false")
	in.Await("the warning to go", func() bool { return len(in.Note("main").RebootWarnings) == 0 })
}
