//go:build linux

package openshift

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
)

// awaitStatus waits until `simmer status` gives a text.
func (w *world) awaitStatus(text string) {
	w.t.Helper()
	w.await("the status to say "+text, func() bool { return strings.Contains(w.look("status", "--repo", w.repo.URL), text) })
}

func theChronyChangeSucceeds(t *testing.T, w *world) {
	require.NoError(t, os.CopyFS(w.repo.Work, os.DirFS("../../../examples/openshift-chrony")))
	commit := w.repo.Commit("Set the time server", nil)
	group := w.plan().Pools[0].Groups[0]
	assert.Equal(t, []disruption.Action{{Type: disruption.Restart, Unit: "chronyd.service"}}, group.Actions)
	assert.Equal(t, []string{"worker-1", "worker-2"}, group.Nodes)

	// Each controller of the MCO is held back in turn. A controller that starts afresh then shows what it waits for.
	w.ignoresPolicy, w.stopsRendering, w.stopsPools, w.stopsNodes = true, true, true, true
	waitsFor := func(reason string, writes ...string) {
		t.Helper()
		var made []string
		controller := w.run()
		w.await("the writes before "+reason, func() bool { made = append(made, w.proxy.takeWrites()...); return len(made) >= len(writes) })
		controller.Kill()
		w.repo.Git("update-ref", "-d", "refs/notes/simmer/worker")
		controller = w.run()
		assert.Contains(t, w.awaitNote(commit, plan.Progressing).Reason, reason)
		controller.Kill()
		assert.Equal(t, writes, append(made, w.proxy.takeWrites()...))
	}
	const pool = "PATCH machineconfigpools/worker"
	waitsFor("yet to observe the node disruption policy", pool, "PATCH machineconfigurations/cluster")
	assert.False(t, w.pool("worker").Spec.Paused)

	w.ignoresPolicy = false
	waitsFor("yet to render", pool, "POST machineconfigs")
	assert.True(t, w.isPausedByUs("worker"))

	// The pool still says Updated, of its last config.
	w.stopsRendering = false
	waitsFor("0 of 2 nodes updated", pool)
	assert.False(t, w.pool("worker").Spec.Paused)

	w.stopsPools = false
	w.awaitStatus("draining")

	w.stopsNodes = false
	w.once(0)
	w.requireNote(commit, plan.Succeeded, "2 nodes up to date")
	w.requireOn("worker", "time.example.com")
	assert.Equal(t, map[string]int{"worker-1": 1, "worker-2": 1}, w.updates)
	assert.Equal(t, "1", w.repo.Git("rev-list", "--count", "simmer/plans/worker"), "progress commits no plan")

	w.proxy.takeWrites()
	w.once(0)
	assert.Empty(t, w.proxy.takeWrites(), "an idle tick writes nothing")
	assert.False(t, w.plan().HasChanges())
	assert.Contains(t, w.look("status"), "worker-1")
	w.requireNoLeak()
}

func fiveFilesStartOneRollout(t *testing.T, w *world) {
	five := func(contents string) (files []string) {
		for i := range 4 {
			files = append(files, fmt.Sprintf("%d.bu", i), butane(fmt.Sprintf("6%d-five", i), w.name, fmt.Sprintf("/etc/five/%d", i), contents))
		}
		return files
	}
	extras := butane("70-five", w.name, "/etc/large", strings.Repeat("a", 1<<16)) + "openshift: {kernel_arguments: [nosmt], extensions: [sysstat]}\n"
	w.push("first", append(five("first"), "extras.bu", extras)...)
	w.once(0)
	w.settle()
	assert.Regexp(t, `"compression":"gzip".*"extensions":\["sysstat"\],"kernelArguments":\["nosmt"\]`, w.text("70-five"))
	// The MCO gets its turn after each write.
	stepped := make(chan chan struct{})
	w.proxy.mu.Lock()
	w.proxy.afterWrite = func() {
		done := make(chan struct{})
		select {
		case stepped <- done:
			<-done
		case <-t.Context().Done():
		}
	}
	w.proxy.mu.Unlock()
	commit := w.push("second", five("second")...)
	controller := w.run("--once")
	w.await("the rollout", func() bool {
		select {
		case done := <-stepped:
			defer close(done)
			w.step()
			w.step()
		default:
		}
		return !controller.Running()
	})
	w.requireNote(commit, plan.Succeeded, "")
	w.requireOn(w.name, "data:,second")
	assert.NotContains(t, w.text(w.pool(w.name).Spec.Configuration.Name), "data:,first")
	assert.Equal(t, map[string]int{"five": 1}, w.rollouts)
	assert.Equal(t, map[string]int{"five-1": 1, "five-2": 1}, w.updates)
}

