// Package rollout decides which targets go next. It is a pure function of what
// a fleet shows and the gates, so a restarted loop decides just as the last one would have.
package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// Start is a target that may begin its change now.
type Start struct {
	Target fleet.Target
	// Soak is how long it must stay healthy before it counts as done.
	Soak time.Duration
	// Surge is as in fleet.Assignment.
	Surge bool
}

// Cause is the kind of thing that a target waits for.
type Cause int

// The causes. Turn passes by itself as other targets finish.
const (
	Turn Cause = iota
	Gated
	Held
	Paused
	Halted
	Refused
)

// Wait says what keeps a target from starting, and what would release it.
type Wait struct {
	Cause  Cause
	Reason string
}

// Step is what to do now. Each target with work to do is at work, making room, in Starts or in Waits.
type Step struct {
	Starts []Start
	Waits  map[string]Wait
	// Withdrawals are the targets whose claim is to be given up.
	Withdrawals []fleet.Target
	Loans       []Loan
	// Wake is when the first window opens that a target waits for; zero if none does.
	Wake time.Time
}

// Next picks the targets that may start.
func Next(repository *policy.Repository, observation fleet.Observation, gates Gates) Step {
	gates = gates.At(repository)
	step := Step{Waits: map[string]Wait{}}
	members := map[string][]*fleet.Target{}
	for i := range observation.Targets {
		if target := &observation.Targets[i]; target.Pool != nil {
			members[target.Pool.Name] = append(members[target.Pool.Name], target)
		} else if target.Claim != nil {
			step.Withdrawals = append(step.Withdrawals, *target)
		}
	}
	for _, pool := range repository.Pools {
		p := newPoolState(pool, members[pool.Name], observation.FirstSoak)
		p.gates = gates
		p.behind = unfinishedBefore(repository, pool, members)
		p.lend(&step)
		for _, target := range p.candidates() {
			wait, waits := p.wait(target)
			switch {
			case waits:
				if step.Waits[target.Name] = wait; target.Claim != nil && !target.ClaimedForLoan() {
					step.Withdrawals = append(step.Withdrawals, *target)
				}
			case target.Claim == nil || target.Claim.Ready:
				step.Starts = append(step.Starts, p.start(target))
			}
		}
		for _, verdict := range p.verdicts {
			if !verdict.Opens.IsZero() && (step.Wake.IsZero() || verdict.Opens.Before(step.Wake)) {
				step.Wake = verdict.Opens
			}
		}
	}
	return step
}

// unfinishedBefore names a pool that must finish first, however far up the chain, or returns "".
func unfinishedBefore(repository *policy.Repository, pool *policy.Pool, members map[string][]*fleet.Target) string {
	before := slices.Clone(pool.After)
	for i := 0; i < len(before); i++ {
		name := before[i]
		if !slices.ContainsFunc(members[name], hasNode) {
			return fmt.Sprintf("the pool %s goes first, and has no node here that could try the commit; "+
				"give it one, or take it out of `after`", name)
		}
		if left := slices.IndexFunc(members[name], func(t *fleet.Target) bool { return !t.Done() }); left >= 0 {
			return fmt.Sprintf("the pool %s goes first, and %s there has not finished", name, describe(members[name][left]))
		}
		for _, earlier := range repository.Pool(name).After {
			if !slices.Contains(before, earlier) {
				before = append(before, earlier)
			}
		}
	}
	return ""
}

// hasNode is false for a target that is a whole pool, and an empty one.
func hasNode(target *fleet.Target) bool { return target.Members == nil || len(target.Members) > 0 }

// describe names a target that others wait for.
func describe(target *fleet.Target) string {
	switch {
	case target.Peer:
		return fmt.Sprintf("the host %s (if it is gone for good: `simmer forget --host %[1]s`)", target.Name)
	case target.Down != "":
		return fmt.Sprintf("%s (%s)", target.Name, target.Down)
	}
	return target.Name
}
