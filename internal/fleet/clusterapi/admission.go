package clusterapi

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// admit has each new node that is Ready take its config, and prove it by the pool's checks and soak.
func (f *Fleet) admit(ctx context.Context, s *deploymentState) error {
	r := s.record.Rollout
	soak := r.Soak
	if r.CanaryPassed {
		soak = 0
		if s.pool.EachSoak != nil {
			soak = *s.pool.EachSoak
		}
	}
	for _, m := range s.activeMachines() {
		if m.admission == nil || !s.rolloutMatchesGoal() || slices.Contains(r.Recreate, m.Name) {
			continue
		}
		target := *m.node
		target.Change = m.admission
		requests := s.goal.RequestsOf(s.pool.Name, target.Name)
		assignment := fleet.Assignment{Target: target, Plan: r.Plan, Soak: soak, Requests: requests}
		if err := f.nodes.Start(ctx, assignment); errors.Is(err, fleet.ErrStale) {
			return err
		} else if err != nil {
			return fleet.TargetError{Target: target.Name, Err: fmt.Errorf("it cannot be admitted: %w", err)}
		}
		f.options.Log.Info("admitting a new node", "node", target.Name)
	}
	return nil
}

// setReadinessConditions lets each Machine pass our readiness gate, except the new ones that have yet to be admitted.
func (f *Fleet) setReadinessConditions(ctx context.Context, s *deploymentState) error {
	for _, m := range s.activeMachines() {
		if m.awaitsAdmission() || m.Status.Conditions.isTrue(gateCondition) {
			continue
		}
		status := &unstructured.Unstructured{Object: jsonObject{
			"apiVersion": coreAPI.String(),
			"kind":       "Machine",
			"metadata":   jsonObject{"name": m.Name},
			"status": jsonObject{"conditions": conditions{{
				Type:               gateCondition,
				Status:             metav1.ConditionTrue,
				Reason:             "Admitted",
				LastTransitionTime: metav1.NewTime(s.now),
			}}},
		}}
		client := f.client.Resource(machineResource).Namespace(m.Namespace)
		_, err := client.ApplyStatus(ctx, m.Name, status, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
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
		client := f.client.Resource(machineResource).Namespace(m.Namespace)
		err := client.Delete(ctx, m.Name, *metav1.NewPreconditionDeleteOptions(string(m.UID)))
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting the Machine %s: %w", m.Name, err)
		}
	}
	return nil
}
