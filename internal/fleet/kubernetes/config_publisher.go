package kubernetes

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"

	"github.com/simmer-gitops/simmer/internal/kube/informer"
	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/internal/wait"
)

// collectAfter is the age below which an unknown object is not deleted: another controller may have just written it.
const collectAfter = 5 * time.Minute

// configPublisher stores configs in Secrets, and encrypted in ConfigMaps for the agents. It deletes
// those that nothing uses any more. Only the loop's goroutine calls its methods.
type configPublisher struct {
	secrets    corev1client.SecretInterface
	configMaps corev1client.ConfigMapInterface
	options    Options
	// loader is given each config that is published, which saves reading it back.
	loader *configLoader
	key    nodeconfig.MasterKey
	// watched has the installation's Secrets and its ConfigMaps.
	watched []watchedObjects
	// complete has the Refs whose objects are all known to be there.
	complete sync.Map
}

type objectMetadata = *metav1.PartialObjectMetadata

// watchedObjects are the objects of one kind that hold configs.
type watchedObjects struct {
	client deleter
	// list reads an informer's cache.
	list func() []objectMetadata
}

func refOf(object objectMetadata) nodeconfig.Ref {
	return nodeconfig.Ref(object.Labels[nodeconfig.RefLabel])
}

// start gets the key, and watches the objects until ctx ends, so that the loop puts back one that is deleted.
func (c *configPublisher) start(ctx context.Context, changed wait.Signal) error {
	// This fails at once where an informer would try for ever.
	_, err := c.configMaps.List(ctx, metav1.ListOptions{Limit: 1})
	if err == nil {
		c.key, err = fetchMasterKey(ctx, c.secrets, c.options)
	}
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("%w; apply all of deploy/ in the controller's version", err)
	}
	if err != nil {
		return fmt.Errorf("keeping configs in the namespace %s: %w", nodeconfig.Namespace, err)
	}
	client, err := metadata.NewForConfig(c.options.Config)
	if err != nil {
		return err
	}
	ours := informer.Selector{Labels: nodeconfig.RefLabel + "," + ownerLabel + "=" + c.options.digest()}
	for resource, deleter := range map[string]deleter{"secrets": c.secrets, "configmaps": c.configMaps} {
		objects := client.Resource(corev1.SchemeGroupVersion.WithResource(resource)).Namespace(nodeconfig.Namespace)
		stored, err := informer.StartAndSync(ctx, informer.Options[objectMetadata, objectMetadata]{
			Source:    informer.ListWatch(objects, ours),
			Object:    &metav1.PartialObjectMetadata{},
			Transform: informer.Infallible(trimMetadata),
			OnDelete: func(object objectMetadata) {
				c.complete.Delete(refOf(object))
				changed.Raise()
			},
		})
		if err != nil {
			return err
		}
		c.watched = append(c.watched, watchedObjects{deleter, stored.List})
	}
	return nil
}

func trimMetadata(object objectMetadata) objectMetadata {
	object.ManagedFields = nil
	return object
}

// publish makes sure that configs can be loaded. It reports whether any was new to the loader.
func (c *configPublisher) publish(ctx context.Context, bundles ...*nodeconfig.Bundle) (news bool, err error) {
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for _, bundle := range bundles {
		ref := bundle.Ref()
		// Marking comes first, so that a deletion during the writes is not missed.
		if _, complete := c.complete.LoadOrStore(ref, true); complete {
			continue
		}
		group.Go(func() error {
			if err := c.store(ctx, bundle); err != nil {
				c.complete.Delete(ref)
				return fmt.Errorf("storing %s in the namespace %s: %w", bundle.Config.ID, nodeconfig.Namespace, err)
			}
			mu.Lock()
			defer mu.Unlock()
			news = news || c.loader.loaded[ref] == nil
			c.loader.loaded[ref] = bundle.Config
			return nil
		})
	}
	err = group.Wait()
	return news, err
}

// store writes whichever of a config's two copies does not load.
func (c *configPublisher) store(ctx context.Context, bundle *nodeconfig.Bundle) error {
	_, err := nodeconfig.Load(ctx, c.secrets, bundle.Ref())
	if isMissingOrDamaged(err) {
		err = writeObjects(ctx, c.secrets, bundle.Secrets, c.options.labels())
	}
	if err != nil {
		return err
	}
	_, err = nodeconfig.Decrypt(ctx, c.configMaps, bundle.Ref(), bundle.Key)
	if isMissingOrDamaged(err) {
		err = writeObjects(ctx, c.configMaps, bundle.ConfigMaps, c.options.labels())
	}
	return err
}

type deleter interface {
	Delete(ctx context.Context, name string, options metav1.DeleteOptions) error
}

type objectWriter[T any] interface {
	deleter
	Create(ctx context.Context, object T, options metav1.CreateOptions) (T, error)
}

func writeObjects[T metav1.Object](
	ctx context.Context, client objectWriter[T], encode func() ([]T, error), labels map[string]string,
) error {
	objects, err := encode()
	if err != nil {
		return err
	}
	for _, object := range objects {
		maps.Copy(object.GetLabels(), labels)
		_, err := client.Create(ctx, object, metav1.CreateOptions{})
		// What is left of a config that does not load cannot be trusted, nor changed in place.
		if apierrors.IsAlreadyExists(err) {
			if err = deleteObject(ctx, client, object.GetName()); err == nil {
				_, err = client.Create(ctx, object, metav1.CreateOptions{})
			}
		}
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return nil
}

func deleteObject(ctx context.Context, client deleter, name string) error {
	if err := client.Delete(ctx, name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// collectGarbage deletes the configs that are not in use.
func (c *configPublisher) collectGarbage(ctx context.Context, used map[nodeconfig.Ref]bool) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for _, objects := range c.watched {
		for _, object := range objects.list() {
			ref := refOf(object)
			mayBeAnothers := c.loader.loaded[ref] == nil && time.Since(object.CreationTimestamp.Time) <= collectAfter
			if !used[ref] && !mayBeAnothers {
				c.complete.Delete(ref)
				group.Go(func() error { return deleteObject(ctx, objects.client, object.Name) })
			}
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for ref := range c.loader.loaded {
		if !used[ref] {
			c.complete.Delete(ref)
			delete(c.loader.loaded, ref)
		}
	}
	return nil
}
