package rollout

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// poolState is the bookkeeping of one pool during one Next.
type poolState struct {
	pool                *policy.Pool
	members             []*fleet.Target
	size                int
	firstSoak, eachSoak time.Duration
	behind              string
	gates               Gates
	// verdicts saves judging each of the targets that share a change.
	verdicts map[*fleet.Change]Verdict

	// halted is a target whose failure stands. recovering is one that failed an
	// earlier goal and must go first. canary is trying a change that none has survived.
	halted, recovering, canary *fleet.Target
	// down are the targets that are out of service. reserved are those that failed
	// and are back in service, and keep their slot for the next change.
	down, reserved []*fleet.Target
	// surged are the targets that have a successor, or are getting one.
	surged []*fleet.Target
	// borrowing are the targets that have just been lent their slot.
	borrowing map[*fleet.Target]bool
	// live counts the None and Reload changes in flight.
	live int
	// proved and inFlight count targets by group.
	proved, inFlight map[string]int
}

func newPoolState(pool *policy.Pool, members []*fleet.Target, firstSoak time.Duration) *poolState {
	p := &poolState{pool: pool, members: members, firstSoak: firstSoak, proved: map[string]int{}, inFlight: map[string]int{}, verdicts: map[*fleet.Change]Verdict{}}
	p.borrowing = map[*fleet.Target]bool{}
	if pool.FirstSoak != nil {
		p.firstSoak = *pool.FirstSoak
	}
	if pool.EachSoak != nil {
		p.eachSoak = *pool.EachSoak
	}
	for _, target := range members {
		if !target.Extra {
			p.size++
		}
		if target.Surged {
			p.surged = append(p.surged, target)
		}
		if target.Done() {
			p.proved[target.Proved]++
		}
		if IsDown(target) {
			p.down = append(p.down, target)
		} else if target.Failure != nil && target.Failure.Level.TakesSlot() {
			p.reserved = append(p.reserved, target)
		}
		switch {
		case target.Halts || target.Stuck != "":
			p.halted = target
		case target.Failure != nil && (target.Work != nil || canStart(target)):
			p.recovering = target
		}
	}
	for _, target := range members {
		if target.Work != nil {
			p.count(target, target.Work)
		} else if hasCurrentClaim(target) {
			p.count(target, p.workOf(target))
		}
	}
	return p
}

// IsDown reports whether a target counts against maxUnavailable.
func IsDown(t *fleet.Target) bool {
	changing := t.Claim != nil || t.Work != nil && t.Work.Level.TakesSlot()
	return t.Down != "" || changing && !t.Surged || t.Failure != nil && t.Failure.Degraded
}

// hasCurrentClaim is false for a claim that a newer commit has overtaken.
func hasCurrentClaim(t *fleet.Target) bool {
	return t.Claim != nil && t.Change != nil && t.Claim.Group == t.Change.Group
}

func (p *poolState) workOf(target *fleet.Target) *node.Work {
	return &node.Work{Config: p.pool.Config.ID, Group: target.Change.Group, Level: target.Change.Level}
}

func canStart(t *fleet.Target) bool {
	return t.Change != nil && t.Hold == "" && !t.Refused()
}

// count books work that is in flight or about to be.
func (p *poolState) count(target *fleet.Target, work *node.Work) {
	if work.Level == disruption.LevelUnchanged {
		return
	}
	p.inFlight[work.Group]++
	if !work.Level.TakesSlot() {
		p.live++
	}
	// Work on an earlier commit counts too: a later one can hold the same mistake.
	if p.proved[work.Group] == 0 {
		p.canary = target
	}
}

// candidates are our own targets that have something to wait for or to start, failed ones first.
func (p *poolState) candidates() []*fleet.Target {
	var failed, others []*fleet.Target
	for _, target := range p.members {
		switch {
		case target.Peer || target.Work != nil || target.Done():
		case target.Failure != nil:
			failed = append(failed, target)
		default:
			others = append(others, target)
		}
	}
	return append(failed, others...)
}

