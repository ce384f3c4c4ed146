package kubernetes

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"

	"github.com/simmer-gitops/simmer/internal/kube/informer"
	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/internal/wait"
	"github.com/simmer-gitops/simmer/render"
)

// collectAfter is the age below which an unknown Secret is not deleted: another controller may have just written it.
const collectAfter = 5 * time.Minute

// configPublisher stores configs in Secrets for the agents, and deletes those that
// nothing uses any more. Only the loop's goroutine calls its methods.
type configPublisher struct {
	secrets corev1client.SecretInterface
	options Options
	// loader is given each config that is published, which saves reading it back.
	loader *configLoader
	key    nodeconfig.Key
	// listStored returns the metadata of the installation's Secrets, from an informer.
	listStored func() []secretMetadata
	// complete has the Refs whose Secrets are all known to be there.
	complete sync.Map
}

type secretMetadata = *metav1.PartialObjectMetadata

func refOf(secret secretMetadata) nodeconfig.Ref {
	return nodeconfig.Ref(secret.Labels[nodeconfig.RefLabel])
}

// start gets the key, and watches the Secrets until ctx ends, so that the loop puts back one that is deleted.
func (c *configPublisher) start(ctx context.Context, changed wait.Signal) error {
	if err := c.fetchKey(ctx); err != nil {
		return fmt.Errorf("keeping configs in the namespace %s: %w", nodeconfig.Namespace, err)
	}
	client, err := metadata.NewForConfig(c.options.Config)
	if err != nil {
		return err
	}
	secrets := client.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(nodeconfig.Namespace)
	ours := informer.Selector{Labels: nodeconfig.RefLabel + "," + ownerLabel + "=" + c.options.digest()}
	stored, err := informer.StartAndSync(ctx, informer.Options[secretMetadata, secretMetadata]{
		Source: informer.ListWatch(secrets, ours),
		Object: &metav1.PartialObjectMetadata{},
		OnDelete: func(secret secretMetadata) {
			c.complete.Delete(refOf(secret))
			changed.Raise()
		},
	})
	if err != nil {
		return err
	}
	c.listStored = stored.List
	return nil
}

// fetchKey makes the key if there is none. A new key costs no more than new names for the configs.
func (c *configPublisher) fetchKey(ctx context.Context) error {
	name := c.options.recordName()
	secret, err := c.secrets.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		secret, err = c.secrets.Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: c.options.labels()},
			Immutable:  new(true),
			Data:       map[string][]byte{"key": []byte(rand.Text())},
		}, metav1.CreateOptions{})
	}
	if apierrors.IsAlreadyExists(err) {
		secret, err = c.secrets.Get(ctx, name, metav1.GetOptions{})
	}
	if err != nil {
		return err
	}
	c.key = secret.Data["key"]
	if len(c.key) == 0 {
		return fmt.Errorf("the Secret %s has no key; delete it", name)
	}
	return nil
}

// publish makes sure that agents can load a config.
func (c *configPublisher) publish(ctx context.Context, config *render.Config) (nodeconfig.Reference, error) {
	reference := c.key.Refer(config)
	// Marking comes first, so that a deletion during the writes is not missed.
	if _, complete := c.complete.LoadOrStore(reference.Ref, true); complete {
		return reference, nil
	}
	_, err := nodeconfig.Load(ctx, c.secrets, reference.Ref)
	if isMissingOrDamaged(err) {
		err = c.write(ctx, &nodeconfig.Bundle{Config: config, Key: c.key})
	}
	if err != nil {
		c.complete.Delete(reference.Ref)
		return reference, fmt.Errorf("storing %s in the namespace %s: %w", config.ID, nodeconfig.Namespace, err)
	}
	c.loader.loaded[reference.Ref] = config
	return reference, nil
}

func (c *configPublisher) write(ctx context.Context, bundle *nodeconfig.Bundle) error {
	secrets, err := bundle.Secrets()
	if err != nil {
		return err
	}
	for _, secret := range secrets {
		maps.Copy(secret.Labels, c.options.labels())
		_, err := c.secrets.Create(ctx, secret, metav1.CreateOptions{})
		// What is left of a config that does not load cannot be trusted, nor changed in place.
		if apierrors.IsAlreadyExists(err) {
			if err = c.delete(ctx, secret.Name); err == nil {
				_, err = c.secrets.Create(ctx, secret, metav1.CreateOptions{})
			}
		}
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return nil
}

func (c *configPublisher) delete(ctx context.Context, name string) error {
	if err := c.secrets.Delete(ctx, name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// collectGarbage deletes the configs that are not in use.
func (c *configPublisher) collectGarbage(ctx context.Context, used map[nodeconfig.Ref]bool) error {
	for _, secret := range c.listStored() {
		ref := refOf(secret)
		mayBeAnothers := c.loader.loaded[ref] == nil && time.Since(secret.CreationTimestamp.Time) <= collectAfter
		if used[ref] || mayBeAnothers {
			continue
		}
		c.complete.Delete(ref)
		if err := c.delete(ctx, secret.Name); err != nil {
			return err
		}
	}
	for ref := range c.loader.loaded {
		if !used[ref] {
			c.complete.Delete(ref)
			delete(c.loader.loaded, ref)
		}
	}
	return nil
}
