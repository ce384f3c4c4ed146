package kubernetes

import (
	"context"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/internal/wait"
)

// Observer follows a cluster, and writes nothing to it.
type Observer struct {
	clients
	options Options
	ctx     context.Context
	stop    context.CancelFunc
	changed wait.Signal
	// listener hears of what the informers see.
	listener listener

	cluster   *cluster
	workloads *workloads
	configs   *configs
	kured     atomic.Pointer[kuredLocks]
	// refusals holds, by node, why its last eviction failed if no budget was the cause.
	refusals sync.Map

	// last is what the last observation was made from.
	last *view
}

// listener is told of changes in the cluster that may call for work.
type listener interface {
	enqueue(node string)
	assignmentEnded(nodeConfig *nodeconfig.NodeConfig)
}

// noListener is the listener of an Observer that is not part of a Fleet.
type noListener struct{}

func (noListener) enqueue(string) {}

func (noListener) assignmentEnded(*nodeconfig.NodeConfig) {}

// Watch returns an Observer. It needs no right to write, and does without kured's lock if it may not read that.
func Watch(ctx context.Context, options Options) (*Observer, error) {
	o, err := newObserver(ctx, options)
	if err != nil {
		return nil, err
	}
	err = o.follow()
	if err == nil {
		if kuredErr := o.followKured(); !apierrors.IsForbidden(kuredErr) {
			err = kuredErr
		}
	}
	if err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

// newObserver returns one that follows nothing yet.
func newObserver(ctx context.Context, options Options) (*Observer, error) {
	c, err := newClients(options.Config)
	if err == nil {
		err = c.check(ctx, options.Namespace)
	}
	if err == nil && options.Name == "" {
		options.Name, err = c.onlyInstallation(ctx, options.Namespace)
	}
	if err != nil {
		return nil, err
	}
	o := &Observer{
		clients:   c,
		options:   options,
		changed:   wait.NewSignal(),
		listener:  noListener{},
		cluster:   newClusterCache(),
		workloads: &workloads{},
		configs:   newConfigs(c.core, options),
	}
	o.ctx, o.stop = context.WithCancel(ctx)
	return o, nil
}

// Owner names the installation, as NAMESPACE/NAME.
func (o *Observer) Owner() string { return o.options.owner() }

// Close stops following the cluster.
func (o *Observer) Close() { o.stop() }
