//go:build linux

package cluster

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

func aLateNodeCatchesUpAndShowsItsDiff(t *testing.T, in *installation) {
	const sudoers = "/etc/sudoers.d/intern"
	in.push(sudoers, "intern ALL=(ALL) ALL\n")
	rendered := in.Simmer("render", in.Work).Wait(0).Stdout.String()
	in.Provision("late-1", rendered)
	in.Provision("late-2", rendered)
	in.addNodes(kubebed.NodeOptions{}, "late-1", "late-2")
	in.Put("late-2", "root"+noneFile, "node-marker")
	delete(in.files, sudoers)
	commit := in.push(restartFile, "1")

	log := in.Once(0).Output()
	in.RequireNote(commit, plan.Waiting, "-- simmer diff --fleet kubernetes --node late-2 --root /host`")
	assert.NoFileExists(t, filepath.Join(in.Dir, "late-1", "root", sudoers))
	assert.Equal(t, "1", in.File("late-1", restartFile))
	in.RequireActions([]string{restart}, "late-1")

	diff := func(node string) string {
		return in.Simmer("diff", "--fleet", "kubernetes", "--node", node, "--sandbox", filepath.Join(in.Dir, node),
			"--kubeconfig", in.agentKubeconfig).Wait(0).Stdout.String()
	}
	disk := in.Snapshot("late-2")
	assert.Contains(t, diff("late-2"), "+node-marker")
	assert.Equal(t, disk, in.Snapshot("late-2"))
	assert.NotContains(t, log+in.kubectl("get", "nodeconfigs,events", "-A", "-o", "yaml"), "node-marker")

	in.Once(0, "--adopt", "apply")
	in.RequireNote(commit, plan.Succeeded, "2 nodes up to date")
	assert.NoFileExists(t, filepath.Join(in.Dir, "late-2", "root", sudoers))

	// An agent that starts looks for drift at once.
	for _, node := range []string{"late-1", "late-2"} {
		require.NoError(t, os.WriteFile(filepath.Join(in.Dir, node, "root", rebootFile), []byte("edited"), 0o600))
		in.agents[node].Terminate()
		in.startAgent(node)
		in.Await("the drift", func() bool { return len(in.object(node).Status.Differences) > 0 })
	}
	assert.Contains(t, diff("late-1"), "+edited")
	in.Remote("repair", "--node", "late-1")
	in.Once(0)
	assert.Equal(t, "0", in.File("late-1", rebootFile))
	assert.Equal(t, "edited", in.File("late-2", rebootFile))
}
