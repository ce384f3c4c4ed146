package kubernetes

import (
	"context"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
)

// feed says what to keep of the objects of an informer, and whom to tell of them.
type feed[Raw, Kept any] struct {
	trim func(Raw) Kept
	// changed gets a nil before for a new object.
	changed func(before, after Kept)
	deleted func(Kept)
}

// run starts an informer, and returns when all that exists has been handled.
func (d feed[Raw, Kept]) run(o *Observer, informer cache.SharedIndexInformer) error {
	err := informer.SetTransform(func(nodeConfig any) (any, error) {
		if raw, isRaw := nodeConfig.(Raw); isRaw {
			return d.trim(raw), nil
		}
		return nodeConfig, nil
	})
	if err != nil {
		return err
	}
	err = informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, reflector *cache.Reflector, err error) {
		// A watch that our own stop cuts short is no trouble.
		if o.ctx.Err() == nil {
			cache.DefaultWatchErrorHandler(ctx, reflector, err)
		}
	})
	if err != nil {
		return err
	}
	var none Kept
	handler, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(nodeConfig any) { d.changed(none, nodeConfig.(Kept)) },
		UpdateFunc: func(before, after any) { d.changed(before.(Kept), after.(Kept)) },
		DeleteFunc: func(nodeConfig any) {
			if tombstone, missed := nodeConfig.(cache.DeletedFinalStateUnknown); missed {
				nodeConfig = tombstone.Obj
			}
			if kept, known := nodeConfig.(Kept); known {
				d.deleted(kept)
			}
		},
	})
	if err != nil {
		return err
	}
	// Close does not wait for informers, which write nothing and can be asleep in a back-off.
	go informer.RunWithContext(o.ctx)
	if !cache.WaitFor(o.ctx, "", handler.HasSyncedChecker()) {
		return context.Cause(o.ctx)
	}
	return nil
}

// follow fills the mirrors, and keeps them current.
func (o *Observer) follow() error {
	core := o.core.CoreV1().RESTClient()
	nodes := cache.NewListWatchFromClient(core, "nodes", "", fields.Everything())
	ledgers := cache.NewListWatchFromClient(core, "configmaps", o.options.Namespace, fields.OneTermEqualSelector(metav1.ObjectNameField, o.options.recordName()))

	err := feed[*corev1.ConfigMap, *ledger]{readLedger, o.ledgerChanged, func(l *ledger) {
		o.cluster.ledgers.remove(l)
		o.ledgerChanged(l, nil)
	}}.run(o, cache.NewSharedIndexInformer(ledgers, &corev1.ConfigMap{}, 0, nil))
	if err != nil {
		return err
	}
	err = feed[*corev1.Node, *clusterNode]{trimNode, o.nodeChanged, func(n *clusterNode) {
		o.cluster.nodes.remove(n)
		o.touch(n.Name)
	}}.run(o, cache.NewSharedIndexInformer(nodes, &corev1.Node{}, 0, nil))
	if err != nil {
		return err
	}
	return feed[*nodeconfig.NodeConfig, *nodeconfig.NodeConfig]{trimNodeConfig, o.nodeConfigChanged, func(nodeConfig *nodeconfig.NodeConfig) {
		o.cluster.nodeConfigs.remove(nodeConfig)
		o.touch(nodeConfig.Name)
	}}.run(o, o.nodeConfigs.Informer(""))
}

// touch has the loop and the workers look at a node.
func (o *Observer) touch(name string) {
	o.listener.enqueue(name)
	o.changed.Raise()
}

func (o *Observer) nodeChanged(before, after *clusterNode) {
	o.cluster.nodes.addFromWatch(after)
	// Most changes to a Node are to what was trimmed away.
	if before == nil || before.UID != after.UID || before.nodeStatus != after.nodeStatus || !reflect.DeepEqual(before.Labels, after.Labels) {
		o.touch(after.Name)
	}
}

// trimNodeConfig drops what is only for people. An update that has no managed fields keeps those that are there.
func trimNodeConfig(nodeConfig *nodeconfig.NodeConfig) *nodeconfig.NodeConfig {
	nodeConfig.ManagedFields, nodeConfig.Status.Conditions = nil, nil
	return nodeConfig
}

func (o *Observer) nodeConfigChanged(before, after *nodeconfig.NodeConfig) {
	if before != nil && after.Spec.Owner == o.options.owner() && after.Ended() != nil &&
		(before.Ended() == nil || before.Ended().ID != after.Ended().ID) {
		o.listener.assignmentEnded(after)
	}
	o.cluster.nodeConfigs.addFromWatch(after)
	o.touch(after.Name)
}

// ledgerChanged gets a nil after if the ledger was deleted.
func (o *Observer) ledgerChanged(before, after *ledger) {
	if after != nil {
		o.cluster.ledgers.addFromWatch(after)
	}
	before, after = orEmpty(before), orEmpty(after)
	for _, pair := range [][2]*ledger{{before, after}, {after, before}} {
		for name, held := range pair[0].Slots {
			if other := pair[1].Slots[name]; other == nil || other.ID != held.ID {
				o.listener.enqueue(name)
			}
		}
	}
	o.changed.Raise()
}
