package kubernetes

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// recentEvictionTTL is how long a workload is given to make the successor of an evicted pod.
const recentEvictionTTL = time.Minute

// recentEvictions remembers the budgets that have just let a pod go. A budget whose minAvailable is a number
// expects only the pods that exist. Until the evicted pod has a successor, it looks as if it could never let one go.
type recentEvictions struct {
	mu sync.Mutex
	at map[budgetVersion]time.Time
}

type budgetVersion struct {
	uid        types.UID
	generation int64
}

func (r *recentEvictions) record(b *budget, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.at == nil {
		r.at = map[budgetVersion]time.Time{}
	}
	maps.DeleteFunc(r.at, func(_ budgetVersion, at time.Time) bool { return now.Sub(at) >= recentEvictionTTL })
	r.at[budgetVersion{b.UID, b.Generation}] = now
}

// extend renews the records while a pod is stopping: a StatefulSet makes the successor only once it is gone.
func (r *recentEvictions) extend(stopping *pod, budgets []*budget, now time.Time) {
	for _, b := range budgets {
		if b.covers(stopping) && r.recent(b, now) {
			r.record(b, now)
		}
	}
}

// recent is false for a nil receiver.
func (r *recentEvictions) recent(b *budget, now time.Time) bool {
	if r == nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	at, found := r.at[budgetVersion{b.UID, b.Generation}]
	return found && now.Sub(at) < recentEvictionTTL
}