func aReencodedFileStartsNoRollout(t *testing.T, w *world) {
	const asItWas = "data:text/plain;charset=utf-8;base64,c2FtZQ=="
	w.createConfig(w.config(), object{}, file("/etc/same", asItWas), file("/etc/app.conf", "data:,first"))
	w.settle()
	push := func(name, app, same string) string {
		return w.repo.Commit("Edit", map[string]string{"config.bu": butane(name, w.name, "/etc/app.conf", app) + "  - {path: /etc/same, " + same + "}\n"})
	}
	for _, same := range []string{"contents: {inline: same}", "mode: 0644, contents: {source: 'data:;base64,c2FtZQ=='}"} {
		commit := push(w.config(), "first", same)
		assert.Equal(t, disruption.LevelUnchanged, w.plan().Disruption)
		w.once(0)
		w.requireNote(commit, plan.Succeeded, "")
	}
	assert.Empty(t, w.rollouts)

	// It stays as it is when its neighbour changes, and when it moves to another config.
	push("55-renamed", "second", "contents: {inline: same}")
	changes := w.plan().Pools[0].Groups[0].Changes
	require.Len(t, changes, 1)
	assert.Equal(t, "/etc/app.conf", changes[0].Name)
	w.once(0)
	w.requireOn(w.name, asItWas)
	_, err := w.Dynamic.Resource(configs).Get(t.Context(), w.config(), metav1.GetOptions{})
	assert.True(t, apierrors.IsNotFound(err), "the old config is pruned")
	assert.Contains(t, w.text("00-"+w.name), pullSecret, "the MCO's own is not")
}

func aMovedEntryIsFollowedToTheEnd(t *testing.T, w *world) {
	push := func(first, second []string) string {
		return w.repo.Commit("Edit", map[string]string{"a.bu": butane("50-moved", w.name, first...), "b.bu": butane("60-moved", w.name, second...)})
	}
	x, y, z := []string{"/etc/x", "x"}, []string{"/etc/y", "y"}, []string{"/etc/z", "z"}
	push(slices.Concat(x, y), z)
	w.once(0)
	w.settle()

	w.stopsRendering = true
	commit, controller := push(y, slices.Concat(z, x)), w.run("--once")
	w.await("the writes", func() bool { return w.get(configs, "60-moved").GetGeneration() == 2 })
	controller.Kill()
	w.repo.Git("update-ref", "-d", "refs/notes/simmer/moved")
	controller = w.run("--once")
	w.await("a note", func() bool { return w.note(commit).State != "" })
	w.requireNote(commit, plan.Progressing, "yet to render")
	w.stopsRendering = false
	w.ended(controller).Wait(0)
	w.requireNote(commit, plan.Succeeded, "")
	assert.Equal(t, map[string]int{"moved-1": 1, "moved-2": 1}, w.updates)
}

