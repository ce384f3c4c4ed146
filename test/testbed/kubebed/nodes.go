//go:build linux

package kubebed

import (
	"context"
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const defaultPods = 110

// NodeOptions describe a node.
type NodeOptions struct {
	Labels map[string]string
	// Pods is how many pods fit on it, those of DaemonSets included; 110 if zero.
	Pods int
}

// Node returns a Node as it is now.
func (c *Cluster) Node(name string) *corev1.Node {
	c.t.Helper()
	node, err := c.Client.CoreV1().Nodes().Get(c.ctx, name, metav1.GetOptions{})
	require.NoError(c.t, err)
	return node
}

// NodeReady tells whether a Node's Ready condition is true.
func NodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(condition corev1.NodeCondition) bool {
		return condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue
	})
}

// AwaitReady waits until each node is ready, and has lost the taints of one that is not.
func (c *Cluster) AwaitReady(names ...string) {
	c.t.Helper()
	for _, name := range names {
		c.Await("node "+name, func(ctx context.Context) error {
			node, err := c.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
			if err == nil && (!NodeReady(node) || slices.ContainsFunc(node.Spec.Taints, marksNotReady)) {
				err = fmt.Errorf("it has the conditions %v and the taints %v", node.Status.Conditions, node.Spec.Taints)
			}
			return err
		})
	}
}

func marksNotReady(taint corev1.Taint) bool {
	return taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable
}
