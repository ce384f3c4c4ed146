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
	// paused is Simmer's own pause annotation, and gated its own readiness gate. after is spec.rollout.after.
	paused, gated bool
}

func isOurGate(gate readinessGate) bool { return gate.ConditionType == gateCondition }

// newEdit returns the edit that changes nothing.
func (s *deploymentState) newEdit() deploymentEdit {
	spec := &s.deployment.Spec
	return deploymentEdit{
		record:    s.record.clone(),
		bootstrap: s.deployment.bootstrap(),
		strategy:  spec.Rollout.Strategy,
		after:     spec.Rollout.After,
		paused:    s.pausedByUs(),
		gated:     slices.ContainsFunc(spec.Template.Spec.ReadinessGates, isOurGate),
	}
}

// write patches the MachineDeployment. It returns ErrStale if more than its status has changed since it was read.
func (f *Fleet) write(ctx context.Context, s *deploymentState, next deploymentEdit) error {
	annotations, spec := s.patchFor(next)
	if len(annotations)+len(spec) == 0 {
		return nil
	}
	defer f.changed.Raise()
	observed := s.deployment
	client := f.client.Resource(deploymentResource).Namespace(observed.Namespace)
	options := metav1.PatchOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict}
	metadata := metadataPatch{ResourceVersion: observed.ResourceVersion, Annotations: annotations}
	for {
		patch, err := json.Marshal(mergePatch{Metadata: metadata, Spec: spec})
		if err != nil {
			return err
		}
		_, err = client.Patch(ctx, observed.Name, types.MergePatchType, patch, options)
		f.wrote = f.wrote || err == nil
		if !apierrors.IsConflict(err) {
			return err
		}
		live, err := f.fetchDeployment(ctx, observed.Namespace, observed.Name)
		if err != nil {
			return err
		}
		sameSpec := live.UID == observed.UID && live.Generation == observed.Generation
		if !sameSpec || !maps.Equal(live.Annotations, observed.Annotations) {
			return fleet.ErrStale
		}
		metadata.ResourceVersion = live.ResourceVersion
	}
}

// mergePatch is a JSON merge patch that applies only to one version of an object.
type mergePatch struct {
	Metadata metadataPatch `json:"metadata"`
	Spec     jsonObject    `json:"spec,omitzero"`
}

type metadataPatch struct {
	ResourceVersion string `json:"resourceVersion"`
	// Annotations that are nil are removed.
	Annotations map[string]*string `json:"annotations"`
}
