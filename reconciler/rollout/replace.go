package rollout

import (
	"fmt"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// replacementTurn is turn for the budget of a replacement. A new machine comes first
// wherever maxSurge allows; beyond that, old nodes go first within maxUnavailable.
func (p *poolState) replacementTurn(target *fleet.Target) string {
	surge, unavailable := p.pool.Replace.Limits(p.size)
	switch {
	case target.Surged, p.surges(target):
	case target.Down != "" && (surge == 0 || target.Claim != nil || target.Gone):
		// It is out of service as it is.
	case target.Claim != nil && len(p.down) <= unavailable:
	case target.Claim == nil && target.Down == "" && len(p.down) < unavailable:
	case unavailable == 0 && len(p.surged) > 0 || target.Down != "":
		return fmt.Sprintf("replace.maxSurge is %d, and taken by %s", surge, enumerate(p.surged))
	default:
		return fmt.Sprintf("replace.maxUnavailable is %d, and taken by %s", unavailable, enumerate(p.down))
	}
	return ""
}

// surges reports whether a target would start by getting its successor.
func (p *poolState) surges(target *fleet.Target) bool {
	surge, _ := p.pool.Replace.Limits(p.size)
	return target.Replaces() && !target.Surged && !target.Gone && target.Claim == nil && len(p.surged) < surge
}

// isReplacedThoughDown reports whether being down is no reason to hold a target.
func isReplacedThoughDown(target *fleet.Target) bool {
	return target.Replaces() && (target.Change.Trigger == fleet.Unhealthy || target.Surged || target.Gone)
}
