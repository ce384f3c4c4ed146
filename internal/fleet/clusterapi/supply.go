package clusterapi

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/simmer-gitops/simmer/internal/text/redact"
	"github.com/simmer-gitops/simmer/render"
)

const (
	// managedByLabel has the value fieldManager on what Simmer has made, and so may change and delete.
	managedByLabel = "app.kubernetes.io/managed-by"
	// resultTTL is how soon a change to the user's own bootstrap data is noticed.
	resultTTL = 30 * time.Second
)

// incompatibleError says why a config and the user's bootstrap data cannot be put together.
type incompatibleError string

func (e incompatibleError) Error() string { return string(e) }

func incompatiblef(format string, args ...any) error {
	return incompatibleError(fmt.Sprintf(format, args...))
}

// cachedResult saves making the same bootstrap data at each observation.
type cachedResult struct {
	config    *render.Config
	bootstrap bootstrapRef
	at        time.Time
	err       error
}

func newCachedResult(s *deploymentState, b bootstrapRef, err error) cachedResult {
	return cachedResult{s.pool.Config, b, s.now, err}
}

func (c cachedResult) isFor(s *deploymentState, b bootstrapRef) bool {
	return c.config == s.pool.Config && c.bootstrap == b && s.now.Sub(c.at) < resultTTL
}

// bootstrapObjects is bootstrap data as it is stored.
type bootstrapObjects struct {
	secret map[string][]byte
	// template is the spec of a KubeadmConfigTemplate, or nil.
	template jsonObject
}

// checkBootstrapData checks that bootstrap data can be made for the pool, unless that was checked lately.
// It reports whether the answer has changed.
func (f *Fleet) checkBootstrapData(ctx context.Context, s *deploymentState) (changed bool, err error) {
	if s.history.lastCheck.isFor(s, s.joinData()) {
		return false, nil
	}
	_, err = f.buildBootstrapData(ctx, s, s.joinData(), s.nextBootstrap().name())
	if _, refused := errors.AsType[incompatibleError](err); err != nil && !refused {
		return false, err
	}
	s.history.lastCheck = newCachedResult(s, s.joinData(), err)
	return s.whyNoData() != s.refusal, nil
}

// whyNoData says why the last check found that no bootstrap data can be made for the pool, or returns "".
// Only the controller checks, since that takes the right to read Secrets.
func (s *deploymentState) whyNoData() string {
	last := s.history.lastCheck
	if last.config != s.pool.Config || last.bootstrap != s.joinData() {
		return ""
	}
	reason, _ := errors.AsType[incompatibleError](last.err)
	return string(reason)
}

// buildBootstrapData puts the pool's config and the user's bootstrap data together, to be stored under a name.
func (f *Fleet) buildBootstrapData(ctx context.Context, s *deploymentState, join bootstrapRef, name string) (objects bootstrapObjects, err error) {
	config, err := s.pool.Config.Standalone("")
	if err != nil {
		if _, named := s.pool.Config.Standalone("node"); named == nil {
			return objects, incompatibleError(noNodeName)
		}
		return objects, incompatibleError(err.Error())
	}
	resource := kubeadmTemplateResource
	if join.isSecret() {
		resource = secretResource
	}
	object, err := f.client.Resource(resource).Namespace(s.deployment.Namespace).Get(ctx, join.name(), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return objects, incompatiblef("%s, which joins a node to the cluster, is missing from the namespace %s; put it back", join, s.deployment.Namespace)
	case err != nil:
		return objects, err
	case object.GetLabels()[managedByLabel] == fieldManager:
		return objects, incompatiblef("%s was made by Simmer, and the annotation %s no longer says from what; point the template back to your own bootstrap data", join, recordAnnotation)
	case join.isSecret():
		var secret *corev1.Secret
		if secret, err = decode[corev1.Secret](object); err == nil {
			objects, err = buildSecretData(join, secret.Data["value"], config)
		}
	default:
		spec, _ := object.Object["spec"].(jsonObject)
		objects, err = buildKubeadmData(join, spec, config, name, s.pool.Config.HoldsSecret)
	}
	size := 0
	for _, value := range objects.secret {
		size += len(value)
	}
	if size > corev1.MaxSecretSize {
		return objects, incompatiblef("the bootstrap data has %d bytes, and a Secret holds %d; give large files a `source:` URL", size, corev1.MaxSecretSize)
	}
	return objects, err
}

// writeBootstrapData makes a supply hold the pool's config. The Secret goes first, since a template names its keys.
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

// createOrUpdate gives an object of ours these fields. It goes when its MachineDeployment does, and `clusterctl move` takes it along.
func (f *Fleet) createOrUpdate(ctx context.Context, s *deploymentState, resource schema.GroupVersionResource, kind, name string, fields jsonObject) error {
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
		object.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: coreAPI.String(), Kind: "MachineDeployment", Name: d.Name, UID: d.UID}})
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
		_, err = client.Create(ctx, object, metav1.CreateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict})
	} else if changed {
		_, err = client.Update(ctx, object, metav1.UpdateOptions{FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict})
	}
	if err != nil {
		return fmt.Errorf("writing the %s %s/%s: %w", kind, d.Namespace, name, redact.Error(err, s.redacted))
	}
	return nil
}

func (f *Fleet) deleteBootstrapData(ctx context.Context, s *deploymentState, b bootstrapRef) error {
	resources := []schema.GroupVersionResource{secretResource}
	if !b.isSecret() {
		resources = slices.Insert(resources, 0, kubeadmTemplateResource)
	}
	for _, resource := range resources {
		if err := f.client.Resource(resource).Namespace(s.deployment.Namespace).Delete(ctx, b.name(), metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
