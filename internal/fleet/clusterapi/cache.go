package clusterapi

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/simmer-gitops/simmer/internal/kube/informer"
)

// namespaceCache holds the informers for Cluster API's objects in one namespace.
type namespaceCache struct {
	clusters *informer.Informer[*cluster]
	sets     *informer.Informer[*machineSet]
	machines *informer.Informer[*machine]
	stop     context.CancelFunc
}

// startInformer returns once the informer holds all objects that exist. ctx bounds that wait,
// and the informer runs until lifetime ends.
func startInformer[T metav1.Object](
	ctx, lifetime context.Context, o *Observer, resource schema.GroupVersionResource, namespace string,
	transform func(*unstructured.Unstructured) (T, error),
) (*informer.Informer[T], error) {
	client := o.client.Resource(resource).Namespace(namespace)
	// An informer retries for ever without saying why, so one plain request finds a missing permission first.
	if _, err := client.List(ctx, metav1.ListOptions{Limit: 1}); err != nil {
		return nil, err
	}
	started, err := informer.Start(lifetime, informer.Options[*unstructured.Unstructured, T]{
		Source:    informer.ListWatch(client, informer.Selector{}),
		Object:    &unstructured.Unstructured{},
		Transform: transform,
		OnChange:  func(_, _ T) { o.changed.Raise() },
		OnDelete:  func(T) { o.changed.Raise() },
	})
	if err != nil {
		return nil, err
	}
	if err := started.WaitForSync(ctx); err != nil {
		return nil, fmt.Errorf("listing %s: %w", resource.Resource, err)
	}
	return started, nil
}

// cacheFor starts the informers of a namespace the first time that it is asked for.
func (o *Observer) cacheFor(ctx context.Context, namespace string) (_ *namespaceCache, err error) {
	if cached := o.caches[namespace]; cached != nil {
		return cached, nil
	}
	lifetime, stop := context.WithCancel(o.ctx)
	defer func() {
		if err != nil {
			stop()
		}
	}()
	// MachineDeployments are always read from the API server. Their informer only signals that one has changed.
	_, err = startInformer(ctx, lifetime, o, deploymentResource, namespace, decode[metav1.PartialObjectMetadata])
	if err != nil {
		return nil, err
	}
	cached := &namespaceCache{stop: stop}
	cached.clusters, err = startInformer(ctx, lifetime, o, clusterResource, namespace, decode[cluster])
	if err != nil {
		return nil, err
	}
	cached.sets, err = startInformer(ctx, lifetime, o, machineSetResource, namespace, decode[machineSet])
	if err != nil {
		return nil, err
	}
	cached.machines, err = startInformer(ctx, lifetime, o, machineResource, namespace, decode[machine])
	if err != nil {
		return nil, err
	}
	o.caches[namespace] = cached
	return cached, nil
}

// objectsOf returns the objects that belong to a MachineDeployment, oldest first.
func objectsOf[T metav1.Object](cached *informer.Informer[T], deploymentName string) (objects []T) {
	for _, object := range cached.List() {
		if object.GetLabels()[deploymentLabel] == deploymentName {
			objects = append(objects, object)
		}
	}
	slices.SortFunc(objects, func(a, b T) int {
		byAge := a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time)
		return cmp.Or(byAge, cmp.Compare(a.GetName(), b.GetName()))
	})
	return objects
}
