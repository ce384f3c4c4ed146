package clusterapi

import (
	"context"
	"fmt"

	"k8s.io/client-go/dynamic"

	"github.com/simmer-gitops/simmer/internal/wait"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// NodeObserver looks at the Nodes of the workload cluster.
type NodeObserver interface {
	fleet.Observer
	// PredictDrains says what a drain would meet, for changes that were put on the last observation's targets.
	PredictDrains(ctx context.Context, targets []fleet.Target) error
	// Owner names the installation.
	Owner() string
	Close()
}

// Observer shows Nodes together with their Machines. It writes to neither cluster.
type Observer struct {
	nodeObserver NodeObserver
	options      Options
	client       dynamic.Interface
	// kubeconfig is what that file last held.
	kubeconfig []byte

	ctx     context.Context
	stop    context.CancelFunc
	changed wait.Signal

	// caches are by namespace, and histories by MachineDeployment.
	caches    map[string]*namespaceCache
	histories map[string]*deploymentHistory
	// deployments are those of the last observation, by the name of their pool's target.
	deployments map[string]*deploymentState
}

// Watch returns an Observer that closes nodes when it is closed.
func Watch(ctx context.Context, nodes NodeObserver, options Options) (*Observer, error) {
	client, err := dynamic.NewForConfig(options.Config)
	if err != nil {
		return nil, err
	}
	o := &Observer{
		nodeObserver: nodes,
		options:      options,
		client:       client,
		changed:      wait.NewSignal(),
		caches:       map[string]*namespaceCache{},
		histories:    map[string]*deploymentHistory{},
	}
	o.ctx, o.stop = context.WithCancel(ctx)
	return o, nil
}

// Close stops following both clusters.
func (o *Observer) Close() {
	o.stop()
	o.nodeObserver.Close()
}

// Observe shows a pool that is to be replaced as one target.
func (o *Observer) Observe(ctx context.Context, goal fleet.Goal) (fleet.Observation, error) {
	goal.Replaces = true
	if err := o.reconnect(); err != nil {
		o.options.Log.Warn("the management kubeconfig cannot be read again, so the last one stays in use",
			"path", o.options.Kubeconfig, "error", err)
	}
	o.deployments = map[string]*deploymentState{}
	observation, err := o.nodeObserver.Observe(ctx, goal)
	if err == nil {
		err = CheckPools(goal.Repository)
	}
	if err != nil || goal.Repository == nil {
		return observation, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	states := o.readPools(ctx, goal, &observation)
	if err := o.nodeObserver.PredictDrains(ctx, observation.Targets); err != nil {
		return observation, err
	}
	for _, s := range states {
		o.deployments[s.title()] = s
	}
	return withPoolTargets(observation, states), nil
}

// readPools reads the MachineDeployment of each pool, and adjusts the targets of the pool's nodes to it.
func (o *Observer) readPools(ctx context.Context, goal fleet.Goal, observation *fleet.Observation) []*deploymentState {
	var states []*deploymentState
	for _, pool := range goal.Repository.Pools {
		if pool.LacksSecrets() {
			// Its nodes are held, and it has no bootstrap data.
			continue
		}
		nodes := inPool(observation.Targets, pool)
		name := pool.Replace.MachineDeployment
		if name == "" {
			refuseAll(nodes, goal, "it takes a new machine, and the Pool names no MachineDeployment; "+
				"set replace.machineDeployment to NAMESPACE/NAME")
			continue
		}
		s, err := o.read(ctx, name)
		if err != nil {
			reason := fmt.Sprintf("the MachineDeployment %s cannot be used: %v", name, err)
			observation.Warnings = append(observation.Warnings, pool.Replace.Position.FileLine()+": "+reason)
			holdAll(nodes, goal, blocked(reason))
			continue
		}
		s.assess(pool, goal, nodes)
		s.updateNodeTargets()
		states = append(states, s)
	}
	return states
}

func inPool(targets []fleet.Target, pool *policy.Pool) (nodes []*fleet.Target) {
	for i := range targets {
		if targets[i].Pool == pool {
			nodes = append(nodes, &targets[i])
		}
	}
	return nodes
}
