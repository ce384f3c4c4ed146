// Package informer runs client-go informers with typed handlers and a typed cache.
package informer

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// Client is the part of a typed, dynamic or metadata client that an informer needs.
type Client[List runtime.Object] interface {
	List(ctx context.Context, options metav1.ListOptions) (List, error)
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// Selector narrows what is listed and watched. The zero Selector takes every object.
type Selector struct {
	Labels, Fields string
}

// ListWatch returns the source of an informer for a client's objects.
func ListWatch[List runtime.Object](client Client[List], selector Selector) *cache.ListWatch {
	narrow := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector = selector.Labels
		options.FieldSelector = selector.Fields
		return options
	}
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, narrow(options))
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return client.Watch(ctx, narrow(options))
		},
	}
}

// Options describe an informer that receives objects of the type Raw, and caches them as Cached.
type Options[Raw runtime.Object, Cached metav1.Object] struct {
	Source cache.ListerWatcher
	// Object is an empty object of the type that Source returns.
	Object Raw
	// Transform keeps what is needed of an object. It may be nil if Raw and Cached are the same type.
	Transform func(Raw) (Cached, error)
	// Indexes give an object's value in each index, by the name of the index.
	Indexes map[string]func(Cached) string

	// OnChange gets a nil before for an object that is new to the cache. It may be nil.
	OnChange func(before, after Cached)
	// OnDelete gets the last known state of the object, even if the watch missed the deletion. It may be nil.
	OnDelete func(Cached)
}

// Infallible makes a Transform of a function that cannot fail.
func Infallible[Raw, Cached any](transform func(Raw) Cached) func(Raw) (Cached, error) {
	return func(raw Raw) (Cached, error) { return transform(raw), nil }
}

// Informer is a running informer. The objects that it returns are shared, and must not be changed.
type Informer[Cached metav1.Object] struct {
	indexer cache.Indexer
	synced  cache.DoneChecker
}

// Start runs an informer until ctx ends. There is no way to wait for it to stop: it writes
// nothing, and can be asleep in a back-off for a long time.
func Start[Raw runtime.Object, Cached metav1.Object](
	ctx context.Context, options Options[Raw, Cached],
) (*Informer[Cached], error) {
	shared := cache.NewSharedIndexInformer(options.Source, options.Object, 0, options.indexers())
	transformErr := shared.SetTransform(options.transform)
	quietErr := shared.SetWatchErrorHandlerWithContext(func(watching context.Context, r *cache.Reflector, err error) {
		// A watch that our own stop cuts short is not worth a line in the log.
		if ctx.Err() == nil {
			cache.DefaultWatchErrorHandler(watching, r, err)
		}
	})
	handler, handlerErr := shared.AddEventHandler(options.handlers())
	if err := errors.Join(transformErr, quietErr, handlerErr); err != nil {
		return nil, err
	}
	go shared.RunWithContext(ctx)
	return &Informer[Cached]{indexer: shared.GetIndexer(), synced: handler.HasSyncedChecker()}, nil
}

// StartAndSync is Start followed by WaitForSync, under the same context.
func StartAndSync[Raw runtime.Object, Cached metav1.Object](
	ctx context.Context, options Options[Raw, Cached],
) (*Informer[Cached], error) {
	started, err := Start(ctx, options)
	if err != nil {
		return nil, err
	}
	return started, started.WaitForSync(ctx)
}

func (o Options[Raw, Cached]) transform(object any) (any, error) {
	// client-go can pass an object that has already been transformed.
	raw, isRaw := object.(Raw)
	if !isRaw || o.Transform == nil {
		return object, nil
	}
	return o.Transform(raw)
}

func (o Options[Raw, Cached]) indexers() cache.Indexers {
	indexers := cache.Indexers{}
	for name, valueOf := range o.Indexes {
		indexers[name] = func(object any) ([]string, error) { return []string{valueOf(object.(Cached))}, nil }
	}
	return indexers
}

func (o Options[Raw, Cached]) handlers() cache.ResourceEventHandlerFuncs {
	var handlers cache.ResourceEventHandlerFuncs
	if o.OnChange != nil {
		var none Cached
		handlers.AddFunc = func(object any) { o.OnChange(none, object.(Cached)) }
		handlers.UpdateFunc = func(before, after any) { o.OnChange(before.(Cached), after.(Cached)) }
	}
	if o.OnDelete != nil {
		handlers.DeleteFunc = func(object any) {
			if tombstone, missed := object.(cache.DeletedFinalStateUnknown); missed {
				object = tombstone.Obj
			}
			if cached, known := object.(Cached); known {
				o.OnDelete(cached)
			}
		}
	}
	return handlers
}

// WaitForSync returns once the cache and OnChange have had every object that existed at the start.
// If ctx ends first, it returns the cause, and the informer runs on.
func (i *Informer[Cached]) WaitForSync(ctx context.Context) error {
	if !cache.WaitFor(ctx, "", i.synced) {
		return context.Cause(ctx)
	}
	return nil
}

// Get returns nil if there is no such object. The namespace is "" for an object that has none.
func (i *Informer[Cached]) Get(namespace, name string) Cached {
	key := cache.NewObjectName(namespace, name).String()
	object, _, _ := i.indexer.GetByKey(key) // A store in memory has no errors.
	cached, _ := object.(Cached)
	return cached
}

// List returns all objects, in no order.
func (i *Informer[Cached]) List() []Cached { return typed[Cached](i.indexer.List()) }

// ByIndex returns the objects that have a value in one of the Indexes, in no order.
func (i *Informer[Cached]) ByIndex(index, value string) []Cached {
	objects, _ := i.indexer.ByIndex(index, value) // It fails only for an index that was not declared.
	return typed[Cached](objects)
}

func typed[Cached any](objects []any) []Cached {
	cached := make([]Cached, len(objects))
	for i, object := range objects {
		cached[i] = object.(Cached)
	}
	return cached
}
