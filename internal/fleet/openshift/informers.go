package openshift

import (
	"context"
	"errors"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
)

// startInformers signals each change. Nothing is read from these caches, so that no decision rests on a stale one.
func (f *Fleet) startInformers(ctx context.Context) error {
	for _, resource := range []schema.GroupVersionResource{poolResource(), configResource(), policyResource(), configNodeResource(), nodeResource()} {
		if resource == configNodeResource() && !f.serves(ctx, resource) {
			continue
		}
		informer := metadatainformer.NewFilteredMetadataInformer(f.metadata, resource, "", 0, nil, nil).Informer()
		trimming := informer.SetTransform(func(object any) (any, error) {
			if partial, ok := object.(*metav1.PartialObjectMetadata); ok {
				partial.ManagedFields = nil
			}
			return object, nil
		})
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { f.changed.Raise() },
			DeleteFunc: func(any) { f.changed.Raise() },
			UpdateFunc: func(before, after any) {
				// A Node's heartbeats say nothing new.
				a, b := before.(metav1.Object), after.(metav1.Object)
				if resource != nodeResource() || !maps.Equal(a.GetAnnotations(), b.GetAnnotations()) || !maps.Equal(a.GetLabels(), b.GetLabels()) {
					f.changed.Raise()
				}
			},
		})
		if err := errors.Join(trimming, err); err != nil {
			return err
		}
		f.running.Go(func() { informer.RunWithContext(ctx) })
	}
	return nil
}

func (c clients) serves(ctx context.Context, resource schema.GroupVersionResource) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := c.metadata.Resource(resource).List(ctx, metav1.ListOptions{Limit: 1})
	return !apierrors.IsNotFound(err)
}
