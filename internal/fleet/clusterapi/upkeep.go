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
	for _, title := range slices.Sorted(maps.Keys(f.deployments)) {
		s := f.deployments[title]
		s.history.notePause(s)
		if slices.Contains(f.orphaned, s) {
			f.upkeepOrphaned(ctx, s)
			continue
		}
		moved, err := f.upkeepDeployment(ctx, s)
		changed = changed || moved
		if err != nil && !errors.Is(err, fleet.ErrStale) {
			return changed, errors.Join(nodesErr, fmt.Errorf("the %s: %w", title, err))
		}
	}
	return changed, nodesErr
}

// upkeepOrphaned is for a MachineDeployment that no pool stands behind.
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

// upkeepDeployment reports whether it has changed what an observation shows.
func (f *Fleet) upkeepDeployment(ctx context.Context, s *deploymentState) (changed bool, err error) {
	s.history.dropped = false
	if s.needsData {
		if changed, err := f.checkBootstrapData(ctx, s); changed || err != nil {
			return changed, err
		}
	}
	warning := s.history.warning
	f.wrote = false
	err = f.followRollout(ctx, s)
	return f.wrote || s.history.warning != warning, err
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
		edit.paused, edit.gated = false, false
		edit.record.FullyManaged = s.record.FullyManaged || s.record.dataFor(edit.bootstrap) != nil
	case s.rolloutMatchesGoal() && s.rolloutRunning():
		edit.strategy = strategyFor(s.pool.Replace, s.deployment.Spec.Replicas, r.CanaryPassed)
	}
	// Neither is a reason to fail the commit, which the nodes may well have reached.
	s.history.warning = ""
	if err := errors.Join(f.refreshBootstrapData(ctx, s, &edit.record), f.pruneBootstrapData(ctx, s, &edit.record)); err != nil {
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

// admit has each new node that is Ready take its config, and prove it by the pool's checks and soak.
func (f *Fleet) admit(ctx context.Context, s *deploymentState) error {
	r := s.record.Rollout
	soak := r.Soak
	if r.CanaryPassed {
		if soak = 0; s.pool.EachSoak != nil {
			soak = *s.pool.EachSoak
		}
	}
	for _, m := range s.activeMachines() {
		if m.admission == nil || !s.rolloutMatchesGoal() || slices.Contains(r.Recreate, m.Name) {
			continue
		}
		target := *m.node
		target.Change = m.admission
		if err := f.nodes.Start(ctx, fleet.Assignment{Target: target, Plan: r.Plan, Soak: soak, Requests: s.goal.Requests[s.pool.Name]}); err != nil {
			return err
		}
		f.options.Log.Info("admitting a new node", "node", target.Name)
	}
	return nil
}

// setReadinessConditions tells Cluster API which machines count: all but the new ones that have yet to be admitted.
func (f *Fleet) setReadinessConditions(ctx context.Context, s *deploymentState) error {
	for _, m := range s.activeMachines() {
		if m.awaitsAdmission() || m.Status.Conditions.isTrue(gateCondition) {
			continue
		}
		status := &unstructured.Unstructured{Object: jsonObject{
			"apiVersion": coreAPI.String(), "kind": "Machine", "metadata": jsonObject{"name": m.Name},
			"status": jsonObject{"conditions": []jsonObject{{
				"type": gateCondition, "status": metav1.ConditionTrue, "reason": "Admitted", "message": "", "lastTransitionTime": metav1.NewTime(s.now),
			}}},
		}}
		_, err := f.client.Resource(machineResource).Namespace(m.Namespace).ApplyStatus(ctx, m.Name, status, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("letting the Machine %s count: %w", m.Name, err)
		}
	}
	return nil
}

// recreateMachines deletes the new Machines of an earlier try, so that their MachineSet makes others.
func (f *Fleet) recreateMachines(ctx context.Context, s *deploymentState) error {
	for _, m := range s.activeMachines() {
		if !s.rolloutRunning() || !m.awaitsAdmission() || !slices.Contains(s.record.Rollout.Recreate, m.Name) {
			continue
		}
		err := f.client.Resource(machineResource).Namespace(m.Namespace).Delete(ctx, m.Name, *metav1.NewPreconditionDeleteOptions(string(m.UID)))
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting the Machine %s: %w", m.Name, err)
		}
	}
	return nil
}

// refreshBootstrapData rewrites the template's bootstrap data under the same name, which starts no rollout.
// A config gets there only once a rollout has started for it, or it has reached every node.
func (f *Fleet) refreshBootstrapData(ctx context.Context, s *deploymentState, next *record) error {
	managed := next.dataFor(s.deployment.bootstrap())
	if managed == nil || !s.rolloutMatchesGoal() && (s.needsRollout() || !s.allNodesUpToDate()) {
		return nil
	}
	last := &s.history.lastWrite
	if !last.isFor(s, managed.Bootstrap) {
		*last = newCachedResult(s, managed.Bootstrap, f.writeBootstrapData(ctx, s, *managed))
	}
	if last.err == nil {
		managed.setConfig(s.pool.Config, s.machines)
	}
	return last.err
}

// pruneBootstrapData deletes the bootstrap data that neither the template nor a MachineSet names.
func (f *Fleet) pruneBootstrapData(ctx context.Context, s *deploymentState, next *record) (err error) {
	next.BootstrapData = slices.DeleteFunc(next.BootstrapData, func(old bootstrapData) bool {
		if err != nil || next.Rollout != nil || old.Bootstrap == s.deployment.bootstrap() ||
			slices.ContainsFunc(s.sets, func(set *machineSet) bool { return set.bootstrap() == old.Bootstrap }) {
			return false
		}
		err = f.deleteBootstrapData(ctx, s, old.Bootstrap)
		return err == nil
	})
	return err
}
