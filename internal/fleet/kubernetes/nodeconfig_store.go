package kubernetes

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
)

// fetch reads an object from the API server, and corrects the mirror by it. It returns nil if there is none.
func fetch[Raw any, Kept interface {
	metav1.Object
	comparable
}](m *objectCache[Kept], name string, trim func(Raw) Kept, get func(name string) (Raw, error)) (Kept, error) {
	var none Kept
	known := m.get(name)
	raw, err := get(name)
	if err == nil {
		kept := trim(raw)
		m.addFromResponse(kept)
		return kept, nil
	}
	if !apierrors.IsNotFound(err) {
		return none, err
	}
	if known != none {
		m.remove(known)
	}
	return none, nil
}

func (f *Fleet) fetchNode(ctx context.Context, name string) (*clusterNode, error) {
	return fetch(&f.cluster.nodes, name, trimNode, func(name string) (*corev1.Node, error) {
		return f.core.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	})
}

func (f *Fleet) fetchObject(ctx context.Context, name string) (*nodeconfig.NodeConfig, error) {
	return fetch(&f.cluster.nodeConfigs, name, trimNodeConfig, func(name string) (*nodeconfig.NodeConfig, error) {
		return f.nodeConfigs.Get(ctx, name, metav1.GetOptions{})
	})
}

// writeSpec changes a NodeConfig, and fails with a conflict if it has changed since it was read.
// edit must replace what the spec points to, and not change it.
func (f *Fleet) writeSpec(ctx context.Context, nodeConfig *nodeconfig.NodeConfig, edit func(*nodeconfig.Spec)) error {
	next := &nodeconfig.NodeConfig{ObjectMeta: nodeConfig.ObjectMeta, Spec: nodeConfig.Spec}
	edit(&next.Spec)
	if next.Spec.VerifiedGroup = nodeConfig.VerifiedGroup(); nodeConfig.Answered() {
		next.Spec.AskedAt = time.Now().UTC()
	}
	written, err := f.nodeConfigs.Update(ctx, next, metav1.UpdateOptions{FieldManager: fieldManager})
	if err != nil {
		return err
	}
	f.cluster.nodeConfigs.addFromResponse(trimNodeConfig(written))
	return nil
}

// writeClaim is writeSpec for the claim alone.
func (f *Fleet) writeClaim(ctx context.Context, nodeConfig *nodeconfig.NodeConfig, edit func(*nodeconfig.Claim)) error {
	return f.writeSpec(ctx, nodeConfig, func(spec *nodeconfig.Spec) {
		spec.Claim = new(*spec.Claim)
		edit(spec.Claim)
	})
}

// withdrawClaim returns an edit that makes sure that no assignment of that ID is carried out.
func withdrawClaim(id string) func(*nodeconfig.Spec) {
	return func(spec *nodeconfig.Spec) {
		claim := nodeconfig.Claim{ID: id, Since: time.Now().UTC()}
		if spec.Claim != nil && spec.Claim.ID == id {
			claim = *spec.Claim
		}
		claim.Withdrawn = true
		spec.Claim, spec.Assignment = &claim, nil
	}
}
