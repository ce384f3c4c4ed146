package openshift

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/simmer-gitops/simmer/internal/text/redact"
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
	step, id := s.nextStep(), s.declared.Config.ID
	edit := poolEdit{record: s.record, maxUnavailable: s.maxUnavailableToSet()}
	if r := &edit.record; r.Claim != s.group() {
		r.Claim, r.Since = s.group(), now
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
			edit.pause, edit.record = true, s.withPendingConfig(edit.record)
		}
		return f.writeConfigs(ctx, s, edit, now)
	case awaitRender:
		edit.record.To = id
	case unpausePool:
		edit.unpause, edit.record.To, edit.record.RenderedIDs = true, id, s.renderedIDs()
	case finish:
		edit.unpause, edit.record = true, record{Config: id}
	default:
	}
	return f.editPool(ctx, s, edit)
}

// renderedIDs adds the pool's target to the rendered configs whose IDs are known, and forgets those that no node is on.
func (s *poolState) renderedIDs() map[string]string {
	ids := map[string]string{}
	maps.Copy(ids, s.record.RenderedIDs)
	maps.DeleteFunc(ids, func(name, _ string) bool {
		return !slices.ContainsFunc(s.nodes, func(n *clusterNode) bool { return n.current == name || n.desired == name })
	})
	ids[s.pool.targetConfig()] = s.declared.Config.ID
	return ids
}

// writeConfigs first pauses each pool that a write reaches. The others stay paused until their own gates open.
func (f *Fleet) writeConfigs(ctx context.Context, s *poolState, edit poolEdit, now time.Time) error {
	if err := f.editPool(ctx, s, edit); err != nil {
		return err
	}
	reached := map[string]*poolState{}
	for _, w := range s.writes {
		for _, pool := range w.pools {
			if name := targetName(pool.Name); w.needsRender && pool.Name != s.pool.Name {
				reached[name] = f.observed[name]
			}
		}
	}
	for name, other := range reached {
		if other == nil {
			return fleet.ErrStale
		}
		paused := poolEdit{record: other.withPendingConfig(other.record), pause: true}
		paused.record.Claim = ""
		paused.record.noteKnownFailures(other, now)
		if err := f.editPool(ctx, other, paused); err != nil {
			return err
		}
		delete(f.observed, name)
	}
	for _, w := range s.writes {
		if err := f.writeConfig(ctx, w); err != nil {
			// The API server and its webhooks quote what they reject.
			err = redact.Error(err, func(message string) string { return s.redactConfig(redact.Encoded(message)) })
			return fmt.Errorf("writing the MachineConfig %s: %w", w.name(), err)
		}
	}
	return nil
}

func (f *Fleet) writeConfig(ctx context.Context, w configWrite) error {
	configs := f.objects.Resource(configResource())
	if w.wanted == nil {
		f.options.Log.Info("deleting a MachineConfig that git no longer has", "name", w.name())
		return configs.Delete(ctx, w.name(), metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &w.live.UID, ResourceVersion: &w.live.ResourceVersion}})
	}
	object, err := toUnstructured(w.object(f.options.owner()))
	if err != nil {
		return err
	}
	if w.needsRender {
		f.options.Log.Info("writing a MachineConfig", "name", w.name())
	}
	if w.live == nil {
		_, err = configs.Create(ctx, object, metav1.CreateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict})
	} else {
		_, err = configs.Update(ctx, object, metav1.UpdateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict})
	}
	return err
}

func toUnstructured[T any](value T) (*unstructured.Unstructured, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{}
	return object, object.UnmarshalJSON(data)
}

// writeRules touches nothing else in the MachineConfiguration.
func (f *Fleet) writeRules(ctx context.Context, u *ruleUpdate) (err error) {
	var patch struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metaPatch `json:"metadata"`
		Spec            struct {
			Rules *nodeDisruptionPolicy `json:"nodeDisruptionPolicy,omitempty"`
		} `json:"spec"`
	}
	patch.APIVersion, patch.Kind = policyResource().GroupVersion().String(), "MachineConfiguration"
	patch.Metadata = metaPatch{Name: policyName, Annotations: map[string]*string{rulesAnnotation: new(encode(u.owners))}}
	if u.changes {
		f.options.Log.Info("writing the node disruption policy")
		patch.Spec.Rules = new(listsOf(u.next))
	}
	if u.live != nil {
		patch.Metadata.ResourceVersion = u.live.ResourceVersion
	}
	object, err := toUnstructured(patch)
	if err != nil {
		return err
	}
	policies := f.objects.Resource(policyResource())
	if u.live == nil {
		_, err = policies.Create(ctx, object, metav1.CreateOptions{FieldManager: fieldManager})
	} else {
		data, _ := object.MarshalJSON() // It has just been made from JSON.
		_, err = policies.Patch(ctx, policyName, types.MergePatchType, data, metav1.PatchOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict})
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", policyObject, err)
	}
	return nil
}
