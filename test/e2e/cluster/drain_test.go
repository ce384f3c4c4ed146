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
	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

// watchReadyPods returns a function that ends the watch, and gives the fewest pods that were ready at once.
func (in *installation) watchReadyPods() (fewest func() int) {
	pods, options := in.Client.CoreV1().Pods("default"), metav1.ListOptions{LabelSelector: "app=" + in.Name}
	list, err := pods.List(in.t.Context(), options)
	require.NoError(in.t, err)
	ready := map[types.UID]bool{}
	for _, pod := range list.Items {
		ready[pod.UID] = true
	}
	events, err := watchtools.NewRetryWatcherWithContext(in.t.Context(), list.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, from metav1.ListOptions) (watch.Interface, error) {
			from.LabelSelector = options.LabelSelector
			return pods.Watch(ctx, from)
		},
	})
	require.NoError(in.t, err)
	result := make(chan int, 1)
	go func() {
		least := len(ready)
		for event := range events.ResultChan() {
			if pod, isPod := event.Object.(*corev1.Pod); isPod {
				ready[pod.UID] = true
				if event.Type == watch.Deleted || !kubebed.PodReady(pod) {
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

func aBlockedDrainTimesOutAndGoesOn(t *testing.T, in *installation) {
	in.addNodes(kubebed.NodeOptions{Pods: 3}, "full-1", "full-2")
	in.adopt()
	in.deploy("Deployment", 6)
	in.budget(4)
	fewest := in.watchReadyPods()

	in.settings = []string{"drain: {timeout: 0}"}
	in.push(rebootFile, "1")
	controller := in.Start()
	const refusal = "the PodDisruptionBudget default/full does not let the pod default/full-"
	awaitRefusal := func(node string) (pod string) {
		driver.Await(t, "two pods to leave "+node, func() bool { return len(in.podsOn(node)) == 1 })
		pod = in.podsOn(node)[0]
		status := in.inspect("status", "--watch")
		status.AwaitOutput("default/full does not let the pod default/" + pod + " go\n")
		status.Terminate()
		assert.True(t, in.cordoned(node))
		assert.Zero(t, in.object(node).Spec.Claim.Deadline)
		return pod
	}
	third := awaitRefusal("full-1")

	// The new timeout also ends the drain that is under way. The pods that it
	// evicted are kept from coming back, and so no other drain may start.
	in.kubectl("taint", "node", "full-1", "example.com/closed:NoSchedule")
	in.settings = []string{"drain: {timeout: 2s}"}
	commit := in.push()
	in.AwaitNote(commit, plan.Waiting, "its drain timed out after 2s",
		"default/full does not let the pod default/"+third, "no other starts while the pod default/full-")
	assert.False(t, in.cordoned("full-1"))
	in.awaitEvents("full-1", "DrainTimedOut")
	in.requireCordons("full-1")

	// Once they are back the other node has its turn, and fares no better.
	in.settings = []string{"drain: {timeout: 0}"}
	in.AwaitNote(in.push(), plan.Waiting)
	in.kubectl("taint", "node", "full-1", "example.com/closed-")
	awaitRefusal("full-2")
	in.settings = []string{"drain: {timeout: 2s}"}
	in.push()
	in.awaitCordoned("full-2", false)
	in.pods(6)
	controller.Terminate()
	in.settings = nil
	commit = in.push()
	assert.Contains(t, in.Once(0).Stdout.String(), refusal)
	in.requireCordons("full-1", "full-2")
	in.RequireActions(nil, "full-1", "full-2")

	in.Start()
	in.addBareNodes(kubebed.NodeOptions{Pods: 3}, "full-3")
	in.startAgent("full-3")
	in.AwaitNote(commit, plan.Succeeded, "3 nodes")
	in.RequireActions([]string{reboot}, "full-1", "full-2")
	in.requireCordons("full-1", "full-2", "full-1", "full-2")
	assert.Equal(t, 4, fewest())
}

func thePlanForeseesDrains(t *testing.T, in *installation) {
	in.adopted("preview-1", "preview-2", "preview-3")
	in.kubectl("cordon", "preview-3")
	in.deploy("Deployment", 4)
	in.kubectl("uncordon", "preview-3")
	in.barePod("preview-3", "preview-bare", "")
	in.budget(4)
	commit := in.push(rebootFile, "1")
	planned := func() plan.Pool {
		return driver.ParsePlan(t, in.inspect("plan", in.Work, "-o", "json").Wait(0).Stdout.String()).Pools[0]
	}

	in.inspect("plan", in.Work, "--max-disruption", "none").Wait(3)
	held := planned().Held
	assert.Contains(t, (&plan.Plan{Pools: []plan.Pool{{Held: held}}}).Summary(), "held back from a ")
	require.Len(t, held, 3)
	assert.Contains(t, held[0].Reason, "the PodDisruptionBudget default/preview can never let the pod default/preview-")
	assert.Contains(t, held[2].Reason, "the pod default/preview-bare has no controller")
	in.Once(0)
	in.AwaitNote(commit, plan.Waiting, "can never let")

	// A budget that has nothing to spare for now is named, and holds no node.
	in.budget(3)
	sick := in.pods(4)[0].Name
	in.kubectl("annotate", "pod", sick, kubebed.NeverReady+"=true")
	in.kubectl("patch", "pod", sick, "--subresource=status", "-p", `{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}`)
	driver.Await(t, "the budget to notice", func() bool {
		return in.kubectl("get", "pdb", "preview", "-o", "jsonpath={.status.disruptionsAllowed}") == "0"
	})
	group := planned().Groups[0]
	assert.Equal(t, "preview-1 preview-2", strings.Join(group.Nodes, " "))
	assert.Equal(t, 4, group.Pods)
	assert.Equal(t, []string{"default/preview"}, group.Blockers)
	in.requireCordons("preview-3")
}
