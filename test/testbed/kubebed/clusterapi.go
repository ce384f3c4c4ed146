//go:build linux

package kubebed

import (
	"context"
	_ "embed"
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed"
)

const clusterAPIVersion = "v1.14.2"

// clusterAPIBuild leaves the two managers in a directory, with their manifests. Their module
// points to its api module by a path, which `go install` refuses; so another module requires both.
const clusterAPIBuild = `set -eu
mkdir "$1" && cd "$1"
go mod init managers
go mod edit -require "sigs.k8s.io/cluster-api@$2" -replace "sigs.k8s.io/cluster-api/api=sigs.k8s.io/cluster-api/api@$2"
go build -mod=mod -o . sigs.k8s.io/cluster-api/core sigs.k8s.io/cluster-api/bootstrap/kubeadm
source=$(go list -mod=mod -m -f '{{.Dir}}' sigs.k8s.io/cluster-api)
cp -r --no-preserve=mode "$source/core/config" core-config
cp -r --no-preserve=mode "$source/bootstrap/kubeadm/config" kubeadm-config
`

//go:embed standins.yaml
var standInCRDs []byte

var webhookService = regexp.MustCompile(`service:\s+name: \S+\s+namespace: \S+\s+path: (\S+)`)

// StartClusterAPI runs Cluster API's own core and kubeadm bootstrap controllers, with their CRDs
// and webhooks. It also installs the kinds in standins.yaml, whose controller is the test.
func (c *Cluster) StartClusterAPI() {
	c.t.Helper()
	dir := c.installClusterAPI()
	c.InstallCRDs(
		filepath.Join(dir, "core-config/crd/bases"),
		filepath.Join(dir, "kubeadm-config/crd/bases"),
		c.writeFile("standins.yaml", standInCRDs),
	)
	const group = ".bootstrap.cluster.x-k8s.io"
	c.MustKubectl("label", "crd", "kubeadmconfigs"+group, "kubeadmconfigtemplates"+group,
		"cluster.x-k8s.io/v1beta2=v1beta2")
	var addresses []string
	for _, manager := range []string{"core", "kubeadm"} {
		addresses = append(addresses, c.startManager(dir, manager))
	}
	for _, address := range addresses {
		c.Await("Cluster API's webhooks", func(ctx context.Context) error {
			connection, err := (&net.Dialer{}).DialContext(ctx, "tcp", address)
			if err != nil {
				return err
			}
			return connection.Close()
		})
	}
}

func (c *Cluster) installClusterAPI() string {
	c.t.Helper()
	dir, err := testbed.Cached("clusterapi", clusterAPIVersion, func(dir string) error {
		build := exec.Command("sh", "-c", clusterAPIBuild, "sh", dir, clusterAPIVersion)
		build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=", "GOWORK=off")
		_, err := output(build)
		return err
	})
	if err != nil {
		c.t.Log(err)
		testbed.Unavailable(c.t, "the test needs sigs.k8s.io/cluster-api@"+clusterAPIVersion+", and go could not build it")
	}
	return dir
}

// startManager returns where its webhooks will listen.
func (c *Cluster) startManager(dir, name string) string {
	c.t.Helper()
	listener, err := net.Listen("tcp", hostOf(c.addresses.apiServer)+":0")
	require.NoError(c.t, err)
	address := listener.Addr().String()
	require.NoError(c.t, listener.Close())

	webhooks, err := os.ReadFile(filepath.Join(dir, name+"-config/webhook/manifests.yaml"))
	require.NoError(c.t, err)
	bundle := base64.StdEncoding.EncodeToString(c.authority.certPEM)
	config := fmt.Sprintf("url: https://%s$1\n    caBundle: %s", address, bundle)
	onLoopback := webhookService.ReplaceAllString(string(webhooks), config)
	c.Apply(strings.ReplaceAll(onLoopback, "-webhook-configuration", "-"+name))

	cmd := exec.Command(filepath.Join(dir, name),
		"--kubeconfig=parts.kubeconfig", "--diagnostics-address=0", "--health-addr=0",
		"--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields",
		"--webhook-port="+portOf(address), "--webhook-cert-dir=.",
		"--webhook-cert-name=server.crt", "--webhook-key-name=server.key",
		// The preflight checks ask about a control plane's version, and the stand-in has none.
		"--feature-gates=KubeadmBootstrapFormatIgnition=true,MachinePool=false,"+
			"MachineSetPreflightChecks=false,ReconcilerRateLimiting=false")
	cmd.Dir, cmd.Env = c.dir, []string{"HOME=" + c.dir, "GOGC=200", "KUBE_FEATURE_WatchListClient=false"}
	started, err := startProcess(cmd, filepath.Join(c.dir, "clusterapi-"+name+".log"))
	require.NoError(c.t, err)
	manager := part("clusterapi-" + name)
	c.t.Cleanup(func() { c.kill(manager) })
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running[manager] = started
	return address
}

// AddWorkloadCluster makes a Cluster whose Nodes are this cluster's own, and whose control plane counts as up.
func (c *Cluster) AddWorkloadCluster(namespace, name string) {
	c.t.Helper()
	kubeconfig, err := os.ReadFile(c.Kubeconfig)
	require.NoError(c.t, err)
	encode := base64.StdEncoding.EncodeToString
	c.Apply(fmt.Sprintf(`apiVersion: v1
kind: Secret
metadata: {namespace: %[1]s, name: %[2]s-kubeconfig, labels: {cluster.x-k8s.io/cluster-name: %[2]s}}
data: {value: %[3]s}
---
apiVersion: v1
kind: Secret
metadata: {namespace: %[1]s, name: %[2]s-ca, labels: {cluster.x-k8s.io/cluster-name: %[2]s}}
data: {tls.crt: %[4]s, tls.key: %[5]s}
---
apiVersion: testbed.simmer.dev/v1
kind: StandInControlPlane
metadata: {namespace: %[1]s, name: %[2]s}
status: {initialization: {controlPlaneInitialized: true}, externalManagedControlPlane: true}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {namespace: %[1]s, name: %[2]s}
spec:
  controlPlaneRef: {apiGroup: testbed.simmer.dev, kind: StandInControlPlane, name: %[2]s}
  controlPlaneEndpoint: {host: %[6]s, port: %[7]s}
`, namespace, name, encode(kubeconfig), encode(c.authority.certPEM), encode(c.authority.keyPEM),
		hostOf(c.addresses.apiServer), portOf(c.addresses.apiServer)))
}
