package kubernetes

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

func TestFrozenLedger(t *testing.T) {
	read := func(text string) *ledger {
		return readLedger(&corev1.ConfigMap{Data: map[string]string{"ledger.json": text}})
	}
	l := read(`{"formatVersion": 1, "name": "default", "epoch": 7, "goals": {"worker": "rendered-worker-1"},
		"slots": {"w1": {"id": "i", "uid": "u", "pool": "worker", "group": "g", "level": "Reboot", "since": "2026-01-02T03:04:05Z", "bootID": "b"}},
		"losses": [{"node": "w2", "pool": "worker", "config": {"id": "rendered-worker-1", "ref": "r"}, "retry": 2}]}`)
	assert.Equal(t, &ledger{
		FormatVersion: 1, Name: "default", Epoch: 7, Goals: map[string]string{"worker": "rendered-worker-1"},
		Slots: map[string]*slot{"w1": {
			ID: "i", UID: "u", Pool: "worker", Group: "g", Level: disruption.LevelReboot, Since: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), BootID: "b",
		}},
		DeletedNodes: []deletedNode{{"w2", "worker", nodeconfig.Reference{ID: "rendered-worker-1", Ref: "r"}, 2}},
	}, l)
	l = read(`{"formatVersion": 1, "slots": {"w1": {"id": "i", "budget": {"name": "rack", "pools": ["infra", "worker"]}}}}`)
	assert.Equal(t, &policy.Budget{Name: "rack", Pools: []string{"infra", "worker"}}, l.Slots["w1"].Budget)
	assert.ErrorContains(t, read(`{"formatVersion": 2, "slots": []}`).unreadable, "newer Simmer")
	assert.ErrorContains(t, read(`{"formatVersion": 1, "slots": {"w1": null}}`).unreadable, "damaged")
	assert.Equal(t, "simmer-aabb24ca45", Options{Namespace: DefaultNamespace, Name: "default"}.recordName(), "an upgrade must find the ledger")
}

func TestACacheNeverGoesBack(t *testing.T) {
	version := func(uid types.UID, version string) *clusterNode {
		return &clusterNode{ObjectMeta: metav1.ObjectMeta{Name: "n", UID: uid, ResourceVersion: version}}
	}
	m := &newClusterCache(Options{}).nodes
	m.addFromResponse(version("a", "10"))
	m.addFromWatch(version("a", "9"))
	require.Equal(t, "10", m.get("n").ResourceVersion, "the watch is behind our write")

	m.addFromWatch(version("a", "12"))
	m.remove(version("a", "13"))
	m.addFromResponse(version("a", "11"))
	require.Nil(t, m.get("n"), "an answer that arrives after the deletion")

	m.addFromResponse(version("b", "20"))
	m.remove(version("a", "13"))
	assert.NotNil(t, m.get("n"), "a deletion that arrives after the successor")
}
