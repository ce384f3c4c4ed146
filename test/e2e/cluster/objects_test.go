//go:build linux

package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

func sortedKeys[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

// cordonWatch sees every cordon of some nodes, and knows nothing of Simmer.
type cordonWatch struct {
	mu       sync.Mutex
	cordoned map[string]bool
	order    []string
	most     int
	// mostNodes and fewestServing are the extremes since countAfresh.
	nodes, serving, mostNodes, fewestServing int
}

func watchCordons(t testing.TB, c *controlPlane, selector string) *cordonWatch {
	w := &cordonWatch{}
	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	watching.Go(func() {
		// Errors come from a restart of the API server, and are cured by starting again.
		for ctx := t.Context(); ctx.Err() == nil; time.Sleep(poll) {
			w.follow(ctx, c, selector)
		}
	})
	return w
}

func (w *cordonWatch) follow(ctx context.Context, c *controlPlane, selector string) {
	list, err := c.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return
	}
	now := map[string]*corev1.Node{}
	for _, node := range list.Items {
		now[node.Name] = &node
	}
	w.see(now)
	events, err := c.Client.CoreV1().Nodes().Watch(ctx, metav1.ListOptions{LabelSelector: selector, ResourceVersion: list.ResourceVersion})
	if err != nil {
		return
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		if node, isNode := event.Object.(*corev1.Node); isNode {
			if now[node.Name] = node; event.Type == watch.Deleted {
				delete(now, node.Name)
			}
			w.see(now)
		}
	}
}

func (w *cordonWatch) see(nodes map[string]*corev1.Node) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := map[string]bool{}
	w.nodes, w.serving = len(nodes), 0
	for name, node := range nodes {
		if node.Spec.Unschedulable {
			now[name] = true
		} else if kubebed.NodeReady(node) {
			w.serving++
		}
	}
	w.mostNodes, w.fewestServing = max(w.mostNodes, w.nodes), min(w.fewestServing, w.serving)
	for _, name := range sortedKeys(now) {
		if !w.cordoned[name] {
			w.order = append(w.order, name)
		}
	}
	w.cordoned, w.most = now, max(w.most, len(now))
}

// countAfresh reports whether the watch sees that many nodes, all serving, and forgets earlier extremes.
func (w *cordonWatch) countAfresh(size int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.mostNodes, w.fewestServing = w.nodes, w.serving
	return w.nodes == size && w.serving == size
}

func (w *cordonWatch) extremes() (mostNodes, fewestServing int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.mostNodes, w.fewestServing
}

// history returns the nodes in the order in which they were cordoned, and the most that were at once.
func (w *cordonWatch) history() (order []string, most int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.order), w.most
}

// requireCordons requires that just these nodes have been cordoned, in this order and one at a time.
func (w *world) requireCordons(nodes ...string) {
	w.t.Helper()
	await(w.t, "the watch to catch up", func() bool {
		order, _ := w.cordons.history()
		return len(order) >= len(nodes)
	})
	order, most := w.cordons.history()
	require.Equal(w.t, nodes, order)
	require.LessOrEqual(w.t, most, 1)
}

func (w *world) cordoned(node string) bool { return w.Node(node).Spec.Unschedulable }

func (w *world) awaitCordoned(node string, cordoned bool) {
	w.t.Helper()
	await(w.t, fmt.Sprintf("%s to be cordoned: %t", node, cordoned), func() bool { return w.cordoned(node) == cordoned })
}

func (w *world) kubectl(args ...string) string {
	w.t.Helper()
	out, err := w.Kubectl(args...)
	require.NoError(w.t, err)
	return out
}

// template is that of pods which run only on the world's nodes, evenly.
func (w *world) template(app string) string {
	return fmt.Sprintf(`selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      nodeSelector: {world: %[2]s}
      containers: [{name: main, image: %[3]s}]
      topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: %[1]s}}}
`, app, w.name, kubebed.WorkloadImage)
}

// deploy starts a Deployment or StatefulSet that has the world's name.
func (w *world) deploy(kind string, replicas int) []corev1.Pod {
	w.t.Helper()
	w.Apply(fmt.Sprintf("apiVersion: apps/v1\nkind: %s\nmetadata: {name: %s}\nspec:\n  replicas: %d\n  %s", kind, w.name, replicas, w.template(w.name)))
	return w.pods(replicas)
}

func (w *world) pods(count int) []corev1.Pod { return w.AwaitPods("default", "app="+w.name, count) }

func (w *world) budget(minAvailable int) {
	w.t.Helper()
	w.Apply(fmt.Sprintf("apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: %[1]s}\nspec: {minAvailable: %d, selector: {matchLabels: {app: %[1]s}}}\n", w.name, minAvailable))
	await(w.t, "the budget's status", func() bool {
		budget, err := w.Client.PolicyV1().PodDisruptionBudgets("default").Get(w.t.Context(), w.name, metav1.GetOptions{})
		return err == nil && budget.Status.ObservedGeneration == budget.Generation && budget.Status.CurrentHealthy > 0
	})
}

func (w *world) podsOn(node string) (names []string) {
	w.t.Helper()
	list, err := w.Client.CoreV1().Pods("").List(w.t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	require.NoError(w.t, err)
	for _, pod := range list.Items {
		names = append(names, pod.Name)
	}
	return names
}

// barePod puts a pod without a controller on a node. metadata is more of that, as YAML.
func (w *world) barePod(node, name, metadata string) {
	w.t.Helper()
	w.Apply(fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: %s, %s}\nspec: {nodeName: %s, containers: [{name: main, image: %s}]}\n", name, metadata, node, kubebed.WorkloadImage))
}

// stall gives a node a pod that does not go until the function is called. Its drain needs force.
func (w *world) stall(node string) (release func()) {
	w.t.Helper()
	w.settings = append(slices.DeleteFunc(w.settings, func(s string) bool { return strings.HasPrefix(s, "drain:") }), "drain: {force: true}")
	w.barePod(node, node, "finalizers: [example.com/stall]")
	return func() { w.kubectl("patch", "pod", node, "--type=merge", "-p", `{"metadata": {"finalizers": null}}`) }
}

func (w *world) awaitEvents(node string, reasons ...string) {
	w.t.Helper()
	await(w.t, fmt.Sprintf("the Events %v on %s", reasons, node), func() bool {
		list, err := w.Client.CoreV1().Events("default").List(w.t.Context(), metav1.ListOptions{FieldSelector: "source=simmer,involvedObject.name=" + node})
		require.NoError(w.t, err)
		return !slices.ContainsFunc(reasons, func(reason string) bool {
			return !slices.ContainsFunc(list.Items, func(e corev1.Event) bool { return e.Reason == reason })
		})
	})
}

// configSecrets are the names of the Secrets that hold the world's configs.
func (w *world) configSecrets(node string) (names []string) {
	w.t.Helper()
	selector := "simmer.dev/ref,simmer.dev/owner=" + w.object(node).Labels["simmer.dev/owner"]
	list, err := w.Client.CoreV1().Secrets("simmer-configs").List(w.t.Context(), metav1.ListOptions{LabelSelector: selector})
	require.NoError(w.t, err)
	for _, secret := range list.Items {
		names = append(names, secret.Name)
	}
	return names
}

// row returns the fields of the first line that starts with the word.
func row(text, first string) []string {
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > 0 && fields[0] == first {
			return fields
		}
	}
	return nil
}
