// Package kubernetes is the fleet of a cluster's Nodes. An agent changes each node, as
// package nodeconfig describes; this is the controller, which cordons and drains.
//
// The loop's calls decide: Observe (observe.go) and Assign (assign.go). What follows
// from a decision is a chore (chore.go), which workers do (tend.go) from what the
// cluster holds alone, so that any controller can take over at any moment.
package kubernetes

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientset "k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/internal/wait"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

const (
	// DefaultNamespace is where deploy/ puts the controller.
	DefaultNamespace = "simmer-system"
	// agentGrace is how long an agent may take to answer before it counts as absent.
	agentGrace = 20 * time.Second
	// requestTimeout bounds each batch of requests, so that a dead connection holds nothing up for good.
	requestTimeout = time.Minute
	// workers is how many nodes are written to at once.
	workers = 16

	// fieldManager is the name under which the API server records our writes.
	fieldManager = "simmer"
	// appLabel has the value appName on what is Simmer's own.
	appLabel, appName = "app.kubernetes.io/name", "simmer"
	// ownerLabel gives the digest of the installation that an object belongs to.
	ownerLabel = "simmer.dev/owner"
)

// Traits are those of a cluster.
func Traits() fleet.Traits {
	return fleet.Traits{Adopt: policy.AdoptHold, Cluster: true, Refuse: fleet.RefuseImageChanges, Doubt: doubtPool}
}

func doubtPool(pool *policy.Pool) string {
	if !pool.TakesAll() {
		return ""
	}
	return fmt.Sprintf("%s: no Node joins the pool %s, which has neither nodeSelector nor nodes; for every Node, declare it with `nodeSelector: {}`",
		pool.Position.FileLine(), pool.Name)
}

// Options name a cluster, and an installation of Simmer in it.
type Options struct {
	Config *rest.Config
	// Namespace and Name tell installations apart. To Watch, no Name means the only one in Namespace.
	Namespace, Name string
	// Node and Pod are those of the controller, if it runs in the cluster.
	Node, Pod string
	// Kured is the DaemonSet that holds kured's lock, as NAMESPACE/NAME; "" for none.
	Kured string
	Log   *slog.Logger
}

func (o Options) owner() string { return o.Namespace + "/" + o.Name }

// covers reports whether an owner is this installation or, if that has no Name, any in its Namespace.
func (o Options) covers(owner string) bool {
	return owner == o.owner() || o.Name == "" && strings.HasPrefix(owner, o.owner())
}

// digest stands for the owner in labels and names, which allow fewer characters.
func (o Options) digest() string { return fmt.Sprintf("%.5x", sha256.Sum256([]byte(o.owner()))) }

// recordName is the name of the installation's Lease, ledger and key.
func (o Options) recordName() string { return "simmer-" + o.digest() }

func (o Options) labels() map[string]string {
	return map[string]string{appLabel: appName, ownerLabel: o.digest()}
}

// clients reach one cluster.
type clients struct {
	core    clientset.Interface
	objects *nodeconfig.Client
}

func newClients(config *rest.Config) (c clients, err error) {
	if c.objects, err = nodeconfig.NewClient(config); err != nil {
		return c, err
	}
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	c.core, err = clientset.NewForConfig(config)
	return c, err
}

// check fails at once, and clearly, where informers would try for ever.
func (c clients) check(ctx context.Context, namespace string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	one := metav1.ListOptions{Limit: 1}
	_, err := c.objects.List(ctx, one)
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("the cluster has no NodeConfig resource; install Simmer with `kubectl apply -k deploy/`: %w", err)
	}
	if err == nil {
		_, err = c.core.CoreV1().Nodes().List(ctx, one)
	}
	if err == nil {
		_, err = c.core.CoreV1().ConfigMaps(namespace).List(ctx, one)
	}
	if err != nil {
		return fmt.Errorf("reading the cluster: %w", err)
	}
	return nil
}

// Fleet is the Nodes of a cluster.
type Fleet struct {
	clients
	options Options
	acts    bool

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	changed wait.Signal

	cluster   *cluster
	workloads *workloads
	configs   *configs
	events    *recorder
	// queue holds the names of the nodes that may have a chore.
	queue workqueue.TypedRateLimitingInterface[string]
	// refusals holds, by node, why its last eviction failed if no budget was the cause.
	refusals sync.Map
	amending sync.Mutex
	kured    atomic.Pointer[kuredLocks]

	// seen is what the last observation was made from. Assignments are conditional on it.
	seen snapshot
	// taken counts the slots that have been taken on the strength of it.
	taken int64
	// wave holds the offers that have been made on the strength of it, and may still be on their way.
	wave *errgroup.Group
}

// Watch returns a Fleet that is only for observing. It writes nothing.
func Watch(ctx context.Context, options Options) (*Fleet, error) { return start(ctx, options, false) }

// Open returns a Fleet that takes up whatever an earlier controller left. Call it within Lead.
func Open(ctx context.Context, options Options) (*Fleet, error) { return start(ctx, options, true) }

func start(ctx context.Context, options Options, acts bool) (*Fleet, error) {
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
	f := &Fleet{clients: c, options: options, acts: acts, changed: wait.NewSignal(), cluster: newCluster()}
	f.ctx, f.stop = context.WithCancel(ctx)
	f.configs, f.workloads = newConfigs(c.core, options), &workloads{}
	if acts {
		f.events = newRecorder(ctx, c.core, options.Log)
		f.queue = workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](10*time.Millisecond, 10*time.Second))
	}
	if err := f.follow(); err != nil {
		f.Close()
		return nil, err
	}
	if acts {
		for range workers {
			f.running.Go(f.work)
		}
	}
	return f, nil
}

// Owner names the installation, as NAMESPACE/NAME.
func (f *Fleet) Owner() string { return f.options.owner() }

// Changed receives after the cluster has changed in a way that matters.
func (f *Fleet) Changed() <-chan struct{} { return f.changed }

// Close stops all work. What is unfinished stays in the cluster, for the next controller.
func (f *Fleet) Close() {
	f.stop()
	if f.acts {
		f.queue.ShutDown()
		defer f.events.close()
	}
	_ = f.endWave() // The next controller makes those offers again.
	f.running.Wait()
}
