package rollout

import (
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// replacementTurn keeps the budget of replacements. A new machine comes first wherever
// maxSurge allows. Beyond that, old nodes go first within maxUnavailable.
func (p *poolScheduler) replacementTurn(target *fleet.Target) fleet.Reason {
	maxSurge, maxUnavailable := p.pool.Replace.Limits(p.size)
	if target.Replacement == fleet.HasSuccessor || p.surges(target) || p.mayGoFirst(target) {
		return fleet.Reason{}
	}
	if target.Down.IsSet() || maxUnavailable == 0 && len(p.surged) > 0 {
		return budgetIsTaken("replace.maxSurge", maxSurge, p.surged)
	}
	return budgetIsTaken("replace.maxUnavailable", maxUnavailable, p.down)
}

// mayGoFirst reports whether an old node may be deleted before it has a successor.
func (p *poolScheduler) mayGoFirst(target *fleet.Target) bool {
	maxSurge, maxUnavailable := p.pool.Replace.Limits(p.size)
	switch {
	case target.Down.IsSet():
		// It is out of service as it is, but a successor comes first if the pool allows any.
		return maxSurge == 0 || hasBegun(target)
	case target.Claim != nil:
		return len(p.down) <= maxUnavailable
	}
	return len(p.down) < maxUnavailable
}

// surges reports whether a target would start by getting its successor.
func (p *poolScheduler) surges(target *fleet.Target) bool {
	maxSurge, _ := p.pool.Replace.Limits(p.size)
	return target.Replaces() && !hasBegun(target) && len(p.surged) < maxSurge
}

// hasBegun reports whether a target's replacement has got as far as a drain, a successor or a deletion.
func hasBegun(target *fleet.Target) bool { return target.Claim != nil || isHalfReplaced(target) }

func isHalfReplaced(target *fleet.Target) bool {
	return target.Replacement == fleet.HasSuccessor || target.Replacement == fleet.NeedsSuccessor
}

// isReplacedThoughDown reports whether being down is no reason to hold a target.
func isReplacedThoughDown(target *fleet.Target) bool {
	return target.Replaces() && (target.Change.Trigger == fleet.Unhealthy || isHalfReplaced(target))
}
