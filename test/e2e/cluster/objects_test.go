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

	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

func sortedKeys[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

// cordonWatch sees every cordon of some nodes, and knows nothing of Simmer.
type cordonWatch struct {
	mu       sync.Mutex
	cordoned map[string]bool
	order    []string
	most     int
	// mostNodes and fewestServing are the extremes since resetExtremes.
	nodes, serving, mostNodes, fewestServing int
}

func watchCordons(t testing.TB, c *controlPlane, selector string) *cordonWatch {
	cw := &cordonWatch{}
	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	watching.Go(func() {
		// Errors come from a restart of the API server, and are cured by starting again.
		for ctx := t.Context(); ctx.Err() == nil; time.Sleep(driver.PollInterval) {
			cw.follow(ctx, c, selector)
		}
	})
	return cw
}

func (cw *cordonWatch) follow(ctx context.Context, c *controlPlane, selector string) {
	list, err := c.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return
	}
	now := map[string]*corev1.Node{}
	for _, node := range list.Items {
		now[node.Name] = &node
	}
	cw.see(now)
	events, err := c.Client.CoreV1().Nodes().Watch(ctx, metav1.ListOptions{LabelSelector: selector, ResourceVersion: list.ResourceVersion})
	if err != nil {
		return
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		if node, isNode := event.Object.(*corev1.Node); isNode {
			now[node.Name] = node
			if event.Type == watch.Deleted {
				delete(now, node.Name)
			}
			cw.see(now)
		}
	}
}

func (cw *cordonWatch) see(nodes map[string]*corev1.Node) {
	cw.mu.Lock()
	defer cw.mu.Unlock()
	now := map[string]bool{}
	cw.nodes, cw.serving = len(nodes), 0
	for name, node := range nodes {
		if node.Spec.Unschedulable {
			now[name] = true
		} else if kubebed.NodeReady(node) {
			cw.serving++
		}
	}
	cw.mostNodes, cw.fewestServing = max(cw.mostNodes, cw.nodes), min(cw.fewestServing, cw.serving)
	for _, name := range sortedKeys(now) {
		if !cw.cordoned[name] {
			cw.order = append(cw.order, name)
		}
	}
	cw.cordoned, cw.most = now, max(cw.most, len(now))
}

// resetExtremes reports whether the watch sees that many nodes, all serving, and forgets earlier extremes.
func (cw *cordonWatch) resetExtremes(size int) bool {
	cw.mu.Lock()
	defer cw.mu.Unlock()
	cw.mostNodes, cw.fewestServing = cw.nodes, cw.serving
	return cw.nodes == size && cw.serving == size
}

func (cw *cordonWatch) extremes() (mostNodes, fewestServing int) {
	cw.mu.Lock()
	defer cw.mu.Unlock()
	return cw.mostNodes, cw.fewestServing
}

// history returns the nodes in the order in which they were cordoned, and the most that were at once.
func (cw *cordonWatch) history() (order []string, most int) {
	cw.mu.Lock()
	defer cw.mu.Unlock()
	return slices.Clone(cw.order), cw.most
}

// requireCordons requires that just these nodes have been cordoned, in this order and one at a time.
func (in *installation) requireCordons(nodes ...string) {
	in.t.Helper()
	driver.Await(in.t, "the watch to catch up", func() bool {
		order, _ := in.cordons.history()
		return len(order) >= len(nodes)
	})
	order, most := in.cordons.history()
	require.Equal(in.t, nodes, order)
	require.LessOrEqual(in.t, most, 1)
}

func (in *installation) cordoned(node string) bool { return in.Node(node).Spec.Unschedulable }

func (in *installation) awaitCordoned(node string, cordoned bool) {
	in.t.Helper()
	driver.Await(in.t, fmt.Sprintf("%s to be cordoned: %t", node, cordoned), func() bool { return in.cordoned(node) == cordoned })
}

