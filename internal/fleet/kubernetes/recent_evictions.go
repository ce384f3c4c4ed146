package kubernetes

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// yieldMemory is how long a workload is given to make the successor of an evicted pod.
const recentEvictionTTL = time.Minute

// recentEvictions remembers the budgets that have just let a pod go. One whose minAvailable is a number expects
// only the pods that exist, so until the successor does, it looks as if it could never let one go.
type recentEvictions struct {
	mu sync.Mutex
	at map[budgetVersion]time.Time
}

type budgetVersion struct {
	uid        types.UID
	generation int64
}

func (y *recentEvictions) record(b *budget, now time.Time) {
	y.mu.Lock()
	defer y.mu.Unlock()
	if y.at == nil {
		y.at = map[budgetVersion]time.Time{}
	}
	maps.DeleteFunc(y.at, func(_ budgetVersion, at time.Time) bool { return now.Sub(at) >= recentEvictionTTL })
	y.at[budgetVersion{b.UID, b.Generation}] = now
}

// extend keeps the memory alive while a pod is stopping: a StatefulSet makes the successor only once it is gone.
func (y *recentEvictions) extend(stopping *pod, budgets []*budget, now time.Time) {
	for _, b := range budgets {
		if b.selector.Matches(labels.Set(stopping.Labels)) && y.recent(b, now) {
			y.record(b, now)
		}
	}
}

// recent is false for a nil receiver.
func (y *recentEvictions) recent(b *budget, now time.Time) bool {
	if y == nil {
		return false
	}
	y.mu.Lock()
	defer y.mu.Unlock()
	at, found := y.at[budgetVersion{b.UID, b.Generation}]
	return found && now.Sub(at) < recentEvictionTTL
}