func (p *poolState) wait(target *fleet.Target) (Wait, bool) {
	orphaned := p.gates.Orphaned(target)
	paused := p.gates.pause(target)
	switch {
	case target.Halts || target.Stuck != "":
		return Wait{Halted, Halt(target)}, true
	case orphaned != "":
		return Wait{Held, orphaned}, true
	case target.Refused():
		return Wait{Refused, "its change is refused; the plan says why"}, true
	case paused != "":
		return Wait{Paused, paused}, true
	case target.Hold != "":
		return Wait{Held, target.Hold}, true
	case p.borrowing[target] || target.ClaimedForLoan():
		return Wait{Turn, "it is about to reboot under FleetLock"}, true
	case target.Claim != nil && !hasCurrentClaim(target):
		return Wait{Turn, "its slot was claimed for an earlier change, and is being given up"}, true
	case target.Down != "" && target.Failure == nil && !isReplacedThoughDown(target):
		return Wait{Held, "it is down: " + target.Down}, true
	case target.Change.Level == disruption.LevelUnchanged:
		// The target only records its config, which can harm nothing.
		return Wait{}, false
	case p.halted != nil:
		return Wait{Halted, Halt(p.halted)}, true
	case p.verdict(target).reason() != "":
		return Wait{Gated, p.verdict(target).reason()}, true
	}
	reason := p.turn(target)
	return Wait{Turn, reason}, reason != ""
}

func (p *poolState) verdict(target *fleet.Target) Verdict {
	verdict, known := p.verdicts[target.Change]
	if !known {
		verdict = p.gates.Judge(target)
		p.verdicts[target.Change] = verdict
	}
	return verdict
}

// turn says what a target that is free to start must still let pass.
func (p *poolState) turn(target *fleet.Target) string {
	change, size := target.Change, p.size
	switch {
	case p.behind != "" && !isReturning(target):
		return p.behind
	case len(target.Members) > 0:
	case target.Replaces() && (target.Claim != nil || target.Surged || target.Gone):
		return p.replacementTurn(target)
	case target.Claim != nil:
		// It has had its turn, but other nodes may have gone down since.
		if limit := p.pool.MaxUnavailable.Of(size); len(p.down) > limit && target.Failure == nil {
			return fmt.Sprintf("maxUnavailable is %d, and taken by %s", limit, enumerate(p.down))
		}
	case p.recovering != nil && target.Failure == nil:
		return describe(p.recovering) + " failed the last change, and takes this one first"
	case p.canary != nil && p.proved[change.Group] == 0:
		return describe(p.canary) + " goes first, and must stay healthy through its soak"
	case target.Replaces():
		return p.replacementTurn(target)
	case change.Level.TakesSlot():
		holders := p.down
		if target.Failure == nil && len(p.reserved) > 0 {
			holders = slices.Concat(p.down, p.reserved)
		}
		if limit := p.pool.MaxUnavailable.Of(size); len(holders) >= limit && !IsDown(target) {
			return fmt.Sprintf("maxUnavailable is %d, and taken by %s", limit, enumerate(holders))
		}
	// Each target that finishes lets one more go at once, which makes waves of 1, 2, 4, ...
	case p.live >= p.pool.MaxLive.Of(size) || p.inFlight[change.Group] > p.proved[change.Group]:
		return "the current wave must finish"
	}
	return ""
}

// enumerate names the first few targets, and counts the rest.
func enumerate(targets []*fleet.Target) string {
	const named = 3
	var names []string
	for _, target := range targets[:min(len(targets), named)] {
		names = append(names, describe(target))
	}
	if more := len(targets) - named; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), more)
	}
	return strings.Join(names, ", ")
}

func (p *poolState) start(target *fleet.Target) Start {
	change := target.Change
	soak := p.eachSoak
	if p.proved[change.Group] == 0 {
		soak = max(soak, p.firstSoak)
	}
	surge := p.surges(target)
	if surge {
		p.surged = append(p.surged, target)
	} else if change.Level.TakesSlot() && !IsDown(target) && !target.Surged {
		p.down = append(p.down, target)
		p.reserved = slices.DeleteFunc(p.reserved, func(t *fleet.Target) bool { return t == target })
	}
	if target.Claim == nil {
		p.count(target, p.workOf(target))
	}
	return Start{*target, soak, surge}
}

// Halt says how a target failed, and the way out.
func Halt(target *fleet.Target) string {
	if target.Stuck != "" {
		return fmt.Sprintf("%s cannot go on: %s", describe(target), target.Stuck)
	}
	outcome := "failed and is on its old config"
	if target.Failure.Degraded {
		outcome = "failed and is not healthy on its old config either"
	} else if target.Failure.Level == disruption.LevelReplace {
		outcome = "could not be replaced"
	}
	return fmt.Sprintf("%s %s: %s; push a corrected config or a revert, or mend the cause (a rule, say) and run `simmer retry --pool %s`",
		describe(target), outcome, target.Failure.Cause, target.Pool.Name)
}