func aKillAfterEachWriteLosesNothing(t *testing.T, w *world) {
	w.installed()
	w.push("first", "old.bu", butane("60-kills", w.name, "/etc/kills/old", "old"))
	w.once(0)
	w.settle()
	w.proxy.takeWrites()
	const rules = "{apiVersion: simmer.dev/v1, kind: DisruptionPolicy, metadata: {name: a}, spec: {files: [{path: /etc/kills, actions: [{type: None}]}]}}"
	commit := w.push("second", "old.bu", "", "new.bu", butane("70-kills", w.name, "/etc/kills/new", "new"), "rules.yaml", rules)
	for kills := 0; ; kills++ {
		require.Less(t, kills, 20, "each write gets further")
		controller := w.proxy.killAtFirstWrite(func() *testbed.Process { return w.run("--once") })
		if w.ended(controller).Status() != -1 {
			controller.Wait(0)
			break
		}
	}
	writes := w.proxy.takeWrites()
	assert.Subset(t, writes, []string{"PATCH machineconfigurations/cluster", "PUT machineconfigs/50-kills", "POST machineconfigs", "DELETE machineconfigs/60-kills"})
	assert.Equal(t, "PATCH machineconfigpools/kills", writes[len(writes)-1])
	assert.Less(t, slices.Index(writes, "PATCH machineconfigurations/cluster"), slices.Index(writes, "PUT machineconfigs/50-kills"))
	w.requireNote(commit, plan.Succeeded, "")
	w.requireOn(w.name, "/etc/kills/new")
	assert.Equal(t, map[string]int{"kills": 1}, w.rollouts)
}

func aDegradedNodeFailsAndARevertRecovers(t *testing.T, w *world) {
	w.installed()
	w.breaksNodes = "data:,bad"
	commit := w.push("bad")
	failed := w.once(1)
	w.requireNote(commit, plan.Failed, "degraded-1 is Degraded: could not restart app.service")
	assert.True(t, w.isPausedByUs(w.name), "no further node may start")

	// Going back waits for no window.
	const never = "blackouts: [{start: 2000-01-01, end: 2999-01-01, from: None}]"
	commit = w.push("first", "pool.yaml", w.declaration(never))
	w.once(0)
	w.requireNote(commit, plan.Succeeded, "")
	w.requireOn(w.name, "data:,first")
	assert.Empty(t, w.updates)
	w.requireNoLeak(failed.Output())
}

func aFailedRenderFails(t *testing.T, w *world) {
	w.installed()
	w.breaksRender = "data:,bad"
	commit := w.push("bad")
	w.once(1)
	w.requireNote(commit, plan.Failed, "Failed to render configuration for pool render: this release objects")
	assert.Empty(t, w.rollouts)

	// The old failure still stands in the pool's status for a moment, and is not this commit's.
	commit = w.push("fixed")
	w.once(0)
	w.requireNote(commit, plan.Succeeded, "")
	w.requireOn(w.name, "data:,fixed")
}

func anApprovalAgainstABaseMatches(t *testing.T, w *world) {
	w.installed("pool.yaml", w.declaration("approval: {from: Reboot}, maxUnavailable: 10%"))
	assert.Equal(t, "10%", w.pool(w.name).Spec.MaxUnavailable.StrVal)
	w.push("second")
	assert.Equal(t, 1, w.plan().Pools[0].Groups[0].AtOnce, "a percentage rounds down, to at least one node")

	w.push("first", "pool.yaml", w.declaration("approval: {from: Reboot}, maxUnavailable: 2"))
	w.once(0)
	w.proxy.takeWrites()
	assert.Equal(t, int32(2), w.pool(w.name).Spec.MaxUnavailable.IntVal)
	commit := w.push("second")
	w.once(0)
	w.requireNote(commit, plan.Waiting, "needs approval")
	assert.Empty(t, w.proxy.takeWrites(), "nothing is written behind a closed gate")
	assert.Equal(t, 2, w.plan().Pools[0].Groups[0].AtOnce)

	w.start("approve", w.repo.Work, "--base", "HEAD~1", "--fleet", "openshift").Wait(0)
	require.FileExists(t, filepath.Join(w.repo.Work, policy.ApprovalFile(w.name)))
	commit = w.repo.Commit("Approve", nil)
	w.once(0)
	w.requireNote(commit, plan.Succeeded, "")
	w.requireOn(w.name, "data:,second")
}
