package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// Loan is the answer to a target that asks for a slot, to reboot by itself.
type Loan struct {
	Target fleet.Target
	// Denied says why it may not; "" if it may.
	Denied string
}

// lend answers those who ask. They go before the pool's own changes, which
// follow each other so closely that a client would never find a slot free.
func (p *poolState) lend(step *Step) {
	for _, target := range p.members {
		if !target.Asks && !target.ClaimedForLoan() {
			continue
		}
		denied := p.denial(target)
		if denied != "" && target.ClaimedForLoan() {
			step.Withdrawals = append(step.Withdrawals, *target)
		}
		if target.Asks && (denied != "" || target.Claim == nil || target.Claim.Ready) {
			step.Loans = append(step.Loans, Loan{*target, denied})
		}
		if denied == "" && target.Claim == nil {
			p.down, p.borrowing[target] = append(p.down, target), true
		}
	}
}

func (p *poolState) denial(target *fleet.Target) string {
	closed, _ := p.pool.Closed(policy.Transition{Level: disruption.LevelReboot, Foreign: true}, p.gates.Now)
	holders, limit := slices.Concat(p.down, p.reserved), p.pool.MaxUnavailable.Of(p.size)
	shut := cmp.Or(p.gates.pause(target), p.gates.Orphaned(target), closed)
	switch {
	case !target.Asks:
		return "its client has stopped asking"
	case target.Work != nil || target.Claim != nil && !target.ClaimedForLoan():
		return "Simmer is changing it"
	case p.halted != nil:
		return Halt(p.halted)
	case target.Down != "":
		return "it is down: " + target.Down
	case shut != "":
		return shut
	case len(holders) > limit || len(holders) == limit && target.Claim == nil:
		return fmt.Sprintf("maxUnavailable is %d, and taken by %s", limit, enumerate(holders))
	}
	return ""
}
