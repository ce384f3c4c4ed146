//go:build linux

package kubebed

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/simmer-gitops/simmer/test/testbed"
)

const (
	// waitTimeout bounds every wait and command, so that a hang fails its own test.
	waitTimeout  = 3 * time.Minute
	pollInterval = 50 * time.Millisecond
)

// Options describe a cluster.
type Options struct {
	// NodeGrace is how long a node may be silent before it counts as not ready; 20s if zero.
	// Each node reports four times as often, so hundreds of nodes want a longer one.
	NodeGrace time.Duration
	// CRDs are files or directories to give to InstallCRDs.
	CRDs []string
	// Machines allows AddMachine, and needs root. The control plane then runs in a
	// network of its own, from which no route leads out.
	Machines bool
	// Bare leaves out all but etcd and the API server, so that objects stay as they are written.
	Bare bool
}

// Cluster is a running control plane. Its fields act as the cluster's admin.
type Cluster struct {
	Config  *rest.Config
	Client  kubernetes.Interface
	Dynamic dynamic.Interface
	// Kubeconfig is the path of a kubeconfig.
	Kubeconfig string

	t testing.TB
	// ctx outlasts t.Context, so that the test's own cleanups can use the cluster.
	ctx       context.Context
	options   Options
	programs  programs
	dir       string
	authority identity
	addresses addresses
	// network is nil without Options.Machines.
	network       *network
	machinesAdded atomic.Int32

	mu       sync.Mutex
	running  map[part]*process
	machines []*Machine
	images   []string
}

// Start starts a control plane with no nodes, and removes it when the test ends.
// If the test has failed, it logs the last lines of each part.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	testbed.SkipInShort(t, "a Kubernetes control plane")
	options.NodeGrace = cmp.Or(options.NodeGrace, 20*time.Second)
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	c := &Cluster{
		t:         t,
		ctx:       ctx,
		options:   options,
		dir:       scratchDir(t),
		authority: newAuthority(t),
		running:   map[part]*process{},
	}
	if options.Machines {
		c.network = newNetwork(t)
		c.addresses = c.network.addresses()
		c.loadImage(buildImage(t, idlePackage, sandboxImage, WorkloadImage))
	} else {
		c.addresses = loopbackAddresses(t)
	}
	c.programs = installPrograms(t)
	t.Cleanup(c.stop)

	c.writeControlPlaneFiles()
	c.Config = c.ConfigFrom(c.Kubeconfig)
	c.Client = kubernetes.NewForConfigOrDie(c.Config)
	c.Dynamic = dynamic.NewForConfigOrDie(c.Config)
	c.start(etcd)
	c.startAPIServer()
	c.InstallCRDs(options.CRDs...)
	if !options.Bare {
		c.startControllers()
	}
	return c
}

func (c *Cluster) stop() {
	c.t.Helper()
	assert.NoError(c.t, c.crashed())
	if c.t.Failed() {
		logEnds(c.t, c.dir)
	}
	c.kill(kwok, scheduler, controllerManager, apiServer, etcd)
}

// Await calls check until it returns nil. It fails the test with the last error
// after three minutes, or as soon as a part of the control plane crashes.
func (c *Cluster) Await(what string, check func(context.Context) error) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.ctx, waitTimeout)
	defer cancel()
	var last error
	for {
		err := check(ctx)
		if err == nil {
			return
		}
		if ctx.Err() != nil {
			require.NoError(c.t, cmp.Or(last, err), "waited %s for %s", waitTimeout, what)
		}
		require.NoError(c.t, c.crashed(), "while waiting for %s", what)
		last = err
		select {
		case <-ctx.Done():
		case <-time.After(pollInterval):
		}
	}
}

func (c *Cluster) writeFile(name string, content []byte) string {
	c.t.Helper()
	path := filepath.Join(c.dir, name)
	require.NoError(c.t, os.WriteFile(path, content, 0o600))
	return path
}
