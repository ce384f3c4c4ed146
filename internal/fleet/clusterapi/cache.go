package clusterapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// namespaceCache follows Cluster API's objects in one namespace.
type namespaceCache struct {
	clusters, sets, machines cache.Store
	stop                     context.CancelFunc
}

// follow returns once the store holds all that exists. It is kept current until alive ends.
func follow[T any](ctx, alive context.Context, o *Observer, resource schema.GroupVersionResource, namespace string) (cache.Store, error) {
	client := o.client.Resource(resource).Namespace(namespace)
	// An informer would try for ever, and not say why.
	if _, err := client.List(ctx, metav1.ListOptions{Limit: 1}); err != nil {
		return nil, err
	}
	informer := cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return client.Watch(ctx, options)
		},
	}, &unstructured.Unstructured{}, 0, nil)
	trimming := informer.SetTransform(func(object any) (any, error) {
		if raw, isRaw := object.(*unstructured.Unstructured); isRaw {
			return decode[T](raw)
		}
		return object, nil
	})
	quieting := informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, reflector *cache.Reflector, err error) {
		if alive.Err() == nil {
			cache.DefaultWatchErrorHandler(ctx, reflector, err)
		}
	})
	handler, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(any) { o.changed.Raise() }, UpdateFunc: func(any, any) { o.changed.Raise() }, DeleteFunc: func(any) { o.changed.Raise() },
	})
	if err = errors.Join(trimming, quieting, err); err != nil {
		return nil, err
	}
	go informer.RunWithContext(alive)
	if !cache.WaitFor(ctx, "", handler.HasSyncedChecker()) {
		return nil, fmt.Errorf("listing %s: %w", resource.Resource, context.Cause(ctx))
	}
	return informer.GetStore(), nil
}

func (o *Observer) cacheFor(ctx context.Context, namespace string) (cached *namespaceCache, err error) {
	if cached = o.caches[namespace]; cached != nil {
		return cached, nil
	}
	alive, stop := context.WithCancel(o.ctx)
	defer func() {
		if err != nil {
			stop()
		}
	}()
	cached = &namespaceCache{stop: stop}
	// These are followed only for the signal.
	if _, err = follow[metav1.PartialObjectMetadata](ctx, alive, o, deploymentResource, namespace); err != nil {
		return nil, err
	}
	if cached.clusters, err = follow[cluster](ctx, alive, o, clusterResource, namespace); err != nil {
		return nil, err
	}
	if cached.sets, err = follow[machineSet](ctx, alive, o, machineSetResource, namespace); err != nil {
		return nil, err
	}
	if cached.machines, err = follow[machine](ctx, alive, o, machineResource, namespace); err != nil {
		return nil, err
	}
	o.caches[namespace] = cached
	return cached, nil
}

// objectsOf returns a MachineDeployment's objects, oldest first.
func objectsOf[T metav1.Object](store cache.Store, to string) (objects []T) {
	for _, item := range store.List() {
		if object := item.(T); object.GetLabels()[deploymentLabel] == to {
			objects = append(objects, object)
		}
	}
	slices.SortFunc(objects, func(a, b T) int {
		return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
	})
	return objects
}
