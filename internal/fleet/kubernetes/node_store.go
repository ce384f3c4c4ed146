package kubernetes

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// nodeStore makes every write to a Node.
type nodeStore struct {
	cordoner
	cache *objectCache[*clusterNode]
}

// fetch returns nil if there is no such Node.
func (s *nodeStore) fetch(ctx context.Context, name string) (*clusterNode, error) {
	return fetch(s.cache, name, trimNode, func(name string) (*corev1.Node, error) {
		return s.client.Get(ctx, name, metav1.GetOptions{})
	})
}

// delete fails with a conflict if another Node has taken the name.
func (s *nodeStore) delete(ctx context.Context, n *clusterNode) error {
	err := s.client.Delete(ctx, n.Name, *metav1.NewPreconditionDeleteOptions(string(n.UID)))
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// cordoner cordons and uncordons, and needs no cache. Each method returns the Node as it
// has become, and fails with a conflict if the Node has changed since it was read.
type cordoner struct {
	client corev1client.NodeInterface
}

// cordonPatch is a change to a Node's cordon.
type cordonPatch struct {
	// owner is the new value of cordonAnnotation. Nil removes the annotation.
	owner *string
	// unschedulable is left as it is if nil, and so are managedFields.
	unschedulable *bool
	managedFields []metav1.ManagedFieldsEntry
}

func (c cordoner) cordon(ctx context.Context, n *clusterNode, owner string) (*clusterNode, error) {
	return c.patch(ctx, n, cordonPatch{owner: &owner, unschedulable: new(true)})
}

// annotate names the owner on a Node without cordoning it.
func (c cordoner) annotate(ctx context.Context, n *clusterNode, owner string) (*clusterNode, error) {
	return c.patch(ctx, n, cordonPatch{owner: &owner})
}

// uncordon takes the owner's annotation off a Node, and with it the cordon unless somebody else wants that.
func (c cordoner) uncordon(ctx context.Context, n *clusterNode, owner string) (*clusterNode, error) {
	if n.cordonedBy(owner) {
		return c.patch(ctx, n, cordonPatch{unschedulable: new(false)})
	}
	if n.otherCordon != "" {
		return c.handOver(ctx, n)
	}
	return c.patch(ctx, n, cordonPatch{})
}

// handOver leaves the cordon to another field manager, and gives up our share in the field. Otherwise
// the cordon would outlast the other manager's, if that lifts its own by no longer applying it.
func (c cordoner) handOver(ctx context.Context, n *clusterNode) (*clusterNode, error) {
	whole, err := c.client.Get(ctx, n.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	others := slices.DeleteFunc(whole.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == fieldManager
	})
	return c.patch(ctx, n, cordonPatch{managedFields: others})
}

func (c cordoner) patch(ctx context.Context, n *clusterNode, change cordonPatch) (*clusterNode, error) {
	var patch struct {
		Metadata struct {
			ResourceVersion string                      `json:"resourceVersion"`
			Annotations     map[string]*string          `json:"annotations"`
			ManagedFields   []metav1.ManagedFieldsEntry `json:"managedFields,omitempty"`
		} `json:"metadata"`
		Spec struct {
			Unschedulable *bool `json:"unschedulable,omitempty"`
		} `json:"spec"`
	}
	patch.Metadata.ResourceVersion = n.ResourceVersion
	patch.Metadata.Annotations = map[string]*string{cordonAnnotation: change.owner}
	patch.Metadata.ManagedFields = change.managedFields
	patch.Spec.Unschedulable = change.unschedulable
	data, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	options := metav1.PatchOptions{FieldManager: fieldManager}
	patched, err := c.client.Patch(ctx, n.Name, types.MergePatchType, data, options)
	if err != nil {
		return nil, err
	}
	return trimNode(patched), nil
}
