package kubernetes

import (
	"context"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// nodeConfigClient is the part of nodeconfig.Client that the controller writes with.
type nodeConfigClient interface {
	Get(context.Context, string, metav1.GetOptions) (*nodeconfig.NodeConfig, error)
	Create(context.Context, *nodeconfig.NodeConfig, metav1.CreateOptions) (*nodeconfig.NodeConfig, error)
	Update(context.Context, *nodeconfig.NodeConfig, metav1.UpdateOptions) (*nodeconfig.NodeConfig, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

// nodeConfigStore makes every write to a NodeConfig, but for its status, which is the agent's.
type nodeConfigStore struct {
	client  nodeConfigClient
	options Options
	cache   *objectCache[*nodeconfig.NodeConfig]
}

// specEdit changes a copy of a spec. It must replace what the spec points to, since that is shared with the cache.
type specEdit func(*nodeconfig.Spec)

// trimNodeConfig drops what is only for people. An update that has no managed fields keeps those that are there.
func trimNodeConfig(nodeConfig *nodeconfig.NodeConfig) *nodeconfig.NodeConfig {
	nodeConfig.ManagedFields = nil
	nodeConfig.Status.Conditions = nil
	return nodeConfig
}

// fetch returns nil if there is no such NodeConfig.
func (s *nodeConfigStore) fetch(ctx context.Context, name string) (*nodeconfig.NodeConfig, error) {
	return fetch(s.cache, name, trimNodeConfig, func(name string) (*nodeconfig.NodeConfig, error) {
		return s.client.Get(ctx, name, metav1.GetOptions{})
	})
}

// create makes a Node this installation's, unless another has been quicker.
func (s *nodeConfigStore) create(ctx context.Context, n *clusterNode, pool string, target nodeconfig.Reference) error {
	// It has no owner reference: once the Node is gone, it is the only record of what the Node was doing.
	nodeConfig := &nodeconfig.NodeConfig{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: s.options.labels()},
		Spec: nodeconfig.Spec{
			Owner:   s.options.owner(),
			NodeUID: n.UID,
			Pool:    pool,
			Target:  target,
			AskedAt: time.Now().UTC(),
		},
	}
	created, err := s.client.Create(ctx, nodeConfig, metav1.CreateOptions{FieldManager: fieldManager})
	if apierrors.IsAlreadyExists(err) {
		_, err = s.fetch(ctx, n.Name)
	} else if err == nil {
		s.cache.addFromResponse(trimNodeConfig(created))
	}
	return err
}

// updateSpec fails with a conflict if the NodeConfig has changed in any way since it was read.
func (s *nodeConfigStore) updateSpec(ctx context.Context, nodeConfig *nodeconfig.NodeConfig, edit specEdit) error {
	next := &nodeconfig.NodeConfig{ObjectMeta: nodeConfig.ObjectMeta, Spec: nodeConfig.Spec}
	edit(&next.Spec)
	next.Spec.VerifiedGroup = nodeConfig.VerifiedGroup()
	if nodeConfig.Answered() {
		next.Spec.AskedAt = time.Now().UTC()
	}
	written, err := s.client.Update(ctx, next, metav1.UpdateOptions{FieldManager: fieldManager})
	if err != nil {
		return err
	}
	s.cache.addFromResponse(trimNodeConfig(written))
	return nil
}

// updateClaim is updateSpec for the claim alone.
func (s *nodeConfigStore) updateClaim(
	ctx context.Context, nodeConfig *nodeconfig.NodeConfig, edit func(*nodeconfig.Claim),
) error {
	return s.updateSpec(ctx, nodeConfig, func(spec *nodeconfig.Spec) {
		spec.Claim = new(*spec.Claim)
		edit(spec.Claim)
	})
}

// updateUnlessStale writes a decision of the loop. It returns fleet.ErrStale if the spec or the agent's report has
// changed since the observation. It tries again after any other conflict, as when the agent has only acknowledged
// the last write.
func (s *nodeConfigStore) updateUnlessStale(ctx context.Context, observed *nodeconfig.NodeConfig, edit specEdit) error {
	current := observed
	for {
		err := s.updateSpec(ctx, current, edit)
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return err
		}
		current, err = s.fetch(ctx, observed.Name)
		if err != nil {
			return err
		}
		if current == nil || !sameSpecAndReport(current, observed) {
			return fleet.ErrStale
		}
	}
}

func sameSpecAndReport(a, b *nodeconfig.NodeConfig) bool {
	return a.UID == b.UID &&
		a.Generation == b.Generation &&
		reflect.DeepEqual(a.Status.Report, b.Status.Report) &&
		a.Status.Assignment == b.Status.Assignment &&
		a.Status.Ended == b.Status.Ended &&
		a.Status.Stuck == b.Status.Stuck
}

// deleteIfUnchanged lets go of a node. The machine keeps its config, and reports it again if it rejoins a pool.
func (s *nodeConfigStore) deleteIfUnchanged(ctx context.Context, nodeConfig *nodeconfig.NodeConfig) error {
	return s.delete(ctx, nodeConfig, &nodeConfig.ResourceVersion)
}

// deleteOrphan deletes the NodeConfig of a deleted Node, whatever its agent has written since it was read.
func (s *nodeConfigStore) deleteOrphan(ctx context.Context, nodeConfig *nodeconfig.NodeConfig) error {
	return s.delete(ctx, nodeConfig, nil)
}

func (s *nodeConfigStore) delete(ctx context.Context, nodeConfig *nodeconfig.NodeConfig, version *string) error {
	preconditions := &metav1.Preconditions{UID: &nodeConfig.UID, ResourceVersion: version}
	err := s.client.Delete(ctx, nodeConfig.Name, metav1.DeleteOptions{Preconditions: preconditions})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	s.cache.remove(nodeConfig)
	return nil
}

// withdrawClaim returns an edit that makes sure that no assignment of that ID is carried out.
func withdrawClaim(id string) specEdit {
	return func(spec *nodeconfig.Spec) {
		claim := nodeconfig.Claim{ID: id, Since: time.Now().UTC()}
		if spec.Claim != nil && spec.Claim.ID == id {
			claim = *spec.Claim
		}
		claim.Withdrawn = true
		spec.Claim = &claim
		spec.Assignment = nil
	}
}
