package clusterapi

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// Upkeep follows the rollouts that the loop has started, once the wrapped fleet has nothing left to do.
func (f *Fleet) Upkeep(ctx context.Context) (changed bool, err error) {
	changed, nodesErr := f.nodes.Upkeep(ctx)
	if _, ofFleet := fleet.SplitTargetErrors(nodesErr); changed || ofFleet != nil {
		return changed, nodesErr
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for _, title := range slices.Sorted(maps.Keys(f.deployments)) {
		s := f.deployments[title]
		s.history.notePause(s)
		if slices.Contains(f.orphaned, s) {
			f.upkeepOrphaned(ctx, s)
			continue
		}
		moved, err := f.upkeepDeployment(ctx, s)
		changed = changed || moved
		if _, ofNode := errors.AsType[fleet.TargetError](err); ofNode {
			nodesErr = errors.Join(nodesErr, err)
		} else if err != nil && !errors.Is(err, fleet.ErrStale) {
			return changed, errors.Join(nodesErr, fmt.Errorf("the %s: %w", title, err))
		}
	}
	return changed, nodesErr
}

// upkeepOrphaned is for a MachineDeployment that was in use, and that no usable pool names any more.
func (f *Fleet) upkeepOrphaned(ctx context.Context, s *deploymentState) {
	if isNamed(s.name, f.goal.Repository) {
		s.history.dropped = false
	} else if f.goal.Repository != nil && s.pausedByUs() {
		s.history.dropped = true
	}
	if !f.complete {
		return
	}
	if err := f.restoreRemediation(ctx, s, f.last.Targets); err != nil {
		f.options.Log.Warn("a MachineDeployment that was in use is out of reach", "name", s.name, "error", err)
	}
}

// upkeepDeployment does the upkeep of one pool's MachineDeployment, and reports whether that has changed what an
// observation shows.
func (f *Fleet) upkeepDeployment(ctx context.Context, s *deploymentState) (changed bool, err error) {
	s.history.dropped = false
	if s.needsData {
		if changed, err := f.checkBootstrapData(ctx, s); changed || err != nil {
			return changed, err
		}
	}
	// The words of a warning can differ with each try, so only its coming and going counts.
	warned := s.history.warning != ""
	f.wrote = false
	err = f.followRollout(ctx, s)
	return f.wrote || warned != (s.history.warning != ""), err
}

// followRollout does what follows from the rollout that the record holds, and keeps bootstrap data current.
// Each step is taken from what the clusters hold, so any controller can take the next.
func (f *Fleet) followRollout(ctx context.Context, s *deploymentState) error {
	var nodes []fleet.Target
	for _, m := range s.machines {
		if m.node != nil {
			nodes = append(nodes, *m.node)
		}
	}
	if err := f.restoreRemediation(ctx, s, nodes); err != nil || s.foreignPause() != "" {
		return err
	}
	if s.record.Rollout != nil {
		if err := errors.Join(f.setReadinessConditions(ctx, s), f.recreateMachines(ctx, s)); err != nil {
			return err
		}
	}
	edit := s.newEdit()
	edit.record = s.updatedRecord()
	switch r := edit.record.Rollout; {
	case r == nil:
		edit.paused = false
		edit.gated = false
		edit.record.FullyManaged = s.record.FullyManaged || s.record.dataFor(edit.bootstrap) != nil
	case s.rolloutMatchesGoal() && s.rolloutRunning():
		edit.strategy = strategyFor(s.pool.Replace, s.deployment.Spec.Replicas, r.CanaryPassed)
	}
	// Bootstrap data that cannot be kept up is only a warning, since the nodes may well have reached the commit.
	s.history.warning = ""
	refreshErr := f.refreshBootstrapData(ctx, s, &edit.record)
	pruneErr := f.pruneBootstrapData(ctx, s, &edit.record)
	if err := errors.Join(refreshErr, pruneErr); err != nil {
		s.history.warning = fmt.Sprintf("the bootstrap data of the %s is not kept up: %v", s.title(), err)
	}
	if err := f.write(ctx, s, edit); err != nil {
		return err
	}
	if edit.record.Rollout == nil || f.wrote {
		// After a write the loop observes again, and new nodes are admitted by what that shows.
		return nil
	}
	return f.admit(ctx, s)
}
