package kubernetes

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/internal/wait"
)

// Observer follows a cluster. Neither it nor any of its parts has a client that can write.
type Observer struct {
	options Options
	// ctx lasts until Close. The informers run under it.
	ctx     context.Context
	stop    context.CancelFunc
	changed wait.Signal

	handlers  *eventHandlers
	cache     *clusterCache
	workloads *workloads
	configs   *configLoader
	kured     *kuredWatcher
	// evictionErrors stay empty unless the Observer is part of a Fleet.
	evictionErrors *evictionErrors
	// controls is set if it is part of a Fleet, whose upkeep follows each observation.
	controls bool

	// last is what the last observation was made from.
	last *view
}

// Watch returns an Observer. It needs no right to write, and does without kured's lock if it may not read that.
func Watch(ctx context.Context, options Options) (*Observer, error) {
	c, options, err := connect(ctx, options)
	if err != nil {
		return nil, err
	}
	nobody := listener{enqueue: func(string) {}, assignmentEnded: func(*nodeconfig.NodeConfig) {}}
	o := newObserver(ctx, c, options, nobody)
	err = o.handlers.watchCluster(o.ctx, c, options)
	if err == nil {
		if kuredErr := o.kured.watch(o.ctx, c.core.AppsV1(), o.changed); !apierrors.IsForbidden(kuredErr) {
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
func newObserver(ctx context.Context, c clients, options Options, l listener) *Observer {
	ctx, stop := context.WithCancel(ctx)
	changed := wait.NewSignal()
	cache := newClusterCache(options)
	handlers := &eventHandlers{cache: cache, listener: l, changed: changed}
	return &Observer{
		options:        options,
		ctx:            ctx,
		stop:           stop,
		changed:        changed,
		handlers:       handlers,
		cache:          cache,
		workloads:      newWorkloads(ctx, c.core, options.Namespace, handlers),
		configs:        newConfigLoader(c.core.CoreV1().Secrets(nodeconfig.Namespace)),
		kured:          &kuredWatcher{daemonSet: options.Kured},
		evictionErrors: &evictionErrors{},
	}
}

// Owner names the installation, as NAMESPACE/NAME.
func (o *Observer) Owner() string { return o.options.owner() }

// Close stops following the cluster.
func (o *Observer) Close() { o.stop() }
