//go:build linux

package cluster

import (
	"encoding/base64"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

func liveChangesEvictNothing(t *testing.T, w *world) {
	nodes := []string{"live-1", "live-2", "live-3"}
	w.adopted(nodes...)
	pods, generation := w.deploy("Deployment", 3), w.object("live-1").Generation

	w.push(noneFile, "1")
	w.once(0)
	assert.Equal(t, generation+1, w.object("live-1").Generation, "the controller writes a NodeConfig once")
	w.requireActions(nil, nodes...)

	gate := w.gate("live-1")
	commit := w.push(restartFile, "1")
	controller := w.run("--once")
	gate.awaitArrival()
	assert.Equal(t, "0", w.file("live-2", restartFile), "a restart takes the one slot")
	assert.Equal(t, []string{"worker", "3", "2", "0", "0"}, row(w.look("status").Wait(0).Output(), "worker"))
	watching := w.look("status", "--watch")
	watching.AwaitOutput("Updating")
	gate.open("")
	controller.Wait(0)
	await(t, "the status to follow", func() bool {
		views := strings.Split(watching.Output(), "---\n")
		return strings.Join(row(views[len(views)-1], "worker"), " ") == "worker 3 3 3 0"
	})

	assert.Equal(t, plan.Succeeded, w.note(commit).State)
	w.requireActions([]string{restart}, nodes...)
	w.requireCordons()
	for i, pod := range w.pods(3) {
		assert.Equal(t, pods[i].UID, pod.UID)
	}
	assert.Len(t, w.configSecrets("live-1"), 1, "configs that no node is on are collected")

	records := func() string {
		owner := "simmer.dev/owner=" + w.object("live-1").Labels["simmer.dev/owner"]
		return w.kubectl("get", "nodeconfigs,configmaps,secrets", "-A", "-l", owner, "-o", "jsonpath={.items[*].metadata.resourceVersion}") + w.repo.Git("for-each-ref")
	}
	before := records()
	w.once(0)
	assert.Equal(t, before, records(), "an idle run writes nothing")
}

func rebootsGoZoneByZone(t *testing.T, w *world) {
	nodes := []string{"reboot-1", "reboot-2", "reboot-3", "reboot-4"}
	w.addNodes(kubebed.NodeOptions{Labels: map[string]string{corev1.LabelTopologyZone: "b"}}, "reboot-1", "reboot-3")
	w.addNodes(kubebed.NodeOptions{Labels: map[string]string{corev1.LabelTopologyZone: "a"}}, "reboot-2", "reboot-4")
	w.adopt()
	// These pods keep their names when they move, and only one may be away at a time.
	w.deploy("StatefulSet", 6)
	w.budget(5)
	w.Apply("apiVersion: apps/v1\nkind: DaemonSet\nmetadata: {name: daemon}\nspec:\n  " + w.template("daemon"))
	daemons := w.AwaitPods("default", "app=daemon", 4)
	w.barePod("reboot-2", "reboot-controller", "namespace: simmer-system, labels: {app.kubernetes.io/name: simmer}")

	w.push(rebootFile, "1")
	w.push(rebootFile, "2")
	commit := w.push("/etc/new", "3")
	gate := w.gate("reboot-4")
	controller := w.controller([]string{"NODE_NAME=reboot-2"}, "--once")
	gate.awaitArrival()
	assert.True(t, w.cordoned("reboot-4"))
	left := w.podsOn("reboot-4")
	require.Len(t, left, 1)
	assert.Contains(t, left[0], "daemon-")
	gate.open("")
	controller.Wait(0)

	assert.Equal(t, plan.Succeeded, w.note(commit).State)
	w.requireCordons("reboot-4", "reboot-1", "reboot-3", "reboot-2")
	w.requireActions([]string{reboot}, nodes...)
	assert.Contains(t, w.podsOn("reboot-2"), "reboot-controller")
	for i, pod := range w.AwaitPods("default", "app=daemon", 4) {
		assert.Equal(t, daemons[i].UID, pod.UID)
	}
	for _, node := range nodes {
		assert.False(t, w.cordoned(node))
		assert.NotContains(t, w.Node(node).Annotations, "simmer.dev/cordoned-by")
	}

	config, table := w.note(commit).Pools[0].Config, w.kubectl("get", "nodeconfig", "reboot-1", "-o", "wide")
	assert.Equal(t, strings.Fields("NAME POOL DESIRED CURRENT PHASE PREPARED CORDONED DRAINED APPLIED ACTED REBOOTED UNCORDONED AGE"), row(table, "NAME"))
	assert.Equal(t, strings.Fields("reboot-1 worker "+config+" "+config+" Updated"+strings.Repeat(" true", 7)), row(table, "reboot-1")[:12])
	assert.True(t, meta.IsStatusConditionTrue(w.object("reboot-1").Status.Conditions, "Updated"))
	w.awaitEvents("reboot-1", "ConfigRecorded", "Cordoned", "Drained", "ConfigApplied", "Uncordoned")
}

func oneNodeGetsThroughAReboot(t *testing.T, w *world) {
	w.adopted("single-1").deploy("Deployment", 2)
	gate := w.gate("single-1")
	commit := w.push(rebootFile, "1")
	controller := w.run()
	gate.awaitArrival()
	// The controller goes down with its node.
	controller.Terminate()
	assert.True(t, w.cordoned("single-1"))
	gate.open("")
	await(t, "the agent to finish alone", func() bool { return w.object("single-1").Succeeded() })

	w.once(0)
	assert.Equal(t, plan.Succeeded, w.note(commit).State)
	w.requireActions([]string{reboot}, "single-1")
	w.requireCordons("single-1")
	w.pods(2)
}

func aFailureHaltsAndARevertRecovers(t *testing.T, w *world) {
	w.adopted("failure-1", "failure-2")
	gate := w.gate("failure-1")
	w.push(rebootFile, "1")
	controller := w.run("--once")
	gate.awaitArrival()
	gate.open(reboot)
	assert.Contains(t, controller.Wait(1).Output(), "failure-1 failed and is on its old config")
	assert.Equal(t, "0", w.file("failure-1", rebootFile))
	assert.False(t, w.cordoned("failure-1"))
	assert.Equal(t, []string{"worker", "2", "2", "0", "1"}, row(w.look("status").Wait(0).Output(), "worker"))
	w.awaitEvents("failure-1", "ConfigFailed")

	w.once(1)
	commit := w.push(rebootFile, "0")
	w.once(0)
	assert.Equal(t, plan.Succeeded, w.note(commit).State)
	w.requireCordons("failure-1")
	w.requireActions(nil, "failure-2")
}

func nodesConvergeWithoutTheirConfig(t *testing.T, w *world) {
	w.files["/etc/none-old"] = "old"
	w.adopted("vanished-1", "vanished-2")
	w.agents["vanished-2"].Terminate()
	// The key goes too, so every config gets a new name.
	w.kubectl("delete", "secrets", "-n", "simmer-configs", "-l", "simmer.dev/owner="+w.object("vanished-1").Labels["simmer.dev/owner"])
	w.startAgent("vanished-2")

	delete(w.files, "/etc/none-old")
	commit := w.push(restartFile, "1", "/etc/none-new", "new")
	controller := w.run()
	w.awaitNote(commit, plan.Succeeded)
	w.requireActions([]string{restart}, "vanished-1", "vanished-2")
	for _, node := range []string{"vanished-1", "vanished-2"} {
		assert.Equal(t, []string{"", "new", "1"}, []string{w.file(node, "/etc/none-old"), w.file(node, "/etc/none-new"), w.file(node, restartFile)})
	}

	secret := w.object("vanished-1").Spec.Target.Ref.SecretName()
	w.kubectl("delete", "secret", "-n", "simmer-configs", "--wait=false", secret)
	await(t, "the Secret to be put back", func() bool { return strings.Join(w.configSecrets("vanished-1"), " ") == secret })
	controller.Terminate()
}

func secretsStayInTheirSecrets(t *testing.T, w *world) {
	w.adopted("secrets-1")
	dir, noise := t.TempDir(), make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // It never fails.
	large := base64.StdEncoding.EncodeToString(noise)
	w.settings = []string{"secrets: [token]"}
	w.push(noneFile, "${token}", "/etc/none-large", large)

	for _, value := range []string{"first-marker", "second-marker"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "token"), []byte(value), 0o600))
		log := w.once(0, "--secrets-dir", dir).Output()
		assert.Equal(t, value, w.file("secrets-1", noneFile))
		assert.True(t, large == w.file("secrets-1", "/etc/none-large"))
		secrets := w.configSecrets("secrets-1")
		assert.Len(t, secrets, 2, "one config, in two parts")

		bundle, err := nodeconfig.Load(t.Context(), w.Client.CoreV1().Secrets(nodeconfig.Namespace), w.object("secrets-1").Status.Current.Ref)
		require.NoError(t, err)
		public := log + strings.Join(secrets, " ") + w.kubectl("get", "nodeconfigs,events,configmaps", "-A", "-o", "yaml")
		assert.False(t, strings.Contains(public, value), "the value shows")
		assert.False(t, strings.Contains(public, bundle.Config.Revision()[:16]), "the revision shows")
	}
}

