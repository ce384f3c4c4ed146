//go:build linux

package cluster

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

// watchReadyPods returns a function that ends the watch, and gives the fewest pods that were ready at once.
func (w *world) watchReadyPods() (fewest func() int) {
	pods, options := w.Client.CoreV1().Pods("default"), metav1.ListOptions{LabelSelector: "app=" + w.name}
	list, err := pods.List(w.t.Context(), options)
	require.NoError(w.t, err)
	ready := map[types.UID]bool{}
	for _, pod := range list.Items {
		ready[pod.UID] = true
	}
	events, err := watchtools.NewRetryWatcherWithContext(w.t.Context(), list.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, from metav1.ListOptions) (watch.Interface, error) {
			from.LabelSelector = options.LabelSelector
			return pods.Watch(ctx, from)
		},
	})
	require.NoError(w.t, err)
	result := make(chan int, 1)
	go func() {
		least := len(ready)
		for event := range events.ResultChan() {
			if pod, isPod := event.Object.(*corev1.Pod); isPod {
				if ready[pod.UID] = true; event.Type == watch.Deleted || !kubebed.PodReady(pod) {
					delete(ready, pod.UID)
				}
				least = min(least, len(ready))
			}
		}
		result <- least
	}()
	return func() int {
		events.Stop()
		return <-result
	}
}

func aBlockedDrainTimesOutAndGoesOn(t *testing.T, w *world) {
	w.addNodes(kubebed.NodeOptions{Pods: 3}, "full-1", "full-2")
	w.adopt()
	w.deploy("Deployment", 6)
	w.budget(4)
	fewest := w.watchReadyPods()

	w.settings = []string{"drain: {timeout: 0}"}
	w.push(rebootFile, "1")
	controller := w.run()
	const refusal = "the PodDisruptionBudget default/full does not let the pod default/full-"
	awaitRefusal := func(node string) (pod string) {
		await(t, "two pods to leave "+node, func() bool { return len(w.podsOn(node)) == 1 })
		pod = w.podsOn(node)[0]
		status := w.look("status", "--watch")
		status.AwaitOutput("default/full does not let the pod default/" + pod + " go\n")
		status.Terminate()
		assert.True(t, w.cordoned(node))
		assert.Zero(t, w.object(node).Spec.Claim.Deadline)
		return pod
	}
	third := awaitRefusal("full-1")

	// The new timeout also ends the drain that is under way. The pods that it
	// evicted are kept from coming back, and so no other drain may start.
	w.kubectl("taint", "node", "full-1", "example.com/closed:NoSchedule")
	w.settings = []string{"drain: {timeout: 2s}"}
	commit := w.push()
	w.awaitNote(commit, plan.Waiting, "its drain timed out after 2s", "default/full does not let the pod default/"+third, "no other starts while the pod default/full-")
	assert.False(t, w.cordoned("full-1"))
	w.awaitEvents("full-1", "DrainTimedOut")
	w.requireCordons("full-1")

	// Once they are back the other node has its turn, and fares no better.
	w.settings = []string{"drain: {timeout: 0}"}
	w.awaitNote(w.push(), plan.Waiting)
	w.kubectl("taint", "node", "full-1", "example.com/closed-")
	awaitRefusal("full-2")
	w.settings = []string{"drain: {timeout: 2s}"}
	w.push()
	w.awaitCordoned("full-2", false)
	w.pods(6)
	controller.Terminate()
	w.settings = nil
	commit = w.push()
	assert.Contains(t, w.once(0).Stdout.String(), refusal)
	w.requireCordons("full-1", "full-2")
	w.requireActions(nil, "full-1", "full-2")

	w.run()
	w.addBareNodes(kubebed.NodeOptions{Pods: 3}, "full-3")
	w.startAgent("full-3")
	w.awaitNote(commit, plan.Succeeded, "3 nodes")
	w.requireActions([]string{reboot}, "full-1", "full-2")
	w.requireCordons("full-1", "full-2", "full-1", "full-2")
	assert.Equal(t, 4, fewest())
}

func thePlanForeseesDrains(t *testing.T, w *world) {
	w.adopted("preview-1", "preview-2", "preview-3")
	w.kubectl("cordon", "preview-3")
	w.deploy("Deployment", 4)
	w.kubectl("uncordon", "preview-3")
	w.barePod("preview-3", "preview-bare", "")
	w.budget(4)
	commit := w.push(rebootFile, "1")
	planned := func() plan.Pool {
		parsed, err := plan.Parse([]byte(w.look("plan", w.repo.Work, "-o", "json").Wait(0).Stdout.String()))
		require.NoError(t, err)
		return parsed.Pools[0]
	}

	w.look("plan", w.repo.Work, "--max-disruption", "none").Wait(3)
	held := planned().Held
	assert.Contains(t, (&plan.Plan{Pools: []plan.Pool{{Held: held}}}).Summary(), "held back from a ")
	require.Len(t, held, 3)
	assert.Contains(t, held[0].Reason, "the PodDisruptionBudget default/preview can never let the pod default/preview-")
	assert.Contains(t, held[2].Reason, "the pod default/preview-bare has no controller")
	w.once(0)
	w.awaitNote(commit, plan.Waiting, "can never let")

	// A budget that has nothing to spare for now is named, and holds no node.
	w.budget(3)
	sick := w.pods(4)[0].Name
	w.kubectl("annotate", "pod", sick, kubebed.NeverReady+"=true")
	w.kubectl("patch", "pod", sick, "--subresource=status", "-p", `{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}`)
	await(t, "the budget to notice", func() bool {
		return w.kubectl("get", "pdb", "preview", "-o", "jsonpath={.status.disruptionsAllowed}") == "0"
	})
	group := planned().Groups[0]
	assert.Equal(t, "preview-1 preview-2", strings.Join(group.Nodes, " "))
	assert.Equal(t, 4, group.Pods)
	assert.Equal(t, []string{"default/preview"}, group.Blockers)
	w.requireCordons("preview-3")
}
