package openshift

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// snapshot is the cluster at about one moment.
type snapshot struct {
	pools []*machinePool
	// nodes are by the name of their pool.
	nodes map[string][]*clusterNode
	// policy is nil if the cluster has no MachineConfiguration yet.
	policy *clusterPolicy
	// configs are by name, and only those that matter.
	configs map[string]*machineConfig
}

func (s snapshot) pool(name string) *machinePool {
	if i := slices.IndexFunc(s.pools, func(p *machinePool) bool { return p.Name == name }); i >= 0 {
		return s.pools[i]
	}
	return nil
}

// renderedNames are the configs that a pool and its nodes are on, or are heading for.
func (s snapshot) renderedNames(pool *machinePool) []string {
	names := []string{pool.target()}
	for _, n := range s.nodes[pool.Name] {
		names = append(names, n.current, n.desired)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// check fails at once, and clearly, on a cluster that is not OpenShift.
func (c clients) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := list[machinePool](ctx, c, poolResource())
	return err
}

func list[T any](ctx context.Context, c clients, resource schema.GroupVersionResource) ([]*T, error) {
	objects, err := c.objects.Resource(resource).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("the cluster has no %s, and --fleet openshift needs OpenShift 4.17 or later: %w", resource.GroupResource(), err)
	} else if err != nil {
		return nil, fmt.Errorf("reading the cluster: %w", err)
	}
	items := make([]*T, len(objects.Items))
	for i := range items {
		if items[i], err = decode[T](&objects.Items[i]); err != nil {
			return nil, fmt.Errorf("reading %s %s: %w", resource.Resource, objects.Items[i].GetName(), err)
		}
	}
	return items, nil
}

func decode[T any](object json.Marshaler) (*T, error) {
	data, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	value := new(T)
	return value, json.Unmarshal(data, value)
}

// read takes the pools first, so that a write which is conditional on a pool rests on nothing older.
// It reads no MachineConfig without a wish.
func (o *Observer) read(ctx context.Context, wished *wish) (s snapshot, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if s.pools, err = list[machinePool](ctx, o.clients, poolResource()); err != nil {
		return s, err
	}
	policies, err := list[clusterPolicy](ctx, o.clients, policyResource())
	if err != nil {
		return s, err
	}
	if i := slices.IndexFunc(policies, func(p *clusterPolicy) bool { return p.Name == policyName }); i >= 0 {
		s.policy = policies[i]
	}
	nodes, err := o.core.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return s, fmt.Errorf("reading the cluster: %w", err)
	}
	// Older releases have no MachineConfigNodes, which only add detail.
	progress, err := list[nodeProgress](ctx, o.clients, progressResource())
	if err != nil && !apierrors.IsNotFound(err) {
		return s, err
	}
	s.nodes = placeNodes(s.pools, nodes.Items, progress)
	if wished == nil {
		return s, nil
	}
	s.configs, err = o.readConfigs(ctx, s, wished)
	return s, err
}

// readConfigs gets only what has changed and matters: a cluster keeps every config that it ever rendered.
func (o *Observer) readConfigs(ctx context.Context, s snapshot, wished *wish) (map[string]*machineConfig, error) {
	listed, err := o.metadata.Resource(configResource()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading the cluster: %w", err)
	}
	var rendered []string
	for _, pool := range s.pools {
		if wished.pools[pool.Name] != nil {
			rendered = append(rendered, s.renderedNames(pool)...)
		}
	}
	configs := map[string]*machineConfig{}
	for _, item := range listed.Items {
		selected := slices.ContainsFunc(s.pools, func(p *machinePool) bool {
			return wished.pools[p.Name] != nil && matches(p.Spec.ConfigSelector, item.Labels)
		})
		if !selected && wished.configs[item.Name] == nil && !slices.Contains(rendered, item.Name) {
			continue
		}
		if known := o.bodies[item.Name]; known != nil && known.ResourceVersion == item.ResourceVersion {
			configs[item.Name] = known
			continue
		}
		object, err := o.objects.Resource(configResource()).Get(ctx, item.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		} else if err == nil {
			configs[item.Name], err = decode[machineConfig](object)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the MachineConfig %s: %w", item.Name, err)
		}
		configs[item.Name].parse()
	}
	o.bodies = configs
	return configs, nil
}
