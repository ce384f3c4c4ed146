package kubernetes

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// ledgerStore makes every write to the ledger.
type ledgerStore struct {
	client  corev1client.ConfigMapInterface
	options Options
	cache   *clusterCache
	// updating keeps our own workers from racing each other.
	updating sync.Mutex
}

// fetch reads the ledger from the API server. It returns an empty one if there is none.
func (s *ledgerStore) fetch(ctx context.Context) (*ledger, error) {
	l, err := fetch(&s.cache.ledgers, s.options.recordName(), readLedger, func(name string) (*corev1.ConfigMap, error) {
		return s.client.Get(ctx, name, metav1.GetOptions{})
	})
	l = orEmpty(l)
	if err != nil {
		return l, err
	}
	return l, l.unreadable
}

// update changes the ledger by compare-and-swap. edit gets a copy, and again a new one after a lost race.
func (s *ledgerStore) update(ctx context.Context, edit func(*ledger) error) error {
	s.updating.Lock()
	defer s.updating.Unlock()
	current := s.cache.ledger()
	for current.unreadable == nil {
		next := s.editableCopy(current)
		if err := edit(next); err != nil {
			return err
		}
		err := s.write(ctx, next)
		deleted := apierrors.IsNotFound(err) && next.UID != ""
		lostRace := deleted || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
		if !lostRace {
			return err
		}
		current, err = s.fetch(ctx)
		if err != nil {
			return err
		}
	}
	return current.unreadable
}

func (s *ledgerStore) editableCopy(current *ledger) *ledger {
	next := *current
	next.FormatVersion = ledgerVersion
	next.Name = s.options.Name
	next.DeletedNodes = slices.Clone(current.DeletedNodes)
	next.Slots = map[string]*slot{}
	maps.Copy(next.Slots, current.Slots)
	return &next
}

func (s *ledgerStore) write(ctx context.Context, l *ledger) error {
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	stored := &corev1.ConfigMap{ObjectMeta: l.ObjectMeta, Data: map[string]string{ledgerKey: string(data)}}
	stored.Name = s.options.recordName()
	stored.Labels = s.options.labels()
	if l.UID == "" {
		stored, err = s.client.Create(ctx, stored, metav1.CreateOptions{FieldManager: fieldManager})
	} else {
		stored, err = s.client.Update(ctx, stored, metav1.UpdateOptions{FieldManager: fieldManager})
	}
	if err != nil {
		return err
	}
	s.cache.ledgers.addFromResponse(readLedger(stored))
	return nil
}

// confirmSlot returns fleet.ErrStale if the API server no longer shows the slot that a node was observed with.
// The cached ledger can be behind the cached NodeConfig.
func (s *ledgerStore) confirmSlot(ctx context.Context, observed nodeState) error {
	if observed.slot == nil {
		return nil
	}
	l, err := s.fetch(ctx)
	if err != nil {
		return err
	}
	if !l.has(observed.node.Name, observed.slot) {
		return fleet.ErrStale
	}
	return nil
}

// takeSlot enters a slot. It returns fleet.ErrStale if the ledger has gained anything since it was
// observed, other than the slots that the caller has taken since.
func (s *ledgerStore) takeSlot(ctx context.Context, observed *ledger, takenSince int64, name string, taken slot) error {
	return s.update(ctx, func(l *ledger) error {
		recreated := observed.UID != "" && l.UID != observed.UID
		if recreated || l.Epoch != observed.Epoch+takenSince {
			return fleet.ErrStale
		}
		taken.Since = time.Now().UTC().Truncate(time.Second)
		l.Slots[name] = &taken
		l.Epoch++
		return nil
	})
}

// markLent returns fleet.ErrStale if the node no longer has that slot.
func (s *ledgerStore) markLent(ctx context.Context, name string, held *slot) error {
	return s.update(ctx, func(l *ledger) error {
		if !l.has(name, held) {
			return fleet.ErrStale
		}
		lent := *l.Slots[name]
		lent.Lent = true
		l.Slots[name] = &lent
		return nil
	})
}