func firstSeenNodesThatDifferAreHeld(t *testing.T, w *world) {
	w.addNodes(kubebed.NodeOptions{}, "adoption-1")
	commit := w.push(restartFile, "1")
	assert.Contains(t, w.look("plan", w.repo.Work).Wait(0).Output(), "no controller has asked its agent")
	assert.Contains(t, w.once(0).Stdout.String(), "first seen, and differs from its config in /etc/restart")
	assert.Contains(t, w.look("plan", w.repo.Work, "--adopt", "apply").Wait(0).Output(), "app.service")
	assert.Equal(t, "0", w.file("adoption-1", restartFile))

	w.once(0, "--adopt", "apply")
	assert.Equal(t, plan.Succeeded, w.note(commit).State)
	w.requireActions([]string{restart}, "adoption-1")

	// Without the Pool, the configs form one that names no nodes.
	w.files[restartFile] = "2"
	w.push()
	w.repo.Commit("Drop the pool", map[string]string{"pool.yaml": ""})
	const warning = "no Node joins the pool default"
	assert.Contains(t, w.look("plan", w.repo.Work).Wait(0).Output(), warning)
	assert.Contains(t, w.look("plan", w.repo.Work, "--base", "HEAD").Wait(0).Output(), warning)
	assert.Contains(t, w.once(0).Stdout.String(), "no node is in any pool")
	assert.Equal(t, "1", w.file("adoption-1", restartFile))
}
