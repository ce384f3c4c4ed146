package openshift

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// poolEdit is one write to a pool, so that a pause and the record of it cannot come apart.
type poolEdit struct {
	record record
	// pause and unpause both leave somebody else's pause as it is.
	pause, unpause bool
	maxUnavailable *intstr.IntOrString
}

type metaPatch struct {
	Name            string `json:"name,omitempty"`
	ResourceVersion string `json:"resourceVersion,omitempty"`
	// Annotations that are nil are removed.
	Annotations map[string]*string `json:"annotations"`
}

type poolPatch struct {
	Metadata metaPatch `json:"metadata"`
	Spec     struct {
		Paused         *bool               `json:"paused,omitempty"`
		MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	} `json:"spec"`
}

func (e poolEdit) patch(pool *machineConfigPool, self owner) (patch poolPatch) {
	e.record.FormatVersion = formatVersion
	e.record.Owner = string(self)
	stored, _ := json.Marshal(e.record) // It holds nothing that JSON cannot.
	annotations := map[string]*string{recordAnnotation: new(string(stored))}
	switch ours := pool.isPausedBy(self); {
	case e.pause && !pool.Spec.Paused:
		patch.Spec.Paused = new(true)
		annotations[pausedAnnotation] = new(string(self))
	case e.unpause && ours:
		patch.Spec.Paused = new(false)
		annotations[pausedAnnotation] = nil
	case !ours:
		annotations[pausedAnnotation] = nil
	}
	patch.Metadata = metaPatch{ResourceVersion: pool.ResourceVersion, Annotations: annotations}
	patch.Spec.MaxUnavailable = e.maxUnavailable
	return patch
}

// strictPatch has the API server reject a field that it does not know, which it would otherwise drop.
func strictPatch() metav1.PatchOptions {
	return metav1.PatchOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict}
}

func (p poolPatch) changes(pool *machineConfigPool) bool {
	for key, value := range p.Metadata.Annotations {
		if pool.Annotations[key] != ptr.Deref(value, "") {
			return true
		}
	}
	return p.Spec.Paused != nil || p.Spec.MaxUnavailable != nil
}

// editPool patches the pool. It fails with ErrStale if more than the pool's status has changed since it was observed.
func (f *Fleet) editPool(ctx context.Context, s *poolState, edit poolEdit) error {
	pools := f.objects.Resource(poolResource())
	self := f.options.owner()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		patch := edit.patch(s.pool, self)
		if !patch.changes(s.pool) {
			return nil
		}
		data, _ := json.Marshal(patch) // It holds nothing that JSON cannot.
		object, conflict := pools.Patch(ctx, s.pool.Name, types.MergePatchType, data, strictPatch())
		err := conflict
		if apierrors.IsConflict(conflict) {
			object, err = pools.Get(ctx, s.pool.Name, metav1.GetOptions{})
		}
		if err != nil {
			return err
		}
		now, err := decode[machineConfigPool](object)
		switch {
		case err != nil:
			return err
		case conflict != nil && !now.differsOnlyInStatus(s.pool, self):
			return fleet.ErrStale
		case conflict == nil && patch.Spec.Paused != nil:
			f.options.Log.Info(map[bool]string{true: "paused", false: "unpaused"}[*patch.Spec.Paused], "pool", now.Name)
		}
		s.pool = now
		return conflict
	})
	if err != nil {
		return fmt.Errorf("writing %s: %w", targetName(s.pool.Name), err)
	}
	s.record = edit.record
	return nil
}

func (p *machineConfigPool) differsOnlyInStatus(other *machineConfigPool, self owner) bool {
	return p.UID == other.UID && p.Generation == other.Generation && p.isPausedBy(self) == other.isPausedBy(self) &&
		maps.Equal(p.Annotations, other.Annotations) && maps.Equal(p.Labels, other.Labels)
}
