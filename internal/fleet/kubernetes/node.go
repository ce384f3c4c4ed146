package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

const (
	// holdAnnotation keeps Simmer off a Node, whatever its value.
	holdAnnotation = "simmer.dev/hold"
	// cordonAnnotation names the installation that cordoned a Node. It comes and goes in the same write as the cordon.
	cordonAnnotation = "simmer.dev/cordoned-by"
)

// clusterNode is what is kept of a Node.
type clusterNode struct {
	metav1.ObjectMeta
	nodeStatus
}

type nodeStatus struct {
	ready, cordoned, held bool
	holdReason            string
	// cordonOwner is the value of cordonAnnotation.
	cordonOwner string
	// otherCordon is a field manager besides Simmer that has cordoned the Node.
	otherCordon string
	bootID      string
	machineID   string
	allocatable resources
	// unreadySince is in seconds since 1970, and 0 while the Node is Ready.
	unreadySince int64
}

func trimNode(node *corev1.Node) *clusterNode {
	n := &clusterNode{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, UID: node.UID, ResourceVersion: node.ResourceVersion, Labels: node.Labels, CreationTimestamp: node.CreationTimestamp},
		nodeStatus: nodeStatus{
			cordoned: node.Spec.Unschedulable, cordonOwner: node.Annotations[cordonAnnotation],
			bootID: node.Status.NodeInfo.BootID, machineID: node.Status.NodeInfo.MachineID, allocatable: resourcesOf(node.Status.Allocatable),
		},
	}
	n.holdReason, n.held = node.Annotations[holdAnnotation]
	since := node.CreationTimestamp
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			if n.ready = condition.Status == corev1.ConditionTrue; !condition.LastTransitionTime.IsZero() {
				since = condition.LastTransitionTime
			}
		}
	}
	if !n.ready {
		n.unreadySince = since.Unix()
	}
	for _, entry := range node.ManagedFields {
		if n.cordoned && entry.Manager != fieldManager && managesCordon(entry) {
			n.otherCordon = entry.Manager
		}
	}
	return n
}

func managesCordon(entry metav1.ManagedFieldsEntry) bool {
	var fields struct {
		Spec struct {
			Unschedulable *struct{} `json:"f:unschedulable"`
		} `json:"f:spec"`
	}
	return entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) == nil && fields.Spec.Unschedulable != nil
}

// cordonedBy reports whether the Node is cordoned by that installation, and by nobody else.
func (n *clusterNode) cordonedBy(owner string) bool {
	return n.cordoned && n.cordonOwner == owner && n.otherCordon == ""
}

// down says why the Node is out of service, if that is not the owner's doing.
func (n *clusterNode) down(owner string, changing bool) fleet.Reason {
	switch {
	case n.cordoned && !n.cordonedBy(owner):
		return fleet.Reason{
			Kind:    fleet.Cordoned,
			Message: "cordoned by " + cmp.Or(n.otherCordon, n.cordonOwner, "somebody else"),
			Until:   "`kubectl uncordon " + n.Name + "`",
		}
	case !n.ready && !changing:
		return fleet.Reason{Kind: fleet.NotReady, Message: "not Ready", Since: time.Unix(n.unreadySince, 0)}
	}
	return fleet.Reason{}
}

// cordon fails with a conflict if the Node has changed since it was read. So does uncordon.
func (c clients) cordon(ctx context.Context, n *clusterNode, owner string) (*clusterNode, error) {
	return c.patchNode(ctx, n, &owner, new(true))
}

// uncordon takes the owner's mark off a Node, and with it the cordon unless somebody else wants that.
func (c clients) uncordon(ctx context.Context, n *clusterNode, owner string) (*clusterNode, error) {
	if n.cordonedBy(owner) {
		return c.patchNode(ctx, n, nil, new(false))
	}
	if n.otherCordon != "" {
		return c.handOverCordon(ctx, n)
	}
	return c.patchNode(ctx, n, nil, nil)
}

// handOverCordon also gives up our share in the field. Otherwise the cordon would
// outlast the other manager's, if that lifts its own by no longer applying it.
func (c clients) handOverCordon(ctx context.Context, n *clusterNode) (*clusterNode, error) {
	whole, err := c.core.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return c.patchNode(ctx, n, nil, nil, slices.DeleteFunc(whole.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == fieldManager })...)
}

// patchNode removes the mark if that is nil, and leaves the cordon as it is if that is nil.
// Any managers replace those of the Node.
func (c clients) patchNode(ctx context.Context, n *clusterNode, cordonOwner *string, cordoned *bool, managers ...metav1.ManagedFieldsEntry) (*clusterNode, error) {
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
	patch.Metadata.ResourceVersion, patch.Metadata.Annotations = n.ResourceVersion, map[string]*string{cordonAnnotation: cordonOwner}
	patch.Metadata.ManagedFields, patch.Spec.Unschedulable = managers, cordoned
	data, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	patched, err := c.core.CoreV1().Nodes().Patch(ctx, n.Name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: fieldManager})
	if err != nil {
		return nil, err
	}
	return trimNode(patched), nil
}
