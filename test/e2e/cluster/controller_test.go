//go:build linux

package cluster

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

func absentAgentsHoldTheirNodes(t *testing.T, w *world) {
	w.adopted("absent-1")
	w.agents["absent-1"].Terminate()
	w.addBareNodes(kubebed.NodeOptions{}, "absent-2")
	commit := w.push(rebootFile, "1")
	w.once(0, "--adopt", "apply")
	attention := w.note(commit).Pools[0].Attention
	require.Len(t, attention, 2)
	for _, node := range attention {
		assert.Equal(t, plan.NodeHeld, node.State)
		assert.Contains(t, node.Reason, "no agent has reported since")
	}
	w.requireCordons()

	w.run("--adopt", "apply")
	w.startAgent("absent-1")
	w.startAgent("absent-2")
	w.awaitNote(commit, plan.Succeeded)
	w.requireActions([]string{reboot}, "absent-1", "absent-2")
}

func onlyTheLeaderActs(t *testing.T, w *world) {
	w.adopted("leader-1")
	lease := "lease/simmer-" + w.object("leader-1").Labels["simmer.dev/owner"]
	first := w.controller(nil)
	first.AwaitOutput("watching")
	second := w.controller([]string{"POD_NAME=second"})
	second.AwaitOutput("standing by")
	w.awaitNote(w.push(noneFile, "1"), plan.Succeeded)
	assert.NotContains(t, second.Output(), "watching")

	first.Terminate()
	holder := w.kubectl("get", lease, "-n", "simmer-system", "-o", "jsonpath={.spec.holderIdentity}")
	assert.Contains(t, []string{"", "second"}, holder, "the lease is given up on SIGTERM")
	w.awaitNote(w.push(noneFile, "2"), plan.Succeeded)

	hold := func(identity string) {
		w.kubectl("patch", lease, "-n", "simmer-system", "--type=merge", "-p", `{"spec": {"holderIdentity": "`+identity+`", "leaseDurationSeconds": 3600}}`)
	}
	hold("another")
	second.AwaitOutput("the lease is lost")
	commit := w.push(noneFile, "3")
	third := w.controller(nil, "--once")
	third.AwaitOutput("standing by")
	third.Terminate()
	assert.Equal(t, "2", w.file("leader-1", noneFile))
	hold("")
	w.awaitNote(commit, plan.Succeeded)
}

func aSecondInstallationRefusesNodes(t *testing.T, w *world) {
	w.adopted("rival-1")
	w.kubectl("create", "namespace", "rival")
	w.push(restartFile, "1")
	const refusal = "it belongs to the installation simmer-system/rival"
	assert.Contains(t, w.once(0, "--name", "rival-too").Stdout.String(), refusal)
	assert.Contains(t, w.once(0, "-n", "rival", "--kubeconfig", w.Kubeconfig).Stdout.String(), refusal)
	assert.Contains(t, w.once(1, "-n", "nowhere", "--kubeconfig", w.Kubeconfig).Stderr.String(), "--namespace names another")
	w.requireActions(nil, "rival-1")

	// The node is handed over in the middle of a drain, which its first owner then gives up.
	release := w.stall("rival-1")
	w.push(rebootFile, "1")
	first := w.run()
	w.awaitCordoned("rival-1", true)
	first.Terminate()
	release()
	w.kubectl("delete", "nodeconfig", "rival-1")
	assert.Contains(t, w.once(0, "--name", "rival-too").Stdout.String(), "cordoned by simmer-system/rival")
	assert.Contains(t, w.once(0).Stdout.String(), "it belongs to the installation simmer-system/rival-too")
	w.once(0, "--name", "rival-too")
	w.requireActions([]string{reboot}, "rival-1")
}

func aStatusCannotBreakTheController(t *testing.T, w *world) {
	w.adopted("untrusted-1", "untrusted-2")
	w.agents["untrusted-1"].Terminate()
	patch := func(status string) error {
		_, err := w.Kubectl("patch", "nodeconfig", "untrusted-1", "--subresource=status", "--type=merge", "-p", `{"status": `+status+`}`)
		return err
	}
	for _, status := range []string{
		`{"current": {"ref": "../key"}}`, `{"work": {"since": "2026-01-01t00:00:00z"}}`, `{"failure": {"at": "2026-02-30T00:00:00Z"}}`,
		`{"requests": {"retry": 1e30}}`, `{"observedGeneration": 9223372036854775808}`,
	} {
		assert.Error(t, patch(status), "the controller could not decode %s", status)
	}

	// A config that is nowhere, and changes that make no sense.
	commit := w.push(noneFile, "1")
	require.NoError(t, patch(`{"current": {"id": "made-up", "ref": "`+strings.Repeat("0", 32)+`"}}`))
	w.kubectl("annotate", "node", "untrusted-1", "simmer.dev/hold=")
	w.run()
	await(t, "the other node to change", func() bool { return w.file("untrusted-2", noneFile) == "1" })
	require.NoError(t, patch(`{"observedGeneration": 1000, "compared": "`+string(w.object("untrusted-2").Spec.Target.Ref)+`", "changes": [
		{"kind": "unit", "name": "", "op": "removed"}, {"kind": "user", "name": "x", "op": "removed"}, {"kind": "file", "name": "/", "op": "removed"},
		{"kind": "what", "name": "x", "op": "removed"}, {"kind": "file", "name": "/x", "op": "added"}, {"kind": "file", "name": "/etc/none"}]}`))
	w.awaitNote(commit, plan.Waiting, "simmer.dev/hold")
	assert.Contains(t, w.look("plan", w.repo.Work).Wait(0).Output(), "untrusted-1")
}

func newLabelsFreeNeitherSlotNorHalt(t *testing.T, w *world) {
	w.adopted("moved-1", "moved-2")
	gate := w.gate("moved-1")
	commit := w.push(rebootFile, "1")
	w.run()
	gate.awaitArrival()
	w.kubectl("label", "--overwrite", "node", "moved-1", "world=elsewhere")
	gate.open(reboot)
	w.awaitNote(commit, plan.Failed, "moved-1 failed")

	w.agents["moved-1"].Terminate()
	w.kubectl("delete", "node", "moved-1")
	w.awaitNote(commit, plan.Failed, "its Node was deleted")
	w.requireActions(nil, "moved-2")

	w.remote("retry", "--pool", "worker")
	w.awaitNote(commit, plan.Succeeded)
	w.kubectl("label", "--overwrite", "node", "moved-2", "world=elsewhere")
	await(t, "the NodeConfig to go", func() bool { return w.kubectl("get", "nodeconfig", "moved-2", "--ignore-not-found") == "" })
}
