//go:build linux

package kubebed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

func TestMachinesRunPodsAndReboot(t *testing.T) {
	t.Parallel()
	c := Start(t, Options{Machines: true})
	const role = "node-role.kubernetes.io/worker"
	a := c.AddMachine("a", NodeOptions{Pods: 5, Labels: map[string]string{role: ""}})
	const whoami = "localhost/whoami:test"
	archive := filepath.Join(t.TempDir(), "image.tar")
	require.NoError(t, os.WriteFile(archive, buildImage(t, "./testdata/whoami", whoami), 0o600))
	c.LoadImage(archive)
	b := c.AddMachine("b", NodeOptions{})
	assert.Contains(t, c.Node("a").Labels, role)
	assert.EqualValues(t, 5, c.Node("a").Status.Allocatable.Pods().Value())

	c.Deploy(Workload{Name: "web", Replicas: 2})
	pods := c.AwaitPods("default", "app=web", 2)
	assert.ElementsMatch(t, []string{"a", "b"}, []string{pods[0].Spec.NodeName, pods[1].Spec.NodeName})
	for _, pod := range pods {
		_, err := a.Run("bash", "-c", ": </dev/tcp/"+pod.Status.PodIP+"/80")
		assert.ErrorContains(t, err, "Connection refused", "a node, and so a probe, reaches each pod")
	}

	for _, m := range []*Machine{a, b} {
		assert.Contains(t, runPod(c, m, restrictedPod(whoami)), `"username":"system:serviceaccount:default:default"`)
	}
	repo := gitbed.New(t)
	commit := repo.Commit("First", map[string]string{"file": "text"})
	assert.Equal(t, commit+"\trefs/heads/main\n", runPod(c, a, hostPod("/usr/bin/git", "ls-remote", repo.ServeHTTPOn(c.Listen()), "main")))

	routes := a.ReadFile("/proc/net/route")
	assert.Equal(t, 2, strings.Count(routes, "\n"), "a heading, and no route but the segment's:\n%s", routes)

	c.RestartAPIServer()
	bootA, bootB := a.BootID(), b.BootID()
	createPod(c, a, hostPod("/usr/bin/busctl", "call", "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
		"org.freedesktop.systemd1.Manager", "StartUnit", "ss", "reboot.target", "replace-irreversibly"))
	a.WaitBoot(2)
	a.AwaitJoined()
	assert.NotEqual(t, bootA, c.Node("a").Status.NodeInfo.BootID)
	assert.Equal(t, bootB, c.Node("b").Status.NodeInfo.BootID)
	assert.Equal(t, a.BootID()+"\n", runPod(c, a, hostPod("/usr/bin/cat", "/proc/sys/kernel/random/boot_id")))
	c.AwaitPods("default", "app=web", 2)
}

func TestBrokenKubeletTakesItsNodeDown(t *testing.T) {
	t.Parallel()
	c := Start(t, Options{Machines: true, NodeGrace: 4 * time.Second})
	m := c.AddMachine("a", NodeOptions{})
	working := m.ReadFile(KubeletConfig)
	m.WriteFile(KubeletConfig, "broken", 0o644)
	m.PowerCut()
	c.Await("the node to go down", func(context.Context) error {
		if NodeReady(c.Node("a")) {
			return errors.New("it is ready")
		}
		return nil
	})
	m.WriteFile(KubeletConfig, working, 0o644)
	m.AwaitJoined()
	c.Deploy(Workload{Name: "web", Replicas: 1})
}

func restrictedPod(image string) corev1.PodSpec {
	return corev1.PodSpec{Containers: []corev1.Container{{
		Name: "main", Image: image,
		SecurityContext: &corev1.SecurityContext{
			RunAsUser: new(int64(65532)), ReadOnlyRootFilesystem: new(true), AllowPrivilegeEscalation: new(false),
			Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}}}
}

// hostPod runs one of the node's programs in a privileged pod that has the node's root at /host.
func hostPod(command ...string) corev1.PodSpec {
	return corev1.PodSpec{
		Containers: []corev1.Container{{
			Name: "main", Image: WorkloadImage, Args: append([]string{"/host"}, command...),
			SecurityContext: &corev1.SecurityContext{Privileged: new(true)},
			VolumeMounts: []corev1.VolumeMount{
				{Name: "host", MountPath: "/host", MountPropagation: new(corev1.MountPropagationHostToContainer)},
			},
		}},
		Volumes: []corev1.Volume{{Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}}}},
	}
}

func createPod(c *Cluster, m *Machine, spec corev1.PodSpec) string {
	c.t.Helper()
	spec.NodeName, spec.RestartPolicy = m.Name, corev1.RestartPolicyNever
	pod, err := c.Client.CoreV1().Pods("default").Create(c.ctx,
		&corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "run-"}, Spec: spec}, metav1.CreateOptions{})
	require.NoError(c.t, err)
	return pod.Name
}

// runPod returns the output of a pod that succeeds.
func runPod(c *Cluster, m *Machine, spec corev1.PodSpec) string {
	c.t.Helper()
	name := createPod(c, m, spec)
	var status corev1.PodStatus
	c.Await("the end of pod "+name, func(ctx context.Context) error {
		pod, err := c.Client.CoreV1().Pods("default").Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		status = pod.Status
		if status.Phase != corev1.PodSucceeded && status.Phase != corev1.PodFailed {
			return fmt.Errorf("it is %s: %v", status.Phase, status.ContainerStatuses)
		}
		return nil
	})
	require.Equal(c.t, corev1.PodSucceeded, status.Phase, "%v", status.ContainerStatuses)
	return c.MustKubectl("logs", name)
}
