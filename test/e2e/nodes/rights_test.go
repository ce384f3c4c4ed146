//go:build linux

package nodes

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
)

func (c *machineCluster) agentHasFewRights() {
	t := c.t
	pods := c.AwaitPods(system, agents, 2)
	pod := &pods[slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName == "a" })]
	token := c.PodKubeconfig(pod)
	c.MustKubectl("create", "secret", "generic", "--namespace", system, "credentials", "--from-literal=token=example")

	for _, args := range [][]string{
		{"patch", "node", "a", "--patch", `{"spec": {"unschedulable": true}}`},
		{"label", "node", "b", "changed=yes"},
		{"patch", "node", "a", "--subresource=status", "--patch", `{"status": {"phase": "Terminated"}}`},
		{"delete", "node", "b"},
		{"delete", "nodeconfig", "a"},
		{"get", "secrets", "--all-namespaces"},
		{"get", "secrets", "--namespace", nodeconfig.Namespace},
		{"get", "secrets", "--namespace", nodeconfig.Namespace, c.nodeConfig("a").Spec.Target.Ref.ObjectName()},
		{"get", "secrets", "--namespace", system, "credentials"},
	} {
		stdout, err := c.Kubectl(append(args, "--kubeconfig", token)...)
		assert.ErrorContains(t, err, "forbidden", "%v: %s", args, stdout)
	}

	// A dry run meets RBAC and admission as a write does.
	write := func(as *rest.Config, node string, status bool) (written *nodeconfig.NodeConfig, err error) {
		client, err := nodeconfig.NewClient(as)
		require.NoError(t, err)
		update := client.Update
		if status {
			update = client.UpdateStatus
		}
		for {
			object := c.nodeConfig(node)
			object.Spec.Pool, object.Status.Unready = "changed", "changed"
			written, err = update(t.Context(), object, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
			if !apierrors.IsConflict(err) {
				return written, err
			}
		}
	}
	agent := c.ConfigFrom(token)
	own, err := write(agent, "a", true)
	require.NoError(t, err)
	assert.Equal(t, "changed", own.Status.Unready)
	assert.Equal(t, "all", own.Spec.Pool, "a spec cannot ride along with a status")
	for _, node := range []string{"a", "b"} {
		_, err = write(agent, node, false)
		assert.True(t, apierrors.IsForbidden(err), "the spec of %s: %v", node, err)
	}
	const refusal = "may write only the status of the node that its token is bound to"
	_, err = write(agent, "b", true)
	assert.ErrorContains(t, err, refusal)
	_, err = write(c.ConfigFrom(c.ServiceAccountKubeconfig(system, "simmer-agent")), "a", true)
	assert.ErrorContains(t, err, refusal, "a token that is bound to no node")

	outside := c.ConfigFrom(token)
	outside.BearerToken = strings.TrimSpace(c.MustKubectl("create", "token", "--namespace", system, "simmer-agent",
		"--bound-object-kind=Node", "--bound-object-name=b"))
	_, err = write(outside, "b", true)
	assert.NoError(t, err, "a token for an agent outside a pod")
}
