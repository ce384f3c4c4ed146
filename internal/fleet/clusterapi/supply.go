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
	// ownLabel has the value fieldManager on what Simmer has made, and so may change and delete.
	ownLabel = "app.kubernetes.io/managed-by"
	// attemptLife is how soon a change to the user's own bootstrap data is noticed.
	attemptLife = 30 * time.Second
)

// unfit says why a config and the user's bootstrap data cannot be put together.
type unfit string

func (u unfit) Error() string { return string(u) }

func unfitf(format string, args ...any) error { return unfit(fmt.Sprintf(format, args...)) }

// attempt saves making the same bootstrap data at each observation.
type attempt struct {
	config    *render.Config
	bootstrap bootstrap
	at        time.Time
	err       error
}

func attemptOf(s *site, b bootstrap, err error) attempt { return attempt{s.pool.Config, b, s.now, err} }

func (a attempt) isFor(s *site, b bootstrap) bool {
	return a.config == s.pool.Config && a.bootstrap == b && s.now.Sub(a.at) < attemptLife
}

// parcel is bootstrap data as it is stored.
type parcel struct {
	secret map[string][]byte
	// template is the spec of a KubeadmConfigTemplate, or nil.
	template document
}

// vet checks that bootstrap data can be made for the pool, unless that was checked lately.
// It reports whether the answer has changed.
func (f *Fleet) vet(ctx context.Context, s *site) (changed bool, err error) {
	if s.memory.vetted.isFor(s, s.join()) {
		return false, nil
	}
	_, err = f.pack(ctx, s, s.join(), s.nextBootstrap().name())
	if _, refused := errors.AsType[unfit](err); err != nil && !refused {
		return false, err
	}
	s.memory.vetted = attemptOf(s, s.join(), err)
	return s.whyNoData() != s.refusal, nil
}

// whyNoData says why the last check found that no bootstrap data can be made for the pool, or returns "".
// Only the controller checks, since that takes the right to read Secrets.
func (s *site) whyNoData() string {
	last := s.memory.vetted
	if last.config != s.pool.Config || last.bootstrap != s.join() {
		return ""
	}
	reason, _ := errors.AsType[unfit](last.err)
	return string(reason)
}

// pack puts the pool's config and the user's bootstrap data together, to be stored under a name.
func (f *Fleet) pack(ctx context.Context, s *site, join bootstrap, name string) (p parcel, err error) {
	config, err := s.pool.Config.Standalone("")
	if err != nil {
		if _, named := s.pool.Config.Standalone("node"); named == nil {
			return p, unfit(noNodeName)
		}
		return p, unfit(err.Error())
	}
	resource := kubeadmTemplates
	if join.isSecret() {
		resource = secrets
	}
	object, err := f.client.Resource(resource).Namespace(s.deployment.Namespace).Get(ctx, join.name(), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return p, unfitf("%s, which joins a node to the cluster, is missing from the namespace %s; put it back", join, s.deployment.Namespace)
	case err != nil:
		return p, err
	case object.GetLabels()[ownLabel] == fieldManager:
		return p, unfitf("%s was made by Simmer, and the annotation %s no longer says from what; point the template back to your own bootstrap data", join, recordAnnotation)
	case join.isSecret():
		var secret *corev1.Secret
		if secret, err = decode[corev1.Secret](object); err == nil {
			p, err = packSecret(join, secret.Data["value"], config)
		}
	default:
		spec, _ := object.Object["spec"].(document)
		p, err = packKubeadm(join, spec, config, name, s.pool.Config.HoldsSecret)
	}
	size := 0
	for _, value := range p.secret {
		size += len(value)
	}
	if size > corev1.MaxSecretSize {
		return p, unfitf("the bootstrap data has %d bytes, and a Secret holds %d; give large files a `source:` URL", size, corev1.MaxSecretSize)
	}
	return p, err
}

// provide makes a supply hold the pool's config. The Secret goes first, since a template names its keys.
func (f *Fleet) provide(ctx context.Context, s *site, supplied supply) error {
	name := supplied.Bootstrap.name()
	p, err := f.pack(ctx, s, supplied.Join, name)
	if err != nil {
		return err
	}
	data := document{}
	for key, value := range p.secret {
		data[key] = base64.StdEncoding.EncodeToString(value)
	}
	err = f.store(ctx, s, secrets, "Secret", name, document{"type": secretType, "data": data})
	if err != nil || p.template == nil {
		return err
	}
	return f.store(ctx, s, kubeadmTemplates, kubeadmKind, name, document{"spec": p.template})
}

// store gives an object of ours these fields. It goes when its MachineDeployment does, and `clusterctl move` takes it along.
func (f *Fleet) store(ctx context.Context, s *site, resource schema.GroupVersionResource, kind, name string, fields document) error {
	d := s.deployment
	client := f.client.Resource(resource).Namespace(d.Namespace)
	object, err := client.Get(ctx, name, metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	switch {
	case missing:
		object = &unstructured.Unstructured{}
		object.SetGroupVersionKind(resource.GroupVersion().WithKind(kind))
		object.SetName(name)
		object.SetLabels(map[string]string{ownLabel: fieldManager, clusterLabel: d.Spec.ClusterName})
		object.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: coreAPI.String(), Kind: "MachineDeployment", Name: d.Name, UID: d.UID}})
	case err != nil:
		return err
	case object.GetLabels()[ownLabel] != fieldManager:
		return fmt.Errorf("the %s %s/%s is not Simmer's, which needs its name; rename it", kind, d.Namespace, name)
	}
	changed := false
	for key, value := range fields {
		stored := object.Object[key]
		// The API server drops what is empty.
		if inner, isDocument := value.(document); stored != nil || !isDocument || len(inner) > 0 {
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
		return fmt.Errorf("writing the %s %s/%s: %w", kind, d.Namespace, name, redact.Error(err, s.quotable))
	}
	return nil
}

func (f *Fleet) discard(ctx context.Context, s *site, b bootstrap) error {
	resources := []schema.GroupVersionResource{secrets}
	if !b.isSecret() {
		resources = slices.Insert(resources, 0, kubeadmTemplates)
	}
	for _, resource := range resources {
		if err := f.client.Resource(resource).Namespace(s.deployment.Namespace).Delete(ctx, b.name(), metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}
