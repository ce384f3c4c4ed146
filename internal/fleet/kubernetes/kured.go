package kubernetes

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

const (
	// DefaultKured is where kured's own manifest puts the DaemonSet that holds its lock.
	DefaultKured    = "kube-system/kured"
	kuredAnnotation = "weave.works/kured-node-lock"
)

// kuredLock is one node's part in the annotation.
type kuredLock struct {
	Node    string        `json:"nodeID"`
	Created time.Time     `json:"created"`
	TTL     time.Duration `json:"TTL"`
}

func (l kuredLock) isHeld(now time.Time) bool {
	return l.Node != "" && (l.TTL <= 0 || now.Before(l.Created.Add(l.TTL)))
}

// kuredLocks is what is kept of the DaemonSet.
type kuredLocks struct {
	metav1.ObjectMeta
	locks []kuredLock
}

// trimKured takes both the single lock, and the list that --concurrency makes.
func trimKured(set *appsv1.DaemonSet) *kuredLocks {
	var value struct {
		kuredLock
		Locks []kuredLock `json:"locks"`
	}
	if text, found := set.Annotations[kuredAnnotation]; found && json.Unmarshal([]byte(text), &value) != nil {
		// kured itself stops at a lock that it cannot read.
		value.Node = "an unreadable annotation"
	}
	return &kuredLocks{metav1.ObjectMeta{Name: set.Name, Namespace: set.Namespace, ResourceVersion: set.ResourceVersion}, append(value.Locks, value.kuredLock)}
}

// followKured watches the DaemonSet, which need not exist.
func (o *Observer) followKured() error {
	namespace, name, found := strings.Cut(o.options.Kured, "/")
	if o.options.Kured == "" {
		return nil
	} else if !found {
		return fmt.Errorf("name kured's DaemonSet as NAMESPACE/NAME, not %q", o.options.Kured)
	}
	only := fields.OneTermEqualSelector(metav1.ObjectNameField, name)
	ctx, cancel := context.WithTimeout(o.ctx, requestTimeout)
	defer cancel()
	_, err := o.core.AppsV1().DaemonSets(namespace).List(ctx, metav1.ListOptions{FieldSelector: only.String()})
	if err != nil {
		return fmt.Errorf(`reading kured's lock (--kured "" does without): %w`, err)
	}
	addFromWatch := func(locks *kuredLocks) {
		o.kured.Store(locks)
		o.changed.Raise()
	}
	sets := cache.NewListWatchFromClient(o.core.AppsV1().RESTClient(), "daemonsets", namespace, only)
	return feed[*appsv1.DaemonSet, *kuredLocks]{trimKured, func(_, after *kuredLocks) { addFromWatch(after) }, func(*kuredLocks) { addFromWatch(nil) }}.
		run(o, cache.NewSharedIndexInformer(sets, &appsv1.DaemonSet{}, 0, nil))
}

// applyKuredLocks counts each node that holds kured's lock as down. A lock in no
// node's name, which is how people stop kured by hand, stops our drains too.
func (o *Observer) applyKuredLocks(targets []fleet.Target, now time.Time) {
	kept := o.kured.Load()
	if kept == nil {
		return
	}
	for _, lock := range kept.locks {
		if !lock.isHeld(now) {
			continue
		}
		if i := slices.IndexFunc(targets, func(t fleet.Target) bool { return t.Name == lock.Node }); i >= 0 {
			targets[i].Down = fleet.Reason{Kind: fleet.RebootedByOthers, Message: "it holds kured's lock", Since: lock.Created}
			continue
		}
		for i := range targets {
			if target := &targets[i]; needsDrain(target) && !target.Hold.IsSet() {
				target.Hold = fleet.Reason{
					Kind:    fleet.HeldByOthers,
					Message: fmt.Sprintf("kured's lock is held by %q", lock.Node),
					Remedy:  fmt.Sprintf("remove the annotation %s from the DaemonSet %s", kuredAnnotation, o.options.Kured),
					Since:   lock.Created,
				}
			}
		}
	}
}
