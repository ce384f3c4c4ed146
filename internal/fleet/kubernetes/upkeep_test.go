package kubernetes

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// writeLog lists the writes that its clients are asked for, which all succeed.
type writeLog struct {
	writes []string
}

type loggedConfigMaps struct {
	corev1client.ConfigMapInterface
	*writeLog
}

func (c loggedConfigMaps) Create(_ context.Context, m *corev1.ConfigMap, _ metav1.CreateOptions) (*corev1.ConfigMap, error) {
	m.UID = "ledger"
	return c.store(m), nil
}

func (c loggedConfigMaps) Update(_ context.Context, m *corev1.ConfigMap, _ metav1.UpdateOptions) (*corev1.ConfigMap, error) {
	return c.store(m), nil
}

func (c loggedConfigMaps) store(m *corev1.ConfigMap) *corev1.ConfigMap {
	c.writes = append(c.writes, m.Data[ledgerKey])
	m.ResourceVersion = strconv.Itoa(len(c.writes))
	return m
}

type loggedNodeConfigs struct {
	nodeConfigClient
	*writeLog
}

func (c loggedNodeConfigs) Delete(_ context.Context, name string, _ metav1.DeleteOptions) error {
	c.writes = append(c.writes, "delete the NodeConfig "+name)
	return nil
}

// newOfflineFleet returns a Fleet with no informers and no workers. The test fills its cache.
func newOfflineFleet(t *testing.T) (*Fleet, *writeLog) {
	t.Helper()
	c, err := newClients(&rest.Config{Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("this test has no API server")
	}})
	require.NoError(t, err)
	f := newFleet(t.Context(), c, Options{Namespace: DefaultNamespace, Name: "default", Log: slog.New(slog.DiscardHandler)})
	t.Cleanup(f.Close)
	log := &writeLog{}
	f.stores.ledger.client = loggedConfigMaps{writeLog: log}
	f.stores.nodeConfigs.client = loggedNodeConfigs{writeLog: log}
	return f, log
}

func TestTheLedgerKeepsTheConfigOfANodeThatHasLeftAllPools(t *testing.T) {
	f, log := newOfflineFleet(t)
	idle := after()
	idle.nodeConfig.Status.Current = &nodeconfig.Reference{ID: "rendered-worker-1"}
	f.cache.nodes.addFromWatch(idle.node)
	f.cache.nodeConfigs.addFromWatch(idle.nodeConfig)
	step := func() (targets []fleet.Target, changed bool) {
		observation, err := f.Observe(t.Context(), fleet.Goal{Repository: &policy.Repository{}})
		require.NoError(t, err)
		changed, err = f.Upkeep(t.Context())
		require.NoError(t, err)
		return observation.Targets, changed
	}

	_, changed := step()
	assert.True(t, changed)
	require.Equal(t, []string{
		`{"formatVersion":1,"name":"default","epoch":0,"dropped":{"n":"rendered-worker-1"}}`,
		"delete the NodeConfig n",
	}, log.writes, "the ledger has the config before the NodeConfig goes")

	targets, changed := step()
	require.Len(t, targets, 1)
	assert.Nil(t, targets[0].Pool)
	assert.Equal(t, "rendered-worker-1", targets[0].Config)
	assert.False(t, changed)
	assert.Len(t, log.writes, 2)

	f.cache.nodes.remove(idle.node)
	step()
	assert.Equal(t, []string{`{"formatVersion":1,"name":"default","epoch":0}`}, log.writes[2:], "a deleted Node is forgotten")
}
