// Package kubernetes is the fleet of a cluster's Nodes. An agent changes each node, as
// package nodeconfig describes; this is the controller, which cordons and drains.
//
// The loop's calls decide: Upkeep (upkeep.go), Start and Withdraw (start.go). What follows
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
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientset "k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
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
	return fleet.Traits{
		Adopt:        policy.AdoptHold,
		Cluster:      true,
		Refuse:       fleet.RefuseImageChanges,
		ValidatePool: validatePool,
	}
}

func validatePool(pool *policy.Pool) error {
	if !pool.TakesAll() {
		return nil
	}
	return fmt.Errorf("%s: no Node joins the pool %s, which has neither nodeSelector nor nodes; "+
		"for every Node, declare it with `nodeSelector: {}`", pool.Position.FileLine(), pool.Name)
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
	core        clientset.Interface
	nodeConfigs *nodeconfig.Client
}

func newClients(config *rest.Config) (c clients, err error) {
	if c.nodeConfigs, err = nodeconfig.NewClient(config); err != nil {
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
	_, err := c.nodeConfigs.List(ctx, one)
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

// Fleet is the controller of a cluster's Nodes.
type Fleet struct {
	*Observer
	events *recorder
	// queue holds the names of the nodes that may have a chore, and running the workers that do those.
	queue    workqueue.TypedRateLimitingInterface[string]
	running  sync.WaitGroup
	amending sync.Mutex

	// taken counts the slots that have been taken on the strength of the last observation.
	taken int64
	// offerWriter are the assignments that are being written in the background.
	offerWriter offerWriter
}

// Open returns a Fleet that takes up whatever an earlier controller left. Call it within Lead.
func Open(ctx context.Context, options Options) (*Fleet, error) {
	o, err := newObserver(ctx, options)
	if err != nil {
		return nil, err
	}
	retries := workqueue.NewTypedItemExponentialFailureRateLimiter[string](10*time.Millisecond, 10*time.Second)
	f := &Fleet{
		Observer: o,
		events:   newRecorder(ctx, o.core, options.Log),
		queue:    workqueue.NewTypedRateLimitingQueue(retries),
	}
	o.listener = f
	for _, follow := range []func() error{f.follow, f.followKured, f.followSecrets} {
		if err := follow(); err != nil {
			f.Close()
			return nil, err
		}
	}
	for range workers {
		f.running.Go(f.work)
	}
	return f, nil
}

// Observe first waits for the assignments that are still being written, so that it shows them.
func (f *Fleet) Observe(ctx context.Context, goal fleet.Goal) (fleet.Observation, error) {
	f.offerWriter.wait()
	f.taken = 0
	return f.Observer.Observe(ctx, goal)
}

// Changed receives after the cluster has changed in a way that matters.
func (f *Fleet) Changed() <-chan struct{} { return f.changed }

// Close stops all work. What is unfinished stays in the cluster, for the next controller.
func (f *Fleet) Close() {
	f.Observer.Close()
	f.queue.ShutDown()
	f.offerWriter.wait()
	f.running.Wait()
	f.events.close()
}

func (f *Fleet) enqueue(node string) { f.queue.Add(node) }

func (f *Fleet) assignmentEnded(nodeConfig *nodeconfig.NodeConfig) { f.events.ended(nodeConfig) }
