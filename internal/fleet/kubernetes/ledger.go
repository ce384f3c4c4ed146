package kubernetes

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/simmer-gitops/simmer/internal/format"
	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

const (
	ledgerVersion = 1
	ledgerKey     = "ledger.json"
)

// ledger is the one ConfigMap that all of an installation's slots are in, so that a
// compare-and-swap on it keeps two controllers from together exceeding maxUnavailable.
type ledger struct {
	metav1.ObjectMeta `json:"-"`
	// unreadable is set for a ledger that must be left alone.
	unreadable error

	FormatVersion int    `json:"formatVersion"`
	Name          string `json:"name"`
	// Epoch counts the slots and deleted Nodes ever entered. A decision made at one epoch holds
	// until the next, since every other change to the ledger only frees some of maxUnavailable.
	Epoch int64 `json:"epoch"`
	// Slots are by the name of the node.
	Slots        map[string]*slot `json:"slots,omitempty"`
	DeletedNodes []deletedNode    `json:"losses,omitempty"`
	// Goals are the config IDs by pool, for those who look at the cluster without the repository.
	Goals map[string]string `json:"goals,omitempty"`
	// Dropped are the config IDs of the nodes that have left all pools, by name. They have no NodeConfig to say so.
	Dropped map[string]string `json:"dropped,omitempty"`
	// Replacements is the journal of whatever replaces nodes.
	Replacements json.RawMessage `json:"replacements,omitempty"`
}

// slot is one Node's share of maxUnavailable.
type slot struct {
	ID     string           `json:"id"`
	UID    types.UID        `json:"uid"`
	Pool   string           `json:"pool"`
	Group  string           `json:"group"`
	Level  disruption.Level `json:"level"`
	Since  time.Time        `json:"since"`
	BootID string           `json:"bootID,omitempty"`
	// Lent is set once a FleetLock client has been told that it may reboot the drained node.
	Lent bool `json:"lent,omitempty"`
	// Budget is the one that the pool had when the slot was taken.
	Budget *policy.Budget `json:"budget,omitempty"`
}

func drains(level disruption.Level) bool {
	return level == disruption.LevelDrain || level == disruption.LevelReboot || level == disruption.LevelReplace
}

// deletedNode is a Node that was deleted in the middle of a change, or after it had failed one.
// The config may have been the cause, so it halts the pool until a new config or a retry.
type deletedNode struct {
	Node   string               `json:"node"`
	Pool   string               `json:"pool"`
	Config nodeconfig.Reference `json:"config"`
	Retry  int                  `json:"retry,omitempty"`
}

func deletedNodeOf(nodeConfig *nodeconfig.NodeConfig) deletedNode {
	deleted := deletedNode{Node: nodeConfig.Name, Pool: nodeConfig.Spec.Pool}
	if running := nodeConfig.Running(); running != nil {
		deleted.Config = running.To
		deleted.Retry = running.Requests.Retry
		return deleted
	}
	failure := nodeConfig.Status.Failure
	deleted.Config = nodeconfig.Reference{ID: failure.Config, Ref: nodeconfig.Ref(failure.Revision)}
	deleted.Retry = nodeConfig.Status.Requests.Retry
	return deleted
}

func orEmpty(l *ledger) *ledger {
	if l == nil {
		return &ledger{}
	}
	return l
}

func readLedger(from *corev1.ConfigMap) *ledger {
	what := "the ConfigMap " + from.Namespace + "/" + from.Name
	l, err := format.DecodeJSON[ledger](what, []byte(from.Data[ledgerKey]), ledgerVersion)
	switch {
	case format.IsNewer(err):
		l = ledger{unreadable: err}
	case err != nil || slices.Contains(slices.Collect(maps.Values(l.Slots)), nil):
		l = ledger{unreadable: fmt.Errorf("%s is damaged; delete it once no node is changing", what)}
	}
	l.ObjectMeta = metav1.ObjectMeta{Name: from.Name, UID: from.UID, ResourceVersion: from.ResourceVersion}
	return &l
}

// has reports whether a node still has that very slot, and not a later one.
func (l *ledger) has(name string, held *slot) bool {
	current := l.Slots[name]
	return current != nil && current.ID == held.ID
}

// free leaves a later slot of the same node alone.
func (l *ledger) free(name string, held *slot) {
	if l.has(name, held) {
		delete(l.Slots, name)
	}
}

func (l *ledger) addDeletedNode(deleted deletedNode) {
	if !slices.Contains(l.DeletedNodes, deleted) {
		l.DeletedNodes = append(l.DeletedNodes, deleted)
		l.Epoch++
	}
}
