//go:build linux

package kubebed

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

func TestBudgetsAndOutagesOnKwok(t *testing.T) {
	t.Parallel()
	c := Start(t, Options{})
	c.AddKwokNodes(NodeOptions{Pods: 3, Labels: map[string]string{"zone": "east"}}, "a", "b")
	assert.Equal(t, "node/a\nnode/b\n", c.MustKubectl("get", "nodes", "--selector=zone=east", "--output=name"))
	c.Deploy(Workload{Name: "web", Replicas: 6, MinAvailable: 4})
	assert.Equal(t, "2", c.MustKubectl("get", "pdb", "web", "--output=jsonpath={.status.disruptionsAllowed}"))

	c.StopKwokNode("b")
	assert.False(t, NodeReady(c.Node("b")))
	onA := c.AwaitPods("default", "app=web", 3)
	c.StartKwokNode("b")
	c.AwaitPods("default", "app=web", 6)

	before := c.running[apiServer]
	c.RestartAPIServer()
	assert.True(t, before.hasEnded())

	evict := func(ctx context.Context, pod corev1.Pod) error {
		return c.Client.PolicyV1().Evictions(pod.Namespace).Evict(ctx, &policyv1.Eviction{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		})
	}
	c.MustKubectl("cordon", "a")
	for _, pod := range onA[:2] {
		c.Await("an eviction", func(ctx context.Context) error { return evict(ctx, pod) })
	}
	c.AwaitPods("default", "app=web", 4)
	err := evict(t.Context(), onA[2])
	assert.True(t, apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause), "%v", err)

	c.AddKwokNodes(NodeOptions{}, "c")
	c.AwaitPods("default", "app=web", 6)
	c.Await("the refused eviction", func(ctx context.Context) error { return evict(ctx, onA[2]) })
}

func TestTokensMeetRBACAndAdmissionPolicies(t *testing.T) {
	t.Parallel()
	c := Start(t, Options{CRDs: []string{"testdata/crds"}})
	c.MustKubectl("apply", "--filename=testdata/own-node.yaml")
	c.AddKwokNodes(NodeOptions{}, "a")
	c.Apply(stuckPod)
	c.Deploy(Workload{Name: "agent", Replicas: 1})
	// Of the two pods, the one with NeverReady is left out.
	pod := c.AwaitPods("default", "", 1)[0]
	bound, unbound := c.PodKubeconfig(&pod), c.ServiceAccountKubeconfig("default", "default")

	create := func(kubeconfig, name string) error {
		widget := &unstructured.Unstructured{}
		widget.SetGroupVersionKind(schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"})
		widget.SetName(name)
		_, err := dynamic.NewForConfigOrDie(c.ConfigFrom(kubeconfig)).
			Resource(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}).
			Create(t.Context(), widget, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	c.Await("the policy", func(context.Context) error {
		if create(bound, "b") == nil {
			return errors.New("it is not in force")
		}
		return create(bound, "a")
	})
	assert.ErrorContains(t, create(bound, "b"), "not your node")
	assert.ErrorContains(t, create(unbound, "a"), "not your node")
	_, err := c.Kubectl("--kubeconfig", bound, "get", "secrets")
	require.ErrorContains(t, err, `User "system:serviceaccount:default:default" cannot list`)
}

const stuckPod = `
apiVersion: v1
kind: Pod
metadata: {name: stuck, annotations: {` + NeverReady + `: "true"}}
spec: {nodeName: a, containers: [{name: main, image: none}]}
`
