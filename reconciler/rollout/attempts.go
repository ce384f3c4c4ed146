package rollout

import (
	"slices"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// Attempts are the changes that have gone wrong in some pool, and that other pools may have pending too.
type Attempts struct {
	// failed are the targets whose failure stands, and recovering those that are on their way out of one.
	failed, recovering []*fleet.Target
	// osFailures are the targets on which an OS update has failed, with no retry since.
	osFailures []*fleet.Target
	of         map[*fleet.Target]*fleet.Attempt
}

// NewAttempts finds them in an observation.
func NewAttempts(observation fleet.Observation) *Attempts {
	a := &Attempts{of: map[*fleet.Target]*fleet.Attempt{}}
	for target := range observation.All() {
		switch {
		case target.Pool == nil:
			continue
		case target.Halts || isStuckInChange(target):
			a.failed = append(a.failed, target)
		case target.Failure != nil || target.Work != nil && target.Work.Step == node.RollingBack:
			a.recovering = append(a.recovering, target)
		}
		if target.OS.Failed != nil {
			a.osFailures = append(a.osFailures, target)
		}
	}
	return a
}

// isStuckInChange is false for a target that is stuck for a cause that cannot lie in its desired config.
func isStuckInChange(target *fleet.Target) bool {
	switch target.Stuck.Kind {
	case fleet.NoMachine:
		return target.Absence != ""
	case fleet.Degraded:
		return target.Members != nil || target.Work != nil && target.Desired.Is(target.Work.Config)
	default:
		return false
	}
}

// Halt says in which other pool a target's pending change has failed, if it has.
func (a *Attempts) Halt(target *fleet.Target) fleet.Reason {
	// Two pools can fail a change at the same time. A retry of one must not wait for that of the other.
	if target.Failure != nil && target.Desired.Is(target.Failure.Config) {
		return fleet.Reason{}
	}
	for _, failed := range a.failed {
		if keys := a.shared(failed, target); len(keys) > 0 {
			return hasFailedInOtherPool(failed, keys)
		}
	}
	return fleet.Reason{}
}

// shared lists the entries in which a target has the same change pending as one of another pool has attempted.
func (a *Attempts) shared(attempting, target *fleet.Target) []render.Key {
	if attempting.Pool.Name == target.Pool.Name {
		return nil
	}
	if a.of[attempting] == nil {
		a.of[attempting] = fleet.NewAttempt(attempting)
	}
	return a.of[attempting].SharedWith(target)
}

// failedNodeElsewhere has a node that has failed go first, as within a pool.
// A commit can lift its halt and leave the bad edit in.
func (p *poolScheduler) failedNodeElsewhere(target *fleet.Target) fleet.Reason {
	for _, failed := range p.attempts.recovering {
		if len(p.attempts.shared(failed, target)) > 0 && p.schedulers[failed.Pool.Name].goesFirst(failed) {
			return failedNodeInOtherPoolGoesFirst(failed)
		}
	}
	return fleet.Reason{}
}

// goesFirst is false for a failed target that somebody has set aside, or that may be waiting for other pools itself.
func (p *poolScheduler) goesFirst(failed *fleet.Target) bool {
	if failed.Work != nil {
		return true
	}
	setAside := failed.Hold.IsSet() || failed.Refused() || p.gates.pause(failed).IsSet()
	return failed.Change != nil && !setAside && p.halted == nil && !p.earlier.IsSet()
}

// canaryElsewhere has one node of a budget try a change alone, whichever pool that node is in.
func (p *poolScheduler) canaryElsewhere(target *fleet.Target) fleet.Reason {
	if p.pool.Budget == nil || p.verified[target.Change.Group] > 0 {
		return fleet.Reason{}
	}
	for _, name := range p.pool.Budget.Pools {
		canary := p.schedulers[name].canary
		if canary == nil {
			continue
		}
		if keys := p.attempts.shared(canary, target); len(keys) > 0 && !p.isVerifiedInBudget(target, keys) {
			return canaryGoesFirst(canary).Prefixed(inPool(canary))
		}
	}
	return fleet.Reason{}
}

// isVerifiedInBudget reports whether a node of the budget has come through the target's edits of those entries.
func (p *poolScheduler) isVerifiedInBudget(target *fleet.Target, keys []render.Key) bool {
	return slices.ContainsFunc(p.pool.Budget.Pools, func(name string) bool {
		done := p.schedulers[name].proven
		return done != nil && done.Proves(target, keys)
	})
}
