package kubernetes

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/policy"
)

// upkeep brings the cluster's records in line with the goal. It writes nothing if they are.
func (v *view) upkeep(ctx context.Context) error {
	cluster := v.snapshot()
	published := map[*policy.Pool]nodeconfig.Reference{}
	var writes []func() error
	dropped := map[string]string{}
	for name := range cluster.nodes {
		s := cluster.situation(v.options.owner(), name)
		if s.rival != "" || s.orphaned() {
			continue
		}
		pool := v.place(s).Pool
		if pool == nil {
			if config := lastConfig(s, cluster.ledger); config != "" {
				dropped[name] = config
			}
			if s.object != nil && s.slot == nil && s.work() == nil {
				writes = append(writes, func() error { return v.dismiss(ctx, s.object) })
			}
			continue
		}
		if _, done := published[pool]; !done {
			reference, err := v.configs.publish(ctx, pool.Config)
			if err != nil {
				return err
			}
			published[pool] = reference
		}
		write, err := v.upkeepOf(ctx, s, pool, published[pool])
		if err != nil {
			return err
		}
		if write != nil {
			writes = append(writes, write)
		}
	}
	// The ledger goes first, as the writes delete the only other record of these nodes.
	if !maps.Equal(dropped, cluster.ledger.Dropped) {
		err := v.amend(ctx, func(l *ledger) error {
			l.Dropped = dropped
			return nil
		})
		if err != nil {
			return fmt.Errorf("writing the ledger in the namespace %s: %w", v.options.Namespace, err)
		}
	}
	var group errgroup.Group
	group.SetLimit(workers)
	for _, write := range writes {
		group.Go(func() error {
			// Whatever won the race is on its way to the mirror, and brings the loop back.
			if err := write(); err != nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
				return fmt.Errorf("writing a NodeConfig: %w", err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := v.upkeepLedger(ctx, cluster.ledger); err != nil {
		return fmt.Errorf("writing the ledger in the namespace %s: %w", v.options.Namespace, err)
	}
	if err := v.configs.collect(ctx, v.usedRefs(published)); err != nil {
		v.options.Log.Warn("a config that is no longer used cannot be deleted", "error", err)
	}
	return nil
}

// lastConfig is the ID of the config that a node in no pool was left on; "" if it never had one.
func lastConfig(s situation, l *ledger) string {
	if s.object != nil && s.object.Status.Current != nil {
		return s.object.Status.Current.ID
	}
	return l.Dropped[s.node.Name]
}

// upkeepOf returns the write that a node's NodeConfig needs, or nil.
func (v *view) upkeepOf(ctx context.Context, s situation, pool *policy.Pool, target nodeconfig.Reference) (func() error, error) {
	if s.object == nil {
		return func() error { return v.enrol(ctx, s.node, pool.Name, target) }, nil
	}
	if s.open() != nil {
		return nil, nil
	}
	old, status := s.object.Spec, &s.object.Status
	spec := old
	spec.Pool = pool.Name
	// The agent is asked to compare only if the controller cannot, which spares most nodes a write.
	if status.Current == nil || status.Unready != "" {
		spec.Target = target
	} else if current, err := v.configs.get(ctx, status.Current.Ref); err != nil {
		return nil, err
	} else if current == nil || *status.Current == target && s.slot == nil {
		spec.Target = target
	}
	// A drain for the node's own config was for its replacement, which may still be due.
	if spec.Blocked != nil && spec.Blocked.Config != target.ID && status.Current != nil && *status.Current == target && status.Failure == nil {
		spec.Blocked = nil
	}
	if claim := s.claim(); claim != nil && !claim.Withdrawn && spec.Assignment == nil {
		if next := withSettings(*claim, pool); !next.Deadline.Equal(claim.Deadline) || next.Force != claim.Force || next.DeleteEmptyDirData != claim.DeleteEmptyDirData {
			spec.Claim = next
		}
	}
	// The ledger was deleted in the middle of a drain.
	if claim := spec.Claim; claim != nil && !claim.Withdrawn && spec.Assignment == nil && s.slot == nil {
		withdrawn(claim.ID)(&spec)
	}
	if spec == old {
		return nil, nil
	}
	return func() error { return v.writeSpec(ctx, s.object, func(next *nodeconfig.Spec) { *next = spec }) }, nil
}

// enrol makes a Node this installation's, unless another has been quicker.
func (f *Fleet) enrol(ctx context.Context, n *clusterNode, pool string, target nodeconfig.Reference) error {
	// It has no owner reference: once the Node is gone, it is the evidence of how that came about.
	created, err := f.objects.Create(ctx, &nodeconfig.NodeConfig{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: f.options.labels()},
		Spec:       nodeconfig.Spec{Owner: f.options.owner(), NodeUID: n.UID, Pool: pool, Target: target, AskedAt: time.Now().UTC()},
	}, metav1.CreateOptions{FieldManager: fieldManager})
	if apierrors.IsAlreadyExists(err) {
		_, err = f.fetchObject(ctx, n.Name)
	} else if err == nil {
		f.cluster.objects.learn(trimObject(created))
	}
	return err
}

// dismiss lets go of a node that is in no pool. The machine keeps its config, and reports it again if it comes back.
func (f *Fleet) dismiss(ctx context.Context, object *nodeconfig.NodeConfig) error {
	unchanged := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &object.UID, ResourceVersion: &object.ResourceVersion}}
	if err := f.objects.Delete(ctx, object.Name, unchanged); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	f.cluster.objects.forget(object)
	return nil
}

func (v *view) upkeepLedger(ctx context.Context, current *ledger) error {
	goals := map[string]string{}
	for _, pool := range v.goal.Repository.Pools {
		goals[pool.Name] = pool.Config.ID
	}
	var lapsed []loss
	for _, l := range current.Losses {
		if pools, err := v.haltedBy(ctx, l); err != nil {
			return err
		} else if len(pools) == 0 {
			lapsed = append(lapsed, l)
		}
	}
	if len(lapsed) == 0 && maps.Equal(goals, current.Goals) {
		return nil
	}
	return v.amend(ctx, func(l *ledger) error {
		l.Goals, l.Losses = goals, slices.DeleteFunc(l.Losses, func(l loss) bool { return slices.Contains(lapsed, l) })
		return nil
	})
}

func (v *view) usedRefs(published map[*policy.Pool]nodeconfig.Reference) map[nodeconfig.Ref]bool {
	cluster, used := v.snapshot(), map[nodeconfig.Ref]bool{}
	for _, reference := range published {
		used[reference.Ref] = true
	}
	for _, l := range cluster.ledger.Losses {
		used[l.Config.Ref] = true
	}
	for _, object := range cluster.objects {
		used[object.Spec.Target.Ref] = true
		if current := object.Status.Current; current != nil {
			used[current.Ref] = true
		}
		if failure := object.Status.Failure; failure != nil {
			used[nodeconfig.Ref(failure.Revision)] = true
		}
		// A node that is changing may yet go back.
		if assignment := object.Spec.Assignment; assignment != nil && object.Ended() == nil {
			used[nodeconfig.Ref(assignment.From)] = true
		}
	}
	return used
}
