//go:build linux

package agent

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/worker"
	"github.com/simmer-gitops/simmer/test/testbed/kubebed"
)

var errNetwork = errors.New("the network is down")

func TestAgent(t *testing.T) {
	cluster := kubebed.Start(t, kubebed.Options{CRDs: []string{"../../../deploy/crd.yaml"}})
	cluster.MustKubectl("create", "namespace", nodeconfig.Namespace)
	for name, test := range map[string]func(*testing.T, *bench){
		"writes little, and nothing when idle": writesLittle,
		"finds drift":                          findsDrift,
		"waits for a lost ConfigMap":           waitsForLostConfigMap,
		"asks again if its key is lost":        asksAgainWithANewKey,
		"needs no copy of the config it is on": needsNoOldConfigMap,
		"writes nothing on a mismatch":         writesNothingOnMismatch,
		"leaves an offer that was taken back":  leavesWithdrawnOffer,
		"starts once if the answer is lost":    survivesLostAnswer,
		"resumes with no API server":           resumesWithoutAPIServer,
		"waits for the lock":                   waitsForLock,
		"says that its state is damaged":       reportsDamagedState,
	} {
		t.Run(name, func(t *testing.T) { test(t, newBench(t, cluster)) })
	}
}

func (b *bench) idle() {
	looks := b.system.looks.Load()
	b.eventually("some looks for drift", func() bool { return b.system.looks.Load() > looks+20 })
}

func writesLittle(t *testing.T, b *bench) {
	old, stop := b.onConfig()
	b.idle()
	b.writes.Store(0)
	b.offer(old, b.config("new"))
	require.True(t, b.awaitEnd().Succeeded())
	b.idle()
	assert.Equal(t, "new", b.setting())
	// One to accept and one to end. Under load a step can last long enough to be shown.
	assert.LessOrEqual(t, b.writes.Swap(0), int32(4))

	b.idle()
	stop()
	b.start()
	b.idle()
	assert.Zero(t, b.writes.Load())
	assert.Equal(t, 2, b.restarts(), "an assignment is carried out once")
}

func findsDrift(t *testing.T, b *bench) {
	b.onConfig()
	require.NoError(t, os.Remove(filepath.Join(b.dir, "root", appConf.Name)))
	// A look in the very moment of the removal finds a file that it cannot read.
	object := b.await("drift", func(n *nodeconfig.NodeConfig) bool {
		return len(n.Status.Differences) > 0 && n.Status.Differences[0].Missing
	})
	assert.Equal(t, []nodeconfig.Difference{{Key: appConf, Missing: true, What: "missing"}}, object.Status.Differences)
}

func waitsForLostConfigMap(t *testing.T, b *bench) {
	old, _ := b.onConfig()
	next := bundle(b.name + "new")
	b.offer(old, next)
	object := b.await("a complaint", func(n *nodeconfig.NodeConfig) bool { return n.Status.Unready != "" })
	assert.Contains(t, object.Status.Unready, "not found")
	assert.NotNil(t, object.Offered())
	b.publish(next)
	assert.True(t, b.awaitEnd().Succeeded())
}

func asksAgainWithANewKey(t *testing.T, b *bench) {
	old, stop := b.onConfig()
	stop()
	require.NoError(t, os.Remove(filepath.Join(b.dir, "root", KeyringFile)))
	agent, _ := b.start()
	object := b.await("a new key", func(n *nodeconfig.NodeConfig) bool { return n.Status.PublicKey != n.Spec.Grant.For })
	assert.Equal(t, nodeconfig.ErrNoGrant.Error(), object.Status.Unready)
	assert.Equal(t, old.Reference(), *object.Status.Current)
	b.eventually("readiness, which must not depend on the controller", agent.Ready)

	b.offer(old, b.config("new"))
	assert.True(t, b.awaitEnd().Succeeded())
}

