package clusterapi

import (
	"context"
	"encoding/base64"
	"fmt"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/simmer-gitops/simmer/internal/text/redact"
)

// writeBootstrapData stores the pool's config in Simmer's bootstrap data. The Secret is written first, since a
// KubeadmConfigTemplate names its keys.
func (f *Fleet) writeBootstrapData(ctx context.Context, s *deploymentState, managed bootstrapData) error {
	name := managed.Bootstrap.name()
	objects, err := f.buildBootstrapData(ctx, s, managed.Join, name)
	if err != nil {
		return err
	}
	data := jsonObject{}
	for key, value := range objects.secret {
		data[key] = base64.StdEncoding.EncodeToString(value)
	}
	err = f.createOrUpdate(ctx, s, secretResource, "Secret", name, jsonObject{"type": secretType, "data": data})
	if err != nil || objects.template == nil {
		return err
	}
	return f.createOrUpdate(ctx, s, kubeadmTemplateResource, kubeadmKind, name, jsonObject{"spec": objects.template})
}

// createOrUpdate gives an object of ours these fields. The MachineDeployment owns the object, so it is deleted with
// that, and `clusterctl move` takes it along.
func (f *Fleet) createOrUpdate(
	ctx context.Context, s *deploymentState, resource schema.GroupVersionResource,
	kind, name string, fields jsonObject,
) error {
	d := s.deployment
	client := f.client.Resource(resource).Namespace(d.Namespace)
	object, err := client.Get(ctx, name, metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	switch {
	case missing:
		object = &unstructured.Unstructured{}
		object.SetGroupVersionKind(resource.GroupVersion().WithKind(kind))
		object.SetName(name)
		object.SetLabels(map[string]string{managedByLabel: fieldManager, clusterLabel: d.Spec.ClusterName})
		owner := metav1.OwnerReference{APIVersion: coreAPI.String(), Kind: "MachineDeployment", Name: d.Name, UID: d.UID}
		object.SetOwnerReferences([]metav1.OwnerReference{owner})
	case err != nil:
		return err
	case object.GetLabels()[managedByLabel] != fieldManager:
		return fmt.Errorf("the %s %s/%s is not Simmer's, which needs its name; rename it", kind, d.Namespace, name)
	}
	changed := false
	for key, value := range fields {
		stored := object.Object[key]
		// The API server drops what is empty.
		if inner, isDocument := value.(jsonObject); stored != nil || !isDocument || len(inner) > 0 {
			changed = changed || !reflect.DeepEqual(stored, value)
		}
		object.Object[key] = value
	}
	if missing {
		options := metav1.CreateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict}
		_, err = client.Create(ctx, object, options)
	} else if changed {
		options := metav1.UpdateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict}
		_, err = client.Update(ctx, object, options)
	}
	if err != nil {
		return fmt.Errorf("writing the %s %s/%s: %w", kind, d.Namespace, name, redact.Error(err, s.redacted))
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

func (f *Fleet) deleteBootstrapData(ctx context.Context, s *deploymentState, b bootstrapRef) error {
	resources := []schema.GroupVersionResource{secretResource}
	if !b.isSecret() {
		resources = slices.Insert(resources, 0, kubeadmTemplateResource)
	}
	for _, resource := range resources {
		err := f.client.Resource(resource).Namespace(s.deployment.Namespace).Delete(ctx, b.name(), metav1.DeleteOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
