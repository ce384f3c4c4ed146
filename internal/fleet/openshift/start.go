package openshift

import (
	"context"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// Start takes a pool one step further.
func (f *Fleet) Start(ctx context.Context, assignment fleet.Assignment) error {
	return f.change(ctx, assignment.Target, func(ctx context.Context, s *poolState) error {
		return f.advance(ctx, s, time.Now().UTC().Truncate(time.Second))
	})
}

// Withdraw stops a pool from starting more nodes.
func (f *Fleet) Withdraw(ctx context.Context, target fleet.Target) error {
	return f.change(ctx, target, func(ctx context.Context, s *poolState) error {
		edit := poolEdit{record: s.record, pause: s.mayStartMoreNodes()}
		edit.record.Claim = ""
		return f.editPool(ctx, s, edit)
	})
}

// change makes writes for a pool as it was last observed, and classifies their error.
func (f *Fleet) change(ctx context.Context, target fleet.Target, write func(context.Context, *poolState) error) error {
	s := f.observed[target.Name]
	if s == nil {
		return fleet.ErrStale
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	defer f.changed.Raise()
	switch err := write(ctx, s); {
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err):
		return fleet.ErrStale
	case apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err):
		// The API server or one of its webhooks objects to what git holds.
		return fleet.CommitError{Err: err}
	default:
		return err
	}
}

func (f *Fleet) advance(ctx context.Context, s *poolState, now time.Time) error {
	step := s.nextStep()
	id := s.declared.Config.ID
	edit := poolEdit{record: s.record, maxUnavailable: s.maxUnavailableToSet()}
	if r := &edit.record; r.Claim != s.group() {
		r.Claim = s.group()
		r.Since = now
	}
	if step == writeRules && s.rules.changes || step == writeConfigs && s.needsRender() || step == unpausePool {
		edit.record.noteKnownFailures(s, now)
	}
	switch step {
	case writeRules:
		if err := f.editPool(ctx, s, edit); err != nil {
			return err
		}
		return f.writeRules(ctx, s.rules)
	case writeConfigs:
		if s.needsRender() {
			edit.pause = true
			edit.record = s.withPendingConfig(edit.record)
		}
		return f.writeConfigs(ctx, s, edit, now)
	case awaitRender:
		edit.record.To = id
	case unpausePool:
		edit.unpause = true
		edit.record.To = id
		edit.record.RenderedIDs = s.renderedIDs()
	case finish:
		edit.unpause = true
		edit.record = record{Config: id}
	default:
	}
	return f.editPool(ctx, s, edit)
}

// renderedIDs adds the pool's target config to the rendered configs whose IDs are known, and forgets those that no node
// is on.
func (s *poolState) renderedIDs() map[string]string {
	ids := map[string]string{}
	maps.Copy(ids, s.record.RenderedIDs)
	maps.DeleteFunc(ids, func(name, _ string) bool {
		return !slices.ContainsFunc(s.nodes, func(n *clusterNode) bool { return n.current == name || n.desired == name })
	})
	ids[s.pool.targetConfig()] = s.declared.Config.ID
	return ids
}
