package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// Gates are what holds rollouts from outside the fleet.
type Gates struct {
	// Paused says by pool why nothing may start; the key "" stands for all pools.
	Paused map[string]string
	// Now is the time for windows and blackouts.
	Now time.Time
	// RequireApproval, if set, is a level that needs approval whatever a pool says.
	RequireApproval disruption.Level
	// Known are all the pools that the reconciler has had.
	Known policy.KnownPools

	current policy.KnownPools
}

// At returns the gates as they stand for the pools of one commit.
func (g Gates) At(repository *policy.Repository) Gates {
	g.current = policy.KnownPools{}.With(repository)
	return g
}

// pause says why a target may not start, or returns "".
func (g Gates) pause(target *fleet.Target) string {
	pool := target.Pool
	switch {
	case g.Paused[""] != "":
		return g.Paused[""]
	case pool.Paused:
		return fmt.Sprintf("`paused: true` in the pool declared at %s; set it to false to go on", pool.Position.FileLine())
	}
	return cmp.Or(g.Paused[pool.Name], g.formerPause(target))
}

// Verdict says which gates are shut for a change.
type Verdict struct {
	// Unapproved and Closed are "" where approval, and windows and blackouts, allow it.
	Unapproved, Closed string
	// Opens is when Closed ends, if ever.
	Opens time.Time
}

// Judge gives the verdict on the change of a target.
func (g Gates) Judge(target *fleet.Target) (verdict Verdict) {
	change := target.Change
	if isReturning(target) || change.Level == disruption.LevelRefused {
		return verdict
	}
	transition := target.Transition()
	// Putting back what the node's config already says changes nothing that was reviewed.
	if len(change.Repairs) < len(change.Rulings) || target.Gone && target.Config != target.Pool.Config.ID {
		verdict.Unapproved = target.Pool.Unapproved(transition, g.RequireApproval)
	}
	if reason, opens := target.Pool.Closed(transition, g.Now); reason != "" {
		verdict.Closed, verdict.Opens = reason, opens
	}
	return verdict
}

// Waits lists all that a change would wait for: the shut gates, and the pools that go first.
func (g Gates) Waits(target *fleet.Target) []string {
	if target.Change.Level == disruption.LevelRefused {
		return nil
	}
	verdict := g.Judge(target)
	waits := []string{verdict.Unapproved, verdict.Closed, g.pause(target), g.Orphaned(target)}
	if after := target.Pool.After; len(after) > 0 && !isReturning(target) {
		waits = append(waits, "it starts after "+fleet.Enumerate(after))
	}
	return slices.DeleteFunc(waits, func(wait string) bool { return wait == "" })
}

func (v Verdict) reason() string { return cmp.Or(v.Unapproved, v.Closed) }

// isReturning reports whether a failed target only has to get back onto its last good config.
func isReturning(target *fleet.Target) bool {
	return target.Failure != nil && target.Config == target.Pool.Config.ID && len(target.Change.Rulings) == 0
}
