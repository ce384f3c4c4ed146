package rollout

import (
	"slices"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// failedOSUpdate keeps a target from booting an update that has failed on a node of any pool.
// update_engine offers such an update again, and a commit that lifts the halt has done nothing to mend it.
func (p *poolScheduler) failedOSUpdate(target *fleet.Target) fleet.Reason {
	update := target.OSUpdate()
	if update == nil {
		return fleet.Reason{}
	}
	failures := p.attempts.osFailures
	i := slices.IndexFunc(failures, func(failed *fleet.Target) bool { return failed.OS.Failed.MayBe(*update) })
	if i < 0 {
		return fleet.Reason{}
	}
	return osUpdateHasFailed(failures[i])
}

// earlierPool says which pool must finish before a target starts, if any.
func (p *poolScheduler) earlierPool(target *fleet.Target) fleet.Reason {
	if target.OnlyOSUpdate() {
		return p.earlierForOSUpdates
	}
	return p.earlier
}

// doneWithOSUpdates is Done for a target that goes before others' OS updates. A commit does not wait for those.
func doneWithOSUpdates(target *fleet.Target) bool {
	return target.Done() && !target.OnlyOSUpdate() && target.OS.Failed == nil
}
