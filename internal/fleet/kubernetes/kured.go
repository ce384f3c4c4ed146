package kubernetes

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"

	"github.com/simmer-gitops/simmer/internal/kube/informer"
	"github.com/simmer-gitops/simmer/internal/wait"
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
	return &kuredLocks{
		ObjectMeta: metav1.ObjectMeta{Name: set.Name, Namespace: set.Namespace, ResourceVersion: set.ResourceVersion},
		locks:      append(value.Locks, value.kuredLock),
	}
}

// kuredWatcher follows the lock that kured takes for its reboots.
type kuredWatcher struct {
	// daemonSet is as Options.Kured.
	daemonSet string
	current   atomic.Pointer[kuredLocks]
}

// watch follows the DaemonSet, which need not exist, until ctx ends.
func (k *kuredWatcher) watch(ctx context.Context, apps appsv1client.DaemonSetsGetter, changed wait.Signal) error {
	if k.daemonSet == "" {
		return nil
	}
	namespace, name, found := strings.Cut(k.daemonSet, "/")
	if !found {
		return fmt.Errorf("name kured's DaemonSet as NAMESPACE/NAME, not %q", k.daemonSet)
	}
	source := informer.ListWatch(apps.DaemonSets(namespace), informer.Selector{Fields: byName(name).String()})
	probing, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if _, err := source.ListWithContext(probing, metav1.ListOptions{}); err != nil {
		return fmt.Errorf(`reading kured's lock (--kured "" does without): %w`, err)
	}
	set := func(locks *kuredLocks) {
		k.current.Store(locks)
		changed.Raise()
	}
	_, err := informer.StartAndSync(ctx, informer.Options[*appsv1.DaemonSet, *kuredLocks]{
		Source:    source,
		Object:    &appsv1.DaemonSet{},
		Transform: informer.Infallible(trimKured),
		OnChange:  func(_, after *kuredLocks) { set(after) },
		OnDelete:  func(*kuredLocks) { set(nil) },
	})
	return err
}

// applyLocks counts each node that holds kured's lock as down. A lock in no
// node's name, which is how people stop kured by hand, stops our drains too.
func (k *kuredWatcher) applyLocks(targets []fleet.Target, now time.Time) {
	kept := k.current.Load()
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
					Remedy:  fmt.Sprintf("remove the annotation %s from the DaemonSet %s", kuredAnnotation, k.daemonSet),
					Since:   lock.Created,
				}
			}
		}
	}
}
