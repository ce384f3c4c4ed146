package clusterapi

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// fieldManager is the name under which the API server records our writes.
const fieldManager = "simmer"

// jsonObject is a JSON object that is only sent, or of which most is only passed on.
type jsonObject = map[string]any

// deploymentEdit is all of a MachineDeployment that Simmer writes.
type deploymentEdit struct {
	record    record
	bootstrap bootstrapRef
	strategy  rolloutStrategy
	after     metav1.Time
	// paused stands for our own pause, and gated for our own readiness gate.
	paused, gated bool
}

func isOurGate(gate readinessGate) bool { return gate.ConditionType == gateCondition }

// newEdit returns the edit that changes nothing.
func (s *deploymentState) newEdit() deploymentEdit {
	spec := &s.deployment.Spec
	return deploymentEdit{
		record: s.record.clone(), bootstrap: s.deployment.bootstrap(), strategy: spec.Rollout.Strategy, after: spec.Rollout.After,
		paused: s.pausedByUs(), gated: slices.ContainsFunc(spec.Template.Spec.ReadinessGates, isOurGate),
	}
}

// patch returns the parts of a merge patch that holds just what an edit changes.
func (s *deploymentState) patch(next deploymentEdit) (annotations, spec jsonObject) {
	last := s.newEdit()
	annotations, spec = jsonObject{}, jsonObject{}
	template, rollout := jsonObject{}, jsonObject{}
	if next.record.String() != last.record.String() {
		next.record.Owner = s.owner
		annotations[recordAnnotation] = next.record.String()
	}
	if next.paused && !last.paused {
		annotations[pausedAnnotation] = annotationValueOf(s.owner)
	} else if last.paused && !next.paused {
		annotations[pausedAnnotation] = nil
	}
	if b := next.bootstrap; b != last.bootstrap && b.isSecret() {
		template["bootstrap"] = jsonObject{"dataSecretName": b.DataSecretName, "configRef": nil}
	} else if b != last.bootstrap {
		template["bootstrap"] = jsonObject{"dataSecretName": nil, "configRef": b.ConfigRef}
	}
	if next.gated != last.gated {
		// With no gate left this is null, as Cluster API refuses an empty list.
		gates := append([]readinessGate(nil), slices.DeleteFunc(slices.Clone(s.deployment.Spec.Template.Spec.ReadinessGates), isOurGate)...)
		if next.gated {
			gates = append(gates, readinessGate{ConditionType: gateCondition})
		}
		template["readinessGates"] = gates
	}
	if next.strategy != last.strategy {
		rollout["strategy"] = next.strategy
	}
	if !next.after.Equal(&last.after) {
		rollout["after"] = next.after
	}
	if len(template) > 0 {
		spec["template"] = jsonObject{"spec": template}
	}
	if len(rollout) > 0 {
		spec["rollout"] = rollout
	}
	return annotations, spec
}

// write makes an edit, unless more than the status has changed since the site was read.
func (f *Fleet) write(ctx context.Context, s *deploymentState, next deploymentEdit) error {
	annotations, spec := s.patch(next)
	if len(annotations)+len(spec) == 0 {
		return nil
	}
	defer f.changed.Raise()
	for seen, d := s.deployment, s.deployment; ; {
		patch, err := json.Marshal(jsonObject{"metadata": jsonObject{"resourceVersion": d.ResourceVersion, "annotations": annotations}, "spec": spec})
		if err != nil {
			return err
		}
		_, err = f.client.Resource(deploymentResource).Namespace(d.Namespace).Patch(ctx, d.Name, types.MergePatchType, patch,
			metav1.PatchOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict})
		f.wrote = f.wrote || err == nil
		if !apierrors.IsConflict(err) {
			return err
		}
		if d, err = f.fetchDeployment(ctx, d.Namespace, d.Name); err != nil {
			return err
		}
		if d.UID != seen.UID || d.Generation != seen.Generation || !maps.Equal(d.Annotations, seen.Annotations) {
			return fleet.ErrStale
		}
	}
}
