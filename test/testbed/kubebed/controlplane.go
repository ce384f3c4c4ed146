//go:build linux

package kubebed

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// part is a program of the control plane.
type part string

const (
	etcd              part = "etcd"
	apiServer         part = "kube-apiserver"
	controllerManager part = "kube-controller-manager"
	scheduler         part = "kube-scheduler"
	kwok              part = "kwok"
)

// writeControlPlaneFiles writes the files that arguments names, and the admin's kubeconfig.
func (c *Cluster) writeControlPlaneFiles() {
	c.t.Helper()
	server := c.authority.issueServer(c.t, hostOf(c.addresses.apiServer), hostOf(c.addresses.outside))
	admin := c.authority.issueClient(c.t, "admin", "system:masters")
	for name, content := range map[string][]byte{
		"ca.crt":     c.authority.certPEM,
		"server.crt": server.certPEM, "server.key": server.keyPEM,
		"admin.crt": admin.certPEM, "admin.key": admin.keyPEM,
		"tokens.key":       newAuthority(c.t).keyPEM,
		"parts.kubeconfig": c.kubeconfig(c.addresses.apiServer, "", admin.user()),
		"stages.yaml":      kwokStages,
	} {
		c.writeFile(name, content)
	}
	c.Kubeconfig = c.writeFile("admin.kubeconfig", c.kubeconfig(c.addresses.outside, "", admin.user()))
}

// arguments are for a part that runs in the cluster's directory.
func (c *Cluster) arguments(p part) []string {
	etcdURL, peerURL := "http://"+c.addresses.etcd, "http://"+c.addresses.etcdPeer
	controller := []string{
		"--kubeconfig=parts.kubeconfig",
		"--secure-port=0",
		"--leader-elect=false",
		"--kube-api-qps=1000",
		"--kube-api-burst=2000",
	}
	return map[part][]string{
		etcd: {
			"--data-dir=etcd", "--logger=zap", "--heartbeat-interval=10", "--election-timeout=100",
			"--experimental-watch-progress-notify-interval=1s",
			"--listen-client-urls=" + etcdURL, "--advertise-client-urls=" + etcdURL,
			"--listen-peer-urls=" + peerURL, "--initial-advertise-peer-urls=" + peerURL, "--initial-cluster=default=" + peerURL,
		},
		apiServer: {
			"--etcd-servers=" + etcdURL, "--secure-port=" + portOf(c.addresses.apiServer),
			"--bind-address=" + hostOf(c.addresses.apiServer), "--advertise-address=" + hostOf(c.addresses.apiServer),
			"--service-cluster-ip-range=" + serviceRange, "--endpoint-reconciler-type=none",
			"--tls-cert-file=server.crt", "--tls-private-key-file=server.key", "--client-ca-file=ca.crt",
			"--kubelet-client-certificate=admin.crt", "--kubelet-client-key=admin.key",
			"--kubelet-preferred-address-types=InternalIP",
			"--service-account-issuer=https://kubernetes.default.svc",
			"--service-account-key-file=tokens.key", "--service-account-signing-key-file=tokens.key",
			"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction", "--allow-privileged",
			// This etcd cannot report a watch's progress on request.
			"--feature-gates=WatchList=false,SizeBasedListCostEstimate=false",
		},
		controllerManager: append([]string{
			"--root-ca-file=ca.crt", "--service-account-private-key-file=tokens.key", "--flex-volume-plugin-dir=volume-plugins",
			"--feature-gates=WatchListClient=false",
			"--node-monitor-period=500ms", "--node-monitor-grace-period=" + c.options.NodeGrace.String(),
		}, controller...),
		scheduler: controller,
		kwok: {
			"--kubeconfig=parts.kubeconfig", "--config=stages.yaml", "--v=WARN",
			"--manage-nodes-with-label-selector=" + kwokLabel, fmt.Sprint("--node-lease-duration-seconds=", c.leaseSeconds()),
		},
	}[p]
}

// leaseSeconds makes a node, which renews after a quarter of it, report four times within its grace.
func (c *Cluster) leaseSeconds() int { return max(1, int(c.options.NodeGrace.Seconds())) }

func (c *Cluster) start(parts ...part) {
	c.t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	command := exec.Command
	if c.network != nil {
		command = c.network.command
	}
	for _, p := range parts {
		cmd := command(c.programs.path(string(p)), c.arguments(p)...)
		// Less garbage collection makes the parts start sooner.
		cmd.Dir, cmd.Env = c.dir, []string{"HOME=" + c.dir, "GOGC=200"}
		started, err := startProcess(cmd, filepath.Join(c.dir, string(p)+".log"))
		require.NoError(c.t, err)
		c.running[p] = started
	}
}

func (c *Cluster) kill(parts ...part) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range parts {
		if process, ok := c.running[p]; ok {
			process.kill()
			delete(c.running, p)
		}
	}
}

// crashed names a part that has ended by itself.
func (c *Cluster) crashed() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for p, process := range c.running {
		if process.hasEnded() {
			return fmt.Errorf("%s ended with %s", p, process.cmd.ProcessState)
		}
	}
	return nil
}

func (c *Cluster) startAPIServer() {
	c.t.Helper()
	c.start(apiServer)
	c.Await("the API server", func(ctx context.Context) error {
		return c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
	})
}

// startControllers returns once the controller manager has made what each pod needs.
func (c *Cluster) startControllers() {
	c.t.Helper()
	c.start(controllerManager, scheduler, kwok)
	c.Await("the default service account", func(ctx context.Context) error {
		_, err := c.Client.CoreV1().ServiceAccounts(corev1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

// RestartAPIServer kills the API server, and returns when a new one is ready at the same address.
//
// The cluster's own controllers restart with it. Left running, they would back off
// for so long that healthy nodes could pass for dead ones.
func (c *Cluster) RestartAPIServer() {
	c.t.Helper()
	c.kill(controllerManager, scheduler, kwok, apiServer)
	c.startAPIServer()
	// The new kwok would wait for the old one's leases to expire.
	require.NoError(c.t, c.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).
		DeleteCollection(c.ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	c.startControllers()
}
