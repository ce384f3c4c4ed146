package kubernetes

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientset "k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/render"
)

const (
	// missingFor is how long a config that was not found is not looked for again.
	missingFor = time.Minute
	// collectAfter spares Secrets that another controller has only just written.
	collectAfter = 5 * time.Minute
)

// configs are the configs in the cluster's Secrets. Only the loop's goroutine calls its methods.
type configs struct {
	secrets corev1client.SecretInterface
	options Options
	key     nodeconfig.Key
	loaded  map[nodeconfig.Ref]*render.Config
	missing map[nodeconfig.Ref]time.Time
	// stored has the metadata of the installation's Secrets.
	stored cache.Store
	// whole has the Refs whose Secrets are all known to be there.
	whole sync.Map
}

func newConfigs(core clientset.Interface, options Options) *configs {
	return &configs{
		secrets: core.CoreV1().Secrets(nodeconfig.Namespace), options: options,
		loaded: map[nodeconfig.Ref]*render.Config{}, missing: map[nodeconfig.Ref]time.Time{},
	}
}

type secretMetadata = *metav1.PartialObjectMetadata

func refOf(secret secretMetadata) nodeconfig.Ref {
	return nodeconfig.Ref(secret.Labels[nodeconfig.RefLabel])
}

// followSecrets gets the key, and has the loop put back a Secret that is deleted.
func (f *Fleet) followSecrets() error {
	if err := f.configs.fetchKey(f.ctx); err != nil {
		return fmt.Errorf("keeping configs in the namespace %s: %w", nodeconfig.Namespace, err)
	}
	client, err := metadata.NewForConfig(f.options.Config)
	if err != nil {
		return err
	}
	informer := metadatainformer.NewFilteredMetadataInformer(client, corev1.SchemeGroupVersion.WithResource("secrets"), nodeconfig.Namespace, 0, nil,
		func(options *metav1.ListOptions) {
			options.LabelSelector = nodeconfig.RefLabel + "," + ownerLabel + "=" + f.options.digest()
		}).Informer()
	f.configs.stored = informer.GetStore()
	return feed[secretMetadata, secretMetadata]{
		trim:    func(secret secretMetadata) secretMetadata { return secret },
		changed: func(_, _ secretMetadata) {},
		deleted: func(secret secretMetadata) {
			f.configs.whole.Delete(refOf(secret))
			f.changed.Raise()
		},
	}.run(f.Observer, informer)
}

// fetchKey makes the key if there is none. A new key costs no more than new names for the configs.
func (c *configs) fetchKey(ctx context.Context) error {
	name := c.options.recordName()
	secret, err := c.secrets.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		secret, err = c.secrets.Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: c.options.labels()},
			Immutable:  new(true), Data: map[string][]byte{"key": []byte(rand.Text())},
		}, metav1.CreateOptions{})
	}
	if apierrors.IsAlreadyExists(err) {
		secret, err = c.secrets.Get(ctx, name, metav1.GetOptions{})
	}
	if err != nil {
		return err
	}
	if c.key = secret.Data["key"]; len(c.key) == 0 {
		return fmt.Errorf("the Secret %s has no key; delete it", name)
	}
	return nil
}

// get returns nil for a config that is not in the cluster.
func (c *configs) get(ctx context.Context, ref nodeconfig.Ref) (*render.Config, error) {
	if config := c.loaded[ref]; config != nil || ref == "" || time.Since(c.missing[ref]) < missingFor {
		return config, nil
	}
	bundle, err := nodeconfig.Load(ctx, c.secrets, ref)
	switch {
	case isMissingOrDamaged(err):
		maps.DeleteFunc(c.missing, func(_ nodeconfig.Ref, at time.Time) bool { return time.Since(at) >= missingFor })
		c.missing[ref] = time.Now()
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading the config that a node is on: %w", err)
	}
	c.loaded[ref] = bundle.Config
	return bundle.Config, nil
}

func isMissingOrDamaged(err error) bool {
	return apierrors.IsNotFound(err) || errors.Is(err, nodeconfig.ErrDamaged)
}

// publish makes sure that agents can load a config.
func (c *configs) publish(ctx context.Context, config *render.Config) (nodeconfig.Reference, error) {
	reference := c.key.Refer(config)
	// Marking comes first, so that a deletion during the writes is not missed.
	if _, whole := c.whole.LoadOrStore(reference.Ref, true); whole {
		return reference, nil
	}
	_, err := nodeconfig.Load(ctx, c.secrets, reference.Ref)
	if isMissingOrDamaged(err) {
		err = c.write(ctx, &nodeconfig.Bundle{Config: config, Key: c.key})
	}
	if err != nil {
		c.whole.Delete(reference.Ref)
		return reference, fmt.Errorf("storing %s in the namespace %s: %w", config.ID, nodeconfig.Namespace, err)
	}
	c.loaded[reference.Ref] = config
	return reference, nil
}

func (c *configs) write(ctx context.Context, bundle *nodeconfig.Bundle) error {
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

func (c *configs) delete(ctx context.Context, name string) error {
	if err := c.secrets.Delete(ctx, name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// collect deletes the configs that are not in use.
func (c *configs) collect(ctx context.Context, used map[nodeconfig.Ref]bool) error {
	for _, item := range c.stored.List() {
		secret := item.(secretMetadata)
		if ref := refOf(secret); !used[ref] && (c.loaded[ref] != nil || time.Since(secret.CreationTimestamp.Time) > collectAfter) {
			c.whole.Delete(ref)
			if err := c.delete(ctx, secret.Name); err != nil {
				return err
			}
		}
	}
	maps.DeleteFunc(c.loaded, func(ref nodeconfig.Ref, _ *render.Config) bool {
		if !used[ref] {
			c.whole.Delete(ref)
		}
		return !used[ref]
	})
	return nil
}