func needsNoOldConfigMap(t *testing.T, b *bench) {
	old, stop := b.onConfig()
	stop()
	require.NoError(t, b.cluster.Client.CoreV1().ConfigMaps(nodeconfig.Namespace).Delete(t.Context(), old.Ref().ObjectName(), metav1.DeleteOptions{}))
	b.start()
	b.offer(old, b.config("new"))
	assert.True(t, b.awaitEnd().Succeeded())
}

func writesNothingOnMismatch(t *testing.T, b *bench) {
	old, _ := b.onConfig()
	b.offer(bundle("another"), b.config("new"))
	object := b.awaitEnd()
	assert.Equal(t, old.Ref(), object.Status.Current.Ref)
	assert.Nil(t, object.Status.Failure)
	assert.Equal(t, "old", b.setting())
}

func leavesWithdrawnOffer(t *testing.T, b *bench) {
	old, stop := b.onConfig()
	stop()
	b.offer(old, b.config("new"))
	b.intercept(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		if request.Method == http.MethodPut {
			b.edit(func(spec *nodeconfig.Spec) { spec.Assignment = nil })
		}
		return next.RoundTrip(request)
	})
	b.start()
	b.await("an answer", func(n *nodeconfig.NodeConfig) bool { return n.Spec.Assignment == nil })
	b.idle()
	assert.Equal(t, "old", b.setting())
}

func survivesLostAnswer(t *testing.T, b *bench) {
	old, stop := b.onConfig()
	stop()
	b.offer(old, b.config("new"))
	var lost atomic.Bool
	b.intercept(func(request *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if err == nil && request.Method == http.MethodPut && !lost.Swap(true) {
			return nil, errors.Join(errNetwork, response.Body.Close())
		}
		return response, err
	})
	b.start()
	assert.True(t, b.awaitEnd().Succeeded())
	assert.Equal(t, 2, b.restarts())
}

func resumesWithoutAPIServer(t *testing.T, b *bench) {
	old, stop := b.onConfig()
	b.system.restarting.Store(false)
	b.system.hangs.Store(true)
	next := b.config("new")
	b.offer(old, next)
	b.eventually("the restart", b.system.restarting.Load)
	b.await("a step that lasts", func(n *nodeconfig.NodeConfig) bool { return n.Status.Work != nil })
	stop()

	b.system.hangs.Store(false)
	b.intercept(func(*http.Request, http.RoundTripper) (*http.Response, error) { return nil, errNetwork })
	agent, _ := b.start()
	b.eventually("the end of the change", func() bool {
		report, err := machine.New(b.machineOptions()).Report(t.Context(), nil)
		return err == nil && report.Work == nil && report.Current.ID == next.Config.ID
	})
	assert.False(t, agent.Ready())

	b.around.Store(nil)
	assert.True(t, b.awaitEnd().Succeeded())
	b.eventually("readiness", agent.Ready)
}

func waitsForLock(t *testing.T, b *bench) {
	lock, err := worker.LockDir(b.dir)
	require.NoError(t, err)
	config := b.config("new")
	b.create(config)
	b.offer(nil, config)
	agent, _ := b.start()
	object := b.await("a complaint", func(n *nodeconfig.NodeConfig) bool { return n.Status.Unready != "" })
	assert.Contains(t, object.Status.Unready, "locked by another simmer process")
	assert.Empty(t, b.setting())
	assert.False(t, agent.Ready())

	require.NoError(t, lock.Close())
	assert.True(t, b.awaitEnd().Succeeded())
}

func reportsDamagedState(t *testing.T, b *bench) {
	old, _ := b.onConfig()
	require.NoError(t, os.WriteFile(filepath.Join(b.dir, "root", machine.StateDir, "state.json"), []byte("{"), 0o600))
	b.offer(old, b.config("new"))
	object := b.await("a complaint", func(n *nodeconfig.NodeConfig) bool { return n.Status.Stuck != "" })
	assert.Contains(t, object.Status.Stuck, "is damaged")
	assert.NotNil(t, object.Offered())
	assert.Equal(t, old.Ref(), object.Status.Current.Ref, "the node must not pass for a first-seen one")
}
