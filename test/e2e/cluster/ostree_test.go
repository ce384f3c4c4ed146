//go:build linux

package cluster

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
)

func kernelArgumentsWaitForZincati(t *testing.T, in *installation) {
	const node = "zincati-1"
	in.Put(node, "update-locked", "")
	in.adopted(node)
	in.storage = "kernel_arguments: {should_exist: [nosmt]}\n"
	commit := in.push()
	in.Once(0)
	in.RequireNote(commit, plan.Waiting, "Zincati holds the OS update that was staged at 20")
	assert.Nil(t, in.object(node).Spec.Claim)
	assert.Empty(t, in.Actions(node))

	// The boot of the update starts the agent again.
	in.agents[node].Terminate()
	require.NoError(t, os.Remove(filepath.Join(in.Dir, node, "update-locked")))
	in.startAgent(node)
	in.Start()
	in.AwaitNote(commit, plan.Succeeded)
	assert.Contains(t, in.Actions(node), "Reboot")
}

func aRevivedQuadletIsRemovedUnderItsRule(t *testing.T, in *installation) {
	const (
		node     = "revived-1"
		quadlet  = "/etc/containers/systemd/web.container"
		contents = "[Container]\nImage=localhost/web\nServiceName=site\n"
	)
	in.moreRules = "---\napiVersion: simmer.dev/v1\nkind: DisruptionPolicy\nmetadata: {name: site}\n" +
		"spec: {units: [{name: site.service, actions: [{type: Restart}]}]}\n"
	in.files[quadlet] = contents
	in.adopted(node)
	delete(in.files, quadlet)
	commit := in.push()
	in.Once(0)
	in.RequireNote(commit, plan.Succeeded, "up to date")
	in.ForgetActions(node)

	in.agents[node].Terminate()
	in.Put(node, "root"+quadlet, contents)
	in.startAgent(node)
	in.Await("the drift", func() bool { return len(in.object(node).Status.Differences) > 0 })
	in.Once(0)
	assert.NoFileExists(t, filepath.Join(in.Dir, node, "root", quadlet))
	assert.Equal(t, []string{"Stop site.service", "DaemonReload"}, in.Actions(node))
	repair := in.CommittedPlan().Pools[0].Groups[0].Changes[0]
	assert.Equal(t, []string{"drift, revived on the node after git removed it; it is stopped and disabled, " +
		"unless the OS has a unit of that name"}, repair.Details)
}
