//go:build linux

package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/worker"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

var appConf = render.Key{Kind: render.KindFile, Name: "/etc/app.conf"}

func bundle(text string) *nodeconfig.Bundle {
	file := &render.File{Path: appConf.Name, Access: render.Access{Mode: new(0o644)}, Parts: []render.Part{{Data: []byte(text)}}}
	return nodeconfig.MasterKey("key").Bundle(render.NewConfig("test", []render.Entry{{Key: appConf, File: file}}))
}

// bench is one sandbox node, for which the test plays the controller.
type bench struct {
	t         *testing.T
	cluster   *kubebed.Cluster
	configs   *nodeconfig.Client
	name, dir string
	system    *system

	// writes counts the agent's status writes that succeeded.
	writes atomic.Int32
	// around, if set, stands between the agent and the API server.
	around atomic.Pointer[func(*http.Request, http.RoundTripper) (*http.Response, error)]
}

// system is a simulated one whose restarts can hang, and which counts the looks at it.
type system struct {
	machine.System
	hangs      atomic.Bool
	restarting atomic.Bool
	looks      atomic.Int32
}

func (s *system) Restart(ctx context.Context, unit string) error {
	s.restarting.Store(true)
	if s.hangs.Load() {
		<-ctx.Done()
		return ctx.Err()
	}
	return s.System.Restart(ctx, unit)
}

func (s *system) Privileged() bool {
	s.looks.Add(1)
	return s.System.Privileged()
}

func newBench(t *testing.T, cluster *kubebed.Cluster) *bench {
	t.Parallel()
	configs, err := nodeconfig.NewClient(cluster.Config)
	require.NoError(t, err)
	dir := t.TempDir()
	return &bench{t: t, cluster: cluster, configs: configs, name: strings.ToLower(rand.Text()), dir: dir, system: &system{System: machine.Simulated(dir)}}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

func (b *bench) intercept(around func(*http.Request, http.RoundTripper) (*http.Response, error)) {
	b.around.Store(&around)
}

func (b *bench) start() (a *Agent, stop func()) {
	config := rest.CopyConfig(b.cluster.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if around := b.around.Load(); around != nil {
				return (*around)(request, next)
			}
			response, err := next.RoundTrip(request)
			if err == nil && request.Method != http.MethodGet && response.StatusCode == http.StatusOK {
				b.writes.Add(1)
			}
			return response, err
		})
	})
	a, err := New(Options{
		Cluster: config, Sandbox: true, DriftInterval: 20 * time.Millisecond,
		Machine: b.machineOptions(), Lock: func() (io.Closer, error) { return worker.LockDir(b.dir) },
	})
	require.NoError(b.t, err)
	ctx, cancel := context.WithCancel(b.t.Context())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(b.t, a.Run(ctx)) })
	stop = func() { cancel(); running.Wait() }
	b.t.Cleanup(stop)
	return a, stop
}

func (b *bench) machineOptions() machine.Options {
	return machine.Options{Root: filepath.Join(b.dir, "root"), Node: b.name, System: b.system, Log: slog.New(slog.NewTextHandler(b.t.Output(), nil))}
}

// config returns a config that no other test has, and whose ConfigMap is there.
func (b *bench) config(text string) *nodeconfig.Bundle {
	config := bundle(b.name + text)
	b.publish(config)
	return config
}

func (b *bench) publish(config *nodeconfig.Bundle) {
	configMaps, err := config.ConfigMaps()
	require.NoError(b.t, err)
	for _, configMap := range configMaps {
		_, err := b.cluster.Client.CoreV1().ConfigMaps(nodeconfig.Namespace).Create(b.t.Context(), configMap, metav1.CreateOptions{})
		require.NoError(b.t, err)
	}
}

// grant seals a config's key to the node, whose own key it makes if the agent has yet to.
func (b *bench) grant(config *nodeconfig.Bundle) nodeconfig.Grant {
	keyring, err := openKeyring(b.machineOptions().Root, b.name)
	require.NoError(b.t, err)
	grant, err := config.Grant(keyring.key.Public())
	require.NoError(b.t, err)
	return grant
}

func (b *bench) create(target *nodeconfig.Bundle) {
	_, err := b.configs.Create(b.t.Context(), &nodeconfig.NodeConfig{
		ObjectMeta: metav1.ObjectMeta{Name: b.name},
		Spec:       nodeconfig.Spec{Owner: "test/test", NodeUID: "uid", Pool: "test", Target: target.Reference(), Grant: b.grant(target)},
	}, metav1.CreateOptions{})
	require.NoError(b.t, err)
}

func (b *bench) edit(change func(*nodeconfig.Spec)) {
	assert.NoError(b.t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		object, err := b.configs.Get(b.t.Context(), b.name, metav1.GetOptions{})
		if err == nil {
			change(&object.Spec)
			_, err = b.configs.Update(b.t.Context(), object, metav1.UpdateOptions{})
		}
		return err
	}))
}

// offer assigns a change with one restart. from is nil for a first-seen node.
func (b *bench) offer(from, to *nodeconfig.Bundle) {
	assignment := &nodeconfig.Assignment{ID: rand.Text(), Since: time.Now().UTC(), To: to.Reference(), Assignment: node.Assignment{
		Plan: "plan", Write: []render.Key{appConf}, Actions: []disruption.Action{{Type: disruption.Restart, Unit: "app.service"}},
	}}
	if from != nil {
		assignment.From = string(from.Ref())
	}
	b.edit(func(spec *nodeconfig.Spec) {
		spec.Target, spec.Grant, spec.Assignment = assignment.To, b.grant(to), assignment
	})
}

func (b *bench) eventually(what string, done func() bool) {
	b.t.Helper()
	require.Eventually(b.t, done, 2*time.Minute, 10*time.Millisecond, what)
}

// await returns the NodeConfig once the agent has answered it in a way that is done.
func (b *bench) await(what string, done func(*nodeconfig.NodeConfig) bool) (object *nodeconfig.NodeConfig) {
	b.t.Helper()
	require.EventuallyWithT(b.t, func(t *assert.CollectT) {
		var err error
		object, err = b.configs.Get(b.t.Context(), b.name, metav1.GetOptions{})
		require.NoError(t, err)
		assert.True(t, object.Answered() && done(object), "%+v", object.Status)
	}, 2*time.Minute, 10*time.Millisecond, what)
	return object
}

func (b *bench) awaitEnd() *nodeconfig.NodeConfig {
	b.t.Helper()
	return b.await("the end of the assignment", func(n *nodeconfig.NodeConfig) bool { return n.Ended() != nil })
}

// onConfig starts an agent, and brings its node to a first config.
func (b *bench) onConfig() (config *nodeconfig.Bundle, stop func()) {
	config = b.config("old")
	b.create(config)
	_, stop = b.start()
	b.offer(nil, config)
	require.True(b.t, b.awaitEnd().Succeeded())
	return config, stop
}

func (b *bench) read(name string) string {
	data, err := os.ReadFile(filepath.Join(b.dir, name))
	if !errors.Is(err, os.ErrNotExist) {
		assert.NoError(b.t, err)
	}
	return string(data)
}

func (b *bench) setting() string { return strings.TrimPrefix(b.read("root"+appConf.Name), b.name) }

func (b *bench) restarts() int { return strings.Count(b.read("actions.log"), "Restart") }
