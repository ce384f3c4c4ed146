//go:build linux

package kubebed

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/template"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/simmer-gitops/simmer/test/testbed/nspawn"
)

// KubeletConfig is the file that kubelet.service reads on a machine.
const KubeletConfig = "/etc/kubernetes/kubelet.yaml"

const kubeletPath = "/usr/bin/kubelet"

//go:embed node
var nodeTemplates embed.FS

// Machine is a test machine that runs containerd.service and kubelet.service.
//
// Its privileged pods can reach the kernel of the machine that runs the tests:
// they must not write a sysctl, set the clock or call reboot(2).
type Machine struct {
	*nspawn.Machine
	// Name is its hostname and the name of its Node.
	Name string

	cluster *Cluster
}

// nodeSettings fill in the templates.
type nodeSettings struct {
	Name                       string
	Number, Pods, LeaseSeconds int
	SandboxImage               string
}

// AddMachine boots a machine, and returns when pods can be scheduled to it. It joins
// again by itself after each reboot. The cluster must have Options.Machines.
func (c *Cluster) AddMachine(name string, options NodeOptions) *Machine {
	c.t.Helper()
	c.requireNetwork()
	number := int(c.machinesAdded.Add(1))
	m := &Machine{Name: name, cluster: c, Machine: nspawn.Start(c.t, nspawn.Options{
		Name:           name,
		Packages:       []string{"containerd", "runc", "containernetworking-plugins"},
		Network:        c.network.plugIn(number).path(),
		RunsContainers: true,
		Binds: []nspawn.Bind{
			{Source: c.programs.path("kubelet"), Target: kubeletPath, ReadOnly: true},
			{Source: c.imageDir(), Target: imagesInMachine, ReadOnly: true},
		},
		Files: c.nodeFiles(nodeSettings{
			Name: name, Number: number, Pods: cmp.Or(options.Pods, defaultPods),
			LeaseSeconds: c.leaseSeconds(), SandboxImage: sandboxImage,
		}),
	})}
	c.t.Cleanup(m.logPodsOnFailure)

	c.mu.Lock()
	c.machines = append(c.machines, m)
	images := slices.Clone(c.images)
	c.mu.Unlock()
	for _, image := range images {
		m.importImage(image)
	}
	// Only now, so that no pod finds its image missing.
	m.MustRun("systemctl", "enable", "--now", "kubelet.service")
	m.AwaitJoined()
	if len(options.Labels) > 0 {
		// A kubelet may not give itself labels such as a role.
		labels, err := json.Marshal(options.Labels)
		require.NoError(c.t, err)
		c.patchNode(name, fmt.Sprintf(`{"metadata": {"labels": %s}}`, labels))
	}
	return m
}

func (c *Cluster) nodeFiles(settings nodeSettings) map[string]string {
	c.t.Helper()
	templates := template.Must(template.ParseFS(nodeTemplates, "node/*"))
	fill := func(name string) string {
		var text strings.Builder
		require.NoError(c.t, templates.ExecuteTemplate(&text, name, settings))
		return text.String()
	}
	kubelet := c.authority.issueClient(c.t, "system:node:"+settings.Name, "system:nodes")
	return map[string]string{
		// /usr is read-only by the time that the program is bound here.
		kubeletPath:                                      "",
		KubeletConfig:                                    fill("kubelet.yaml"),
		"/etc/kubernetes/ca.crt":                         string(c.authority.certPEM),
		"/etc/kubernetes/kubeconfig":                     string(c.kubeconfig(c.addresses.apiServer, "", kubelet.user())),
		"/etc/containerd/config.toml":                    fill("containerd.toml"),
		"/etc/cni/net.d/testbed.conflist":                fill("cni.json"),
		"/usr/lib/systemd/system/kubelet.service":        fill("kubelet.service"),
		"/usr/lib/systemd/system/testbed-kernel.service": fill("testbed-kernel.service"),
	}
}

// AwaitJoined waits until the machine's Node is ready and reports the boot that is running.
func (m *Machine) AwaitJoined() {
	c := m.cluster
	c.t.Helper()
	c.Await("the kubelet of "+m.Name, func(ctx context.Context) error {
		node, err := c.Client.CoreV1().Nodes().Get(ctx, m.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		bootID, err := m.Run("cat", "/proc/sys/kernel/random/boot_id")
		if err == nil && node.Status.NodeInfo.BootID != strings.TrimSpace(bootID) {
			err = errors.New("its Node shows an earlier boot")
		}
		return err
	})
	c.AwaitReady(m.Name)
}

// logPodsOnFailure reads the machine's disk, because its kubelet may be down.
func (m *Machine) logPodsOnFailure() {
	if t := m.cluster.t; t.Failed() {
		logs, _ := m.Run("find", "/var/log/pods", "-name", "*.log", "-size", "+0",
			"-exec", "tail", "--verbose", fmt.Sprint("--lines=", 2*logLinesOnFailure), "{}", "+")
		t.Logf("the ends of the pods' logs on %s:\n%s", m.Name, logs)
	}
}