func (in *installation) kubectl(args ...string) string {
	in.t.Helper()
	out, err := in.Kubectl(args...)
	require.NoError(in.t, err)
	return out
}

// template returns the selector and template of a workload whose pods spread evenly over the installation's nodes.
func (in *installation) template(app string) string {
	return fmt.Sprintf(`selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      nodeSelector: {installation: %[2]s}
      containers: [{name: main, image: %[3]s}]
      topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: %[1]s}}}
`, app, in.Name, kubebed.WorkloadImage)
}

// deploy starts a Deployment or StatefulSet that has the installation's name.
func (in *installation) deploy(kind string, replicas int) []corev1.Pod {
	in.t.Helper()
	in.Apply(fmt.Sprintf("apiVersion: apps/v1\nkind: %s\nmetadata: {name: %s}\nspec:\n  replicas: %d\n  %s", kind, in.Name, replicas, in.template(in.Name)))
	return in.pods(replicas)
}

func (in *installation) pods(count int) []corev1.Pod {
	return in.AwaitPods("default", "app="+in.Name, count)
}

func (in *installation) budget(minAvailable int) {
	in.t.Helper()
	in.Apply(fmt.Sprintf(`apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: %[1]s}
spec: {minAvailable: %d, selector: {matchLabels: {app: %[1]s}}}
`, in.Name, minAvailable))
	driver.Await(in.t, "the budget's status", func() bool {
		budget, err := in.Client.PolicyV1().PodDisruptionBudgets("default").Get(in.t.Context(), in.Name, metav1.GetOptions{})
		return err == nil && budget.Status.ObservedGeneration == budget.Generation && budget.Status.CurrentHealthy > 0
	})
}

func (in *installation) podsOn(node string) (names []string) {
	in.t.Helper()
	list, err := in.Client.CoreV1().Pods("").List(in.t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	require.NoError(in.t, err)
	for _, pod := range list.Items {
		names = append(names, pod.Name)
	}
	return names
}

// barePod puts a pod without a controller on a node. metadata is more of that, as YAML.
func (in *installation) barePod(node, name, metadata string) {
	in.t.Helper()
	in.Apply(fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata: {name: %s, %s}
spec: {nodeName: %s, containers: [{name: main, image: %s}]}
`, name, metadata, node, kubebed.WorkloadImage))
}

// stall gives a node a pod that does not go until the function is called. Its drain needs force.
func (in *installation) stall(node string) (release func()) {
	in.t.Helper()
	in.settings = append(slices.DeleteFunc(in.settings, func(s string) bool { return strings.HasPrefix(s, "drain:") }), "drain: {force: true}")
	in.barePod(node, node, "finalizers: [example.com/stall]")
	return func() { in.kubectl("patch", "pod", node, "--type=merge", "-p", `{"metadata": {"finalizers": null}}`) }
}

func (in *installation) awaitEvents(node string, reasons ...string) {
	in.t.Helper()
	driver.Await(in.t, fmt.Sprintf("the Events %v on %s", reasons, node), func() bool {
		list, err := in.Client.CoreV1().Events("default").List(in.t.Context(), metav1.ListOptions{FieldSelector: "source=simmer,involvedObject.name=" + node})
		require.NoError(in.t, err)
		return !slices.ContainsFunc(reasons, func(reason string) bool {
			return !slices.ContainsFunc(list.Items, func(e corev1.Event) bool { return e.Reason == reason })
		})
	})
}

// configSecrets are the names of the Secrets that hold the installation's configs.
func (in *installation) configSecrets(node string) (names []string) {
	in.t.Helper()
	selector := "simmer.dev/ref,simmer.dev/owner=" + in.object(node).Labels["simmer.dev/owner"]
	list, err := in.Client.CoreV1().Secrets("simmer-configs").List(in.t.Context(), metav1.ListOptions{LabelSelector: selector})
	require.NoError(in.t, err)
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
