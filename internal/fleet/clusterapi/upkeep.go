package clusterapi

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
	for _, title := range slices.Sorted(maps.Keys(f.sites)) {
		s := f.sites[title]
		s.memory.notePause(s)
		if slices.Contains(f.unserved, s) {
			f.upkeepUnserved(ctx, s)
			continue
		}
		moved, err := f.upkeepServed(ctx, s)
		changed = changed || moved
		if err != nil && !errors.Is(err, fleet.ErrStale) {
			return changed, errors.Join(nodesErr, fmt.Errorf("the %s: %w", title, err))
		}
	}
	return changed, nodesErr
}

// upkeepUnserved is for a MachineDeployment that no pool stands behind.
func (f *Fleet) upkeepUnserved(ctx context.Context, s *site) {
	if isNamed(s.name, f.goal.Repository) {
		s.memory.dropped = false
	} else if f.goal.Repository != nil && s.pausedByUs() {
		s.memory.dropped = true
	}
	if !f.complete {
		return
	}
	if err := f.unshield(ctx, s, f.last.Targets); err != nil {
		f.options.Log.Warn("a MachineDeployment that was in use is out of reach", "name", s.name, "error", err)
	}
}

// upkeepServed reports whether it has changed what an observation shows.
func (f *Fleet) upkeepServed(ctx context.Context, s *site) (changed bool, err error) {
	s.memory.dropped = false
	if s.needsData {
		if changed, err := f.vet(ctx, s); changed || err != nil {
			return changed, err
		}
	}
	trouble := s.memory.trouble
	f.wrote = false
	err = f.followRollout(ctx, s)
	return f.wrote || s.memory.trouble != trouble, err
}

// followRollout does what follows from the rollout that the record holds, and keeps bootstrap data current.
// Each step is taken from what the clusters hold, so any controller can take the next.
func (f *Fleet) followRollout(ctx context.Context, s *site) error {
	var nodes []fleet.Target
	for _, u := range s.units {
		if u.node != nil {
			nodes = append(nodes, *u.node)
		}
	}
	if err := f.unshield(ctx, s, nodes); err != nil || s.foreignPause() != "" {
		return err
	}
	if s.record.Rollout != nil {
		if err := errors.Join(f.openGates(ctx, s), f.remake(ctx, s)); err != nil {
			return err
		}
	}
	edit := s.edit()
	edit.record = s.followed()
	switch r := edit.record.Rollout; {
	case r == nil:
		edit.paused, edit.gated = false, false
		edit.record.Supplied = s.record.Supplied || s.record.supply(edit.bootstrap) != nil
	case s.covered() && s.running():
		edit.strategy = pace(s.pool.Replace, s.deployment.Spec.Replicas, r.Proved)
	}
	// Neither is a reason to fail the commit, which the nodes may well have reached.
	s.memory.trouble = ""
	if err := errors.Join(f.refresh(ctx, s, &edit.record), f.prune(ctx, s, &edit.record)); err != nil {
		s.memory.trouble = fmt.Sprintf("the bootstrap data of the %s is not kept up: %v", s.title(), err)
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

// admit has each new node that is Ready take its config, and prove it by the pool's checks and soak.
func (f *Fleet) admit(ctx context.Context, s *site) error {
	r := s.record.Rollout
	soak := r.Soak
	if r.Proved {
		if soak = 0; s.pool.EachSoak != nil {
			soak = *s.pool.EachSoak
		}
	}
	for _, u := range s.living() {
		if u.admission == nil || !s.covered() || slices.Contains(r.Remake, u.Name) {
			continue
		}
		target := *u.node
		target.Change = u.admission
		if err := f.nodes.Start(ctx, fleet.Assignment{Target: target, Plan: r.Plan, Soak: soak, Requests: s.goal.Requests[s.pool.Name]}); err != nil {
			return err
		}
		f.options.Log.Info("admitting a new node", "node", target.Name)
	}
	return nil
}

// openGates tells Cluster API which machines count: all but the new ones that have yet to be admitted.
func (f *Fleet) openGates(ctx context.Context, s *site) error {
	for _, u := range s.living() {
		if u.newcomer() || u.Status.Conditions.isTrue(gateCondition) {
			continue
		}
		status := &unstructured.Unstructured{Object: document{
			"apiVersion": coreAPI.String(), "kind": "Machine", "metadata": document{"name": u.Name},
			"status": document{"conditions": []document{{
				"type": gateCondition, "status": metav1.ConditionTrue, "reason": "Admitted", "message": "", "lastTransitionTime": metav1.NewTime(s.now),
			}}},
		}}
		_, err := f.client.Resource(machines).Namespace(u.Namespace).ApplyStatus(ctx, u.Name, status, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("letting the Machine %s count: %w", u.Name, err)
		}
	}
	return nil
}

// remake deletes the new Machines of an earlier try, so that their MachineSet makes others.
func (f *Fleet) remake(ctx context.Context, s *site) error {
	for _, u := range s.living() {
		if !s.running() || !u.newcomer() || !slices.Contains(s.record.Rollout.Remake, u.Name) {
			continue
		}
		err := f.client.Resource(machines).Namespace(u.Namespace).Delete(ctx, u.Name, *metav1.NewPreconditionDeleteOptions(string(u.UID)))
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting the Machine %s: %w", u.Name, err)
		}
	}
	return nil
}

// refresh rewrites the template's bootstrap data under the same name, which starts no rollout.
// A config gets there only once a rollout has started for it, or it has reached every node.
func (f *Fleet) refresh(ctx context.Context, s *site, next *record) error {
	supplied := next.supply(s.deployment.bootstrap())
	if supplied == nil || !s.covered() && (s.replaces() || !s.settled()) {
		return nil
	}
	last := &s.memory.supplied
	if !last.isFor(s, supplied.Bootstrap) {
		*last = attemptOf(s, supplied.Bootstrap, f.provide(ctx, s, *supplied))
	}
	if last.err == nil {
		supplied.take(s.pool.Config, s.units)
	}
	return last.err
}

// prune deletes the bootstrap data that neither the template nor a MachineSet names.
func (f *Fleet) prune(ctx context.Context, s *site, next *record) (err error) {
	next.Supplies = slices.DeleteFunc(next.Supplies, func(old supply) bool {
		if err != nil || next.Rollout != nil || old.Bootstrap == s.deployment.bootstrap() ||
			slices.ContainsFunc(s.sets, func(set *machineSet) bool { return set.bootstrap() == old.Bootstrap }) {
			return false
		}
		err = f.discard(ctx, s, old.Bootstrap)
		return err == nil
	})
	return err
}
