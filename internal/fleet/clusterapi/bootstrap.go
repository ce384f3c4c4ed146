package clusterapi

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

// cachedResult is the outcome of building bootstrap data. It saves building the same data again at each observation.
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

// bootstrapObjects are the contents of the objects that hold bootstrap data.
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
// The data has a stamp, unless that alone would take it past a limit.
func (f *Fleet) buildBootstrapData(
	ctx context.Context, s *deploymentState, join bootstrapRef, name string,
) (bootstrapObjects, error) {
	objects, err := f.buildBootstrapDataOf(ctx, s, s.pool.Config.Stamped(), join, name)
	if _, refused := errors.AsType[incompatibleError](err); refused {
		return f.buildBootstrapDataOf(ctx, s, s.pool.Config, join, name)
	}
	return objects, err
}

func (f *Fleet) buildBootstrapDataOf(
	ctx context.Context, s *deploymentState, source *render.Config, join bootstrapRef, name string,
) (objects bootstrapObjects, err error) {
	config, err := source.Standalone("")
	if err != nil {
		if _, named := source.Standalone("node"); named == nil {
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
		return objects, incompatiblef("%s, which joins a node to the cluster, "+
			"is missing from the namespace %s; put it back", join, s.deployment.Namespace)
	case err != nil:
		return objects, err
	case object.GetLabels()[managedByLabel] == fieldManager:
		return objects, incompatiblef("%s was made by Simmer, and the annotation %s no longer says from what; "+
			"point the template back to your own bootstrap data", join, recordAnnotation)
	case join.isSecret():
		var secret *corev1.Secret
		secret, err = decode[corev1.Secret](object)
		if err == nil {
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
		return objects, incompatiblef("the bootstrap data has %d bytes, and a Secret holds %d; "+
			"give large files a `source:` URL", size, corev1.MaxSecretSize)
	}
	return objects, err
}
