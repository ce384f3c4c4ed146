package kubernetes

import (
	"bytes"
	"context"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// Vacate claims a node for its change, or else reports whether the API server shows it cordoned and drained.
func (f *Fleet) Vacate(ctx context.Context, assignment fleet.Assignment) (empty bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	switch s := f.last.stateOf(assignment.Target.Name); {
	case s.node == nil || s.nodeConfig == nil:
		return false, fleet.ErrStale
	case s.claim() == nil:
		return false, f.Start(ctx, assignment)
	default:
		err := f.confirmDrained(ctx, s, assignment.Target)
		return err == nil, err
	}
}

// Forget deletes the Node of a machine that is gone.
func (f *Fleet) Forget(ctx context.Context, target fleet.Target) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	s := f.last.stateOf(target.Name)
	if s.node == nil {
		return nil
	}
	// A NodeConfig that outlives its Node could be taken for that of a Node deleted in mid-change.
	if s.nodeConfig != nil {
		if err := f.stores.nodeConfigs.deleteIfUnchanged(ctx, s.nodeConfig); err != nil {
			return staleOnConflict(err)
		}
	}
	return staleOnConflict(f.stores.nodes.delete(ctx, s.node))
}

// Journal returns what SaveJournal last stored, as of the last observation or later.
func (o *Observer) Journal(context.Context) ([]byte, error) {
	l := o.cache.ledger()
	return l.Replacements, l.unreadable
}

// SaveJournal stores compact JSON in the ledger, unless that holds something other than last.
func (f *Fleet) SaveJournal(ctx context.Context, last, next []byte) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return f.stores.ledger.update(ctx, func(l *ledger) error {
		if !bytes.Equal(l.Replacements, last) {
			return fleet.ErrStale
		}
		l.Replacements = next
		return nil
	})
}
