package openshift

import (
	"context"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/simmer-gitops/simmer/internal/kube/informer"
)

// startInformers signals each change in the cluster. Their caches are never read, so no decision rests on stale data.
func (f *Fleet) startInformers(ctx context.Context) error {
	resources := []schema.GroupVersionResource{
		poolResource(), configResource(), policyResource(), configNodeResource(), nodeResource(),
	}
	for _, resource := range resources {
		if resource == configNodeResource() && !f.serves(ctx, resource) {
			continue
		}
		_, err := informer.Start(ctx, informer.Options[*metav1.PartialObjectMetadata, *metav1.PartialObjectMetadata]{
			Source:    informer.ListWatch(f.metadata.Resource(resource), informer.Selector{}),
			Object:    &metav1.PartialObjectMetadata{},
			Transform: informer.Infallible(withoutManagedFields),
			OnChange: func(before, after *metav1.PartialObjectMetadata) {
				if resource != nodeResource() || !isHeartbeat(before, after) {
					f.changed.Raise()
				}
			},
			OnDelete: func(*metav1.PartialObjectMetadata) { f.changed.Raise() },
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func withoutManagedFields(object *metav1.PartialObjectMetadata) *metav1.PartialObjectMetadata {
	object.ManagedFields = nil
	return object
}

// isHeartbeat reports whether an update of a Node has left its labels and annotations as they were.
func isHeartbeat(before, after *metav1.PartialObjectMetadata) bool {
	return before != nil && maps.Equal(before.Annotations, after.Annotations) && maps.Equal(before.Labels, after.Labels)
}

func (c clients) serves(ctx context.Context, resource schema.GroupVersionResource) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := c.metadata.Resource(resource).List(ctx, metav1.ListOptions{Limit: 1})
	return !apierrors.IsNotFound(err)
}
