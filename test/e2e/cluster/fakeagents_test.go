//go:build linux

package cluster

import (
	"context"
	"crypto/sha256"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// concurrentWriters is how many requests the fake agents, and the baseline, have in flight.
const concurrentWriters = 32

// fakeAgents stands in for the agents of many Nodes, in one process. They write what real ones do, and have no disks.
type fakeAgents struct {
	*installation
	names    []string
	informer cache.SharedIndexInformer
	stop     func()
	bundles  sync.Map
}

func newFakeAgents(in *installation, names []string) *fakeAgents {
	informer := cache.NewSharedIndexInformer(in.objects.ListWatch(""), &nodeconfig.NodeConfig{}, 0, nil)
	c := &fakeAgents{installation: in, names: names, informer: informer}
	c.each(func(ctx context.Context, name string, _ int) error {
		ready := corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}
		_, err := in.Client.CoreV1().Nodes().Create(ctx,
			&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"installation": in.Name}}, Status: ready}, metav1.CreateOptions{})
		return err
	})
	queue := workqueue.NewTyped[string]()
	enqueue := func(object any) { queue.Add(object.(*nodeconfig.NodeConfig).Name) }
	_, err := c.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, object any) { enqueue(object) }})
	require.NoError(in.t, err)
	go c.informer.RunWithContext(in.t.Context())
	var working sync.WaitGroup
	for range concurrentWriters {
		working.Go(func() {
			for name, closed := queue.Get(); !closed; name, closed = queue.Get() {
				if c.answer(in.t.Context(), c.known(name)) != nil {
					queue.Add(name)
				}
				queue.Done(name)
			}
		})
	}
	c.stop = func() { queue.ShutDown(); working.Wait() }
	in.t.Cleanup(c.stop)
	return c
}

func (c *fakeAgents) known(name string) *nodeconfig.NodeConfig {
	object, _, _ := c.informer.GetStore().GetByKey(name) // A store in memory has no errors.
	return object.(*nodeconfig.NodeConfig)
}

func (c *fakeAgents) each(do func(ctx context.Context, name string, i int) error) {
	var group errgroup.Group
	group.SetLimit(concurrentWriters)
	for i, name := range c.names {
		group.Go(func() error { return do(c.t.Context(), name, i) })
	}
	require.NoError(c.t, group.Wait())
}

// load decrypts a node's target. Each config is fetched only once.
func (c *fakeAgents) load(ctx context.Context, object *nodeconfig.NodeConfig, nodeKey *nodeconfig.NodeKey) (*nodeconfig.Bundle, error) {
	key, err := nodeKey.Open(&object.Spec)
	if err != nil {
		return nil, err
	}
	ref := object.Spec.Target.Ref
	load, _ := c.bundles.LoadOrStore(ref, sync.OnceValues(func() (*nodeconfig.Bundle, error) {
		return nodeconfig.Decrypt(ctx, c.Client.CoreV1().ConfigMaps(nodeconfig.Namespace), ref, key)
	}))
	return load.(func() (*nodeconfig.Bundle, error))()
}

// facts are those of a node that has taken no new assignment.
func (c *fakeAgents) facts(ctx context.Context, object *nodeconfig.NodeConfig) (facts nodeconfig.Facts, err error) {
	seed := sha256.Sum256([]byte(object.Name))
	key, err := nodeconfig.NewNodeKey(seed[:])
	if err != nil {
		return facts, err
	}
	facts = nodeconfig.Facts{PublicKey: key.Public(), Assignment: object.Status.Assignment, Ended: object.Status.Ended, Sandbox: true}
	facts.Target, err = c.load(ctx, object, key)
	if errors.Is(err, nodeconfig.ErrNoGrant) {
		facts.Unready, err = err.Error(), nil
	}
	if current := object.Status.Current; current != nil && err == nil {
		load, _ := c.bundles.Load(current.Ref) // The node has been given it.
		var bundle *nodeconfig.Bundle
		if bundle, err = load.(func() (*nodeconfig.Bundle, error))(); err == nil {
			facts.Report = node.Report{Current: bundle.Config, Group: object.Status.Group}
		}
	}
	return facts, err
}

// answer reports on a spec, and accepts and ends its assignment with a write each.
func (c *fakeAgents) answer(ctx context.Context, object *nodeconfig.NodeConfig) error {
	if object.Answered() {
		return nil
	}
	facts, err := c.facts(ctx, object)
	if err != nil {
		return err
	}
	write := func() (err error) {
		next := *object
		facts.Refs = facts.Refs.Next(object, facts.Report, facts.Target)
		next.Status = nodeconfig.NextStatus(object, facts)
		object, err = c.objects.UpdateStatus(ctx, &next, metav1.UpdateOptions{})
		return err
	}
	if offer := object.Offered(); offer != nil {
		facts.Assignment, facts.Ended = offer.ID, false
		if err := write(); err != nil {
			return err
		}
		facts.Ended, facts.Report = true, node.Report{Current: facts.Target.Config, Group: offer.Group, Requests: offer.Requests}
	}
	return write()
}

// writeBare stops the agents, and times that many updates of the same objects, shared evenly among them.
func (c *fakeAgents) writeBare(writes int) time.Duration {
	c.stop()
	start := time.Now()
	c.each(func(ctx context.Context, name string, i int) (err error) {
		object := c.known(name)
		for ; i < writes && err == nil; i += len(c.names) {
			next := *object
			next.Status.Unready = strconv.Itoa(i)
			object, err = c.objects.UpdateStatus(ctx, &next, metav1.UpdateOptions{})
		}
		return err
	})
	return time.Since(start)
}
