//go:build linux

package kubebed

import (
	"cmp"
	"crypto/rand"
	_ "embed"
	"fmt"
	"maps"
	"runtime"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// NeverReady is an annotation that keeps kwok from making a pod ready.
	NeverReady = "testbed.simmer.dev/never-ready"
	// kwokLabel is on the nodes that kwok keeps alive.
	kwokLabel = "testbed.simmer.dev/kwok"
	// nodeStopped is the value of NeverReady on the pods of a stopped node.
	nodeStopped = "node-stopped"
)

//go:embed stages.yaml
var kwokStages []byte

// AddKwokNodes adds nodes on which pods are ready and gone at once, and never run.
// It returns when pods can be scheduled to all of them.
func (c *Cluster) AddKwokNodes(options NodeOptions, names ...string) {
	c.t.Helper()
	for _, name := range names {
		_, err := c.Client.CoreV1().Nodes().Create(c.ctx, kwokNode(name, options), metav1.CreateOptions{})
		require.NoError(c.t, err)
	}
	c.AwaitReady(names...)
}

func kwokNode(name string, options NodeOptions) *corev1.Node {
	labels := map[string]string{
		kwokLabel: "", corev1.LabelHostname: name, corev1.LabelOSStable: runtime.GOOS, corev1.LabelArchStable: runtime.GOARCH,
	}
	maps.Copy(labels, options.Labels)
	room := corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("64"),
		corev1.ResourceMemory:           resource.MustParse("256Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("1Ti"),
		corev1.ResourcePods:             *resource.NewQuantity(int64(cmp.Or(options.Pods, defaultPods)), resource.DecimalSI),
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Status: corev1.NodeStatus{
			Capacity: room, Allocatable: room,
			NodeInfo: corev1.NodeSystemInfo{BootID: rand.Text(), OperatingSystem: runtime.GOOS, Architecture: runtime.GOARCH},
		},
	}
}

// StopKwokNode makes a kwok node NotReady at once. As on a node whose kubelet
// is down, its pods stop being ready, and none of them starts or goes away.
func (c *Cluster) StopKwokNode(name string) {
	c.t.Helper()
	c.patchNode(name, fmt.Sprintf(`{"metadata": {"labels": {%q: null}}}`, kwokLabel))
	c.patchNode(name, fmt.Sprintf(
		`{"status": {"conditions": [{"type": "Ready", "status": "False", "reason": "KubeletNotReady",
			"message": "stopped by the test", "lastTransitionTime": %q}]}}`,
		time.Now().UTC().Format(time.RFC3339)), "status")
	// The controller manager does this only if it happened to sample the node while it was ready.
	c.patchPods(name, PodReady, fmt.Sprintf(
		`{"metadata": {"annotations": {%q: %q}}, "status": {"conditions": [{"type": "Ready", "status": "False"}]}}`,
		NeverReady, nodeStopped))
}

// StartKwokNode undoes StopKwokNode, and waits until the node is ready.
func (c *Cluster) StartKwokNode(name string) {
	c.t.Helper()
	c.patchNode(name, fmt.Sprintf(`{"metadata": {"labels": {%q: ""}}}`, kwokLabel))
	c.AwaitReady(name)
	c.patchPods(name, func(pod *corev1.Pod) bool { return pod.Annotations[NeverReady] == nodeStopped },
		fmt.Sprintf(`{"metadata": {"annotations": {%q: null}}}`, NeverReady))
}

// patchPods patches the status and annotations of the chosen pods of a node.
func (c *Cluster) patchPods(node string, chosen func(*corev1.Pod) bool, patch string) {
	c.t.Helper()
	pods, err := c.Client.CoreV1().Pods("").List(c.ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	require.NoError(c.t, err)
	for _, pod := range pods.Items {
		if !chosen(&pod) {
			continue
		}
		_, err := c.Client.CoreV1().Pods(pod.Namespace).
			Patch(c.ctx, pod.Name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
		if !apierrors.IsNotFound(err) {
			require.NoError(c.t, err)
		}
	}
}

func (c *Cluster) patchNode(name, patch string, subresource ...string) {
	c.t.Helper()
	_, err := c.Client.CoreV1().Nodes().
		Patch(c.ctx, name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, subresource...)
	require.NoError(c.t, err)
}
