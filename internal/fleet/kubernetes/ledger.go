package kubernetes

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/simmer-gitops/simmer/internal/format"
	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

const (
	ledgerVersion = 1
	ledgerKey     = "ledger.json"
)

// ledger is the one ConfigMap that all of an installation's slots are in, so
// that a compare-and-swap on it can keep two claims from passing each other.
type ledger struct {
	metav1.ObjectMeta `json:"-"`
	// unreadable is set for a ledger that must be left alone.
	unreadable error

	FormatVersion int    `json:"formatVersion"`
	Name          string `json:"name"`
	// Epoch counts the slots and losses ever entered. What was decided at one
	// epoch holds until the next, since all other changes only make room.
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
}

func drains(level disruption.Level) bool {
	return level == disruption.LevelDrain || level == disruption.LevelReboot || level == disruption.LevelReplace
}

// deletedNode is a Node that was deleted in the middle of a change, which may have been the cause, or after it failed one.
type deletedNode struct {
	Node   string               `json:"node"`
	Pool   string               `json:"pool"`
	Config nodeconfig.Reference `json:"config"`
	Retry  int                  `json:"retry,omitempty"`
}

func deletedNodeOf(nodeConfig *nodeconfig.NodeConfig) deletedNode {
	if failure := nodeConfig.Status.Failure; nodeConfig.Running() == nil {
		return deletedNode{nodeConfig.Name, nodeConfig.Spec.Pool, nodeconfig.Reference{ID: failure.Config, Ref: nodeconfig.Ref(failure.Revision)}, nodeConfig.Status.Requests.Retry}
	}
	assignment := nodeConfig.Spec.Assignment
	return deletedNode{nodeConfig.Name, nodeConfig.Spec.Pool, assignment.To, assignment.Requests.Retry}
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

// onlyInstallation returns the name of the installation in a namespace.
func (c clients) onlyInstallation(ctx context.Context, namespace string) (string, error) {
	list, err := c.core.CoreV1().ConfigMaps(namespace).List(ctx, metav1.ListOptions{LabelSelector: ownerLabel})
	if err != nil {
		return "", err
	}
	var names []string
	for i := range list.Items {
		l := readLedger(&list.Items[i])
		if l.unreadable != nil {
			return "", l.unreadable
		}
		names = append(names, l.Name)
	}
	switch {
	case len(names) == 1:
		return names[0], nil
	case len(names) == 0 || slices.Contains(names, "default"):
		return "default", nil
	}
	return "", fmt.Errorf("the namespace %s has the installations %s; pick one with --name", namespace, fleet.Enumerate(names))
}

func (o *Observer) ledger() *ledger { return orEmpty(o.cluster.ledgers.get(o.options.recordName())) }

// fetchLedger reads the ledger from the API server.
func (f *Fleet) fetchLedger(ctx context.Context) (*ledger, error) {
	l, err := fetch(&f.cluster.ledgers, f.options.recordName(), readLedger, func(name string) (*corev1.ConfigMap, error) {
		return f.core.CoreV1().ConfigMaps(f.options.Namespace).Get(ctx, name, metav1.GetOptions{})
	})
	if l = orEmpty(l); err == nil {
		err = l.unreadable
	}
	return l, err
}

// amend changes the ledger by compare-and-swap. edit gets a copy, and again a new one after a lost race.
func (f *Fleet) amend(ctx context.Context, edit func(*ledger) error) error {
	// Our own workers would only race each other.
	f.amending.Lock()
	defer f.amending.Unlock()
	current := f.ledger()
	for current.unreadable == nil {
		next := *current
		next.FormatVersion, next.Name = ledgerVersion, f.options.Name
		next.Slots, next.DeletedNodes = map[string]*slot{}, slices.Clone(current.DeletedNodes)
		maps.Copy(next.Slots, current.Slots)
		if err := edit(&next); err != nil {
			return err
		}
		err := f.storeLedger(ctx, &next)
		if deleted := apierrors.IsNotFound(err) && next.UID != ""; !deleted && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
			return err
		}
		if current, err = f.fetchLedger(ctx); err != nil {
			return err
		}
	}
	return current.unreadable
}

func (f *Fleet) storeLedger(ctx context.Context, l *ledger) error {
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	stored := &corev1.ConfigMap{ObjectMeta: l.ObjectMeta, Data: map[string]string{ledgerKey: string(data)}}
	stored.Name, stored.Labels = f.options.recordName(), f.options.labels()
	configMaps := f.core.CoreV1().ConfigMaps(f.options.Namespace)
	if l.UID == "" {
		stored, err = configMaps.Create(ctx, stored, metav1.CreateOptions{FieldManager: fieldManager})
	} else {
		stored, err = configMaps.Update(ctx, stored, metav1.UpdateOptions{FieldManager: fieldManager})
	}
	if err != nil {
		return err
	}
	f.cluster.ledgers.addFromResponse(readLedger(stored))
	return nil
}

// free leaves a later slot of the same node alone.
func (l *ledger) free(name string, held *slot) {
	if current := l.Slots[name]; current != nil && current.ID == held.ID {
		delete(l.Slots, name)
	}
}
