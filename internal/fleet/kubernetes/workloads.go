package kubernetes

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

const (
	byNode = "node"
	// workloadLull is how long changes to pods gather before the loop is told of them.
	workloadLull = 500 * time.Millisecond
)

// resources are thousandths of a CPU, bytes of memory, and pods.
type resources [3]int64

func resourcesOf(list corev1.ResourceList) resources {
	return resources{list.Cpu().MilliValue(), list.Memory().Value(), list.Pods().Value()}
}

func (r *resources) add(other resources, times int64) {
	for i := range r {
		r[i] += other[i] * times
	}
}

// pod is what is kept of a Pod.
type pod struct {
	metav1.ObjectMeta
	node string
	// workload is the UID of the pod's controller, if it has one.
	workload types.UID
	// nodeBound is set for the pods of DaemonSets, and static ones.
	nodeBound                bool
	ready, pending, finished bool
	emptyDir, ignoresCordon  bool
	requests                 resources
}

func (p *pod) String() string { return p.Namespace + "/" + p.Name }

func trimPod(from *corev1.Pod) *pod {
	p := &pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: from.Namespace, Name: from.Name, UID: from.UID, ResourceVersion: from.ResourceVersion, Labels: from.Labels,
			CreationTimestamp: from.CreationTimestamp, DeletionTimestamp: from.DeletionTimestamp,
		},
		node: from.Spec.NodeName, pending: from.Status.Phase == corev1.PodPending, requests: resources{0, 0, 1},
		finished: from.Status.Phase == corev1.PodSucceeded || from.Status.Phase == corev1.PodFailed,
		emptyDir: slices.ContainsFunc(from.Spec.Volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil }),
		ready: slices.ContainsFunc(from.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		}),
		ignoresCordon: slices.ContainsFunc(from.Spec.Tolerations, func(t corev1.Toleration) bool {
			return (t.Key == "" || t.Key == corev1.TaintNodeUnschedulable) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
		}),
	}
	_, p.nodeBound = from.Annotations[corev1.MirrorPodAnnotationKey]
	if controller := metav1.GetControllerOfNoCopy(from); controller != nil {
		p.workload, p.nodeBound = controller.UID, p.nodeBound || controller.Kind == "DaemonSet"
	}
	for i := range from.Spec.Containers {
		p.requests.add(resourcesOf(from.Spec.Containers[i].Resources.Requests), 1)
	}
	return p
}

// budget is what is kept of a PodDisruptionBudget.
type budget struct {
	metav1.ObjectMeta
	selector labels.Selector
	// allowed is how many pods may go now, and desired how many of those expected must stay.
	allowed, desired, expected int32
}

func (b *budget) String() string { return b.Namespace + "/" + b.Name }

func trimBudget(from *policyv1.PodDisruptionBudget) *budget {
	b := &budget{ObjectMeta: metav1.ObjectMeta{
		Namespace: from.Namespace, Name: from.Name, UID: from.UID, ResourceVersion: from.ResourceVersion, Generation: from.Generation,
	}}
	var err error
	if b.selector, err = metav1.LabelSelectorAsSelector(from.Spec.Selector); err != nil {
		b.selector = labels.Nothing() // As the Eviction API has it.
	}
	if status := from.Status; status.ObservedGeneration >= from.Generation {
		b.allowed, b.desired, b.expected = status.DisruptionsAllowed, status.DesiredHealthy, status.ExpectedPods
	}
	return b
}

// workloads are the cluster's pods and budgets. There can be very many, so they are
// followed only from the first time that a drain is in sight.
type workloads struct {
	mu            sync.Mutex
	pods, budgets cache.Indexer
	// matter is set while the loop's observations depend on them, and gathering while it is yet to be told of a change.
	matter, gathering atomic.Bool
	recentEvictions   recentEvictions
}

// followWorkloads must have succeeded before any method of the workloads is called.
func (o *Observer) followWorkloads(ctx context.Context) error {
	w := o.workloads
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pods != nil {
		return nil
	}
	podSource := cache.NewListWatchFromClient(o.core.CoreV1().RESTClient(), "pods", "", fields.Everything())
	budgetSource := cache.NewListWatchFromClient(o.core.PolicyV1().RESTClient(), "poddisruptionbudgets", "", fields.Everything())
	for _, source := range []*cache.ListWatch{podSource, budgetSource} {
		if _, err := source.ListWithContext(ctx, metav1.ListOptions{Limit: 1}); err != nil {
			return fmt.Errorf("finding out what a drain would meet: %w", err)
		}
	}
	pods := cache.NewSharedIndexInformer(podSource, &corev1.Pod{}, 0, cache.Indexers{
		byNode: func(nodeConfig any) ([]string, error) { return []string{nodeConfig.(*pod).node}, nil },
	})
	budgets := cache.NewSharedIndexInformer(budgetSource, &policyv1.PodDisruptionBudget{}, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	err := feed[*corev1.Pod, *pod]{trimPod, func(_, p *pod) { o.podChanged(p) }, o.podChanged}.run(o, pods)
	if err == nil {
		err = feed[*policyv1.PodDisruptionBudget, *budget]{trimBudget, func(_, b *budget) { o.budgetChanged(b) }, o.budgetChanged}.run(o, budgets)
	}
	if err == nil {
		w.pods, w.budgets = pods.GetIndexer(), budgets.GetIndexer()
	}
	return err
}

func (o *Observer) podChanged(p *pod) {
	if o.ledger().Slots[p.node] != nil {
		o.listener.enqueue(p.node)
	}
	o.workloadsChanged()
}

func (o *Observer) budgetChanged(*budget) {
	for name := range o.ledger().Slots {
		o.listener.enqueue(name)
	}
	o.workloadsChanged()
}

func (o *Observer) workloadsChanged() {
	if w := o.workloads; w.matter.Load() && !w.gathering.Swap(true) {
		time.AfterFunc(workloadLull, func() {
			w.gathering.Store(false)
			o.changed.Raise()
		})
	}
}

func indexed[T any](indexer cache.Indexer, index, key string) []T {
	nodeConfigs, _ := indexer.ByIndex(index, key) // It fails only for an index that was not declared.
	typed := make([]T, len(nodeConfigs))
	for i, nodeConfig := range nodeConfigs {
		typed[i] = nodeConfig.(T)
	}
	return typed
}

// podsOn returns the pods of a node, or those that have none if the name is "".
func (w *workloads) podsOn(node string) []*pod { return indexed[*pod](w.pods, byNode, node) }

func (w *workloads) budgetsIn(namespace string) []*budget {
	return indexed[*budget](w.budgets, cache.NamespaceIndex, namespace)
}

// demand is what all pods ask for, whether or not they have a node.
func (w *workloads) demand() (total resources) {
	for _, nodeConfig := range w.pods.List() {
		if p := nodeConfig.(*pod); !p.finished && p.DeletionTimestamp == nil {
			total.add(p.requests, 1)
		}
	}
	return total
}

// fetchPods reads the pods of a node from the API server.
func (f *Fleet) fetchPods(ctx context.Context, node string) ([]*pod, error) {
	list, err := f.core.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String()})
	if err != nil {
		return nil, err
	}
	pods := make([]*pod, len(list.Items))
	for i := range list.Items {
		pods[i] = trimPod(&list.Items[i])
	}
	return pods, nil
}
