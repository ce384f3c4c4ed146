package fleet

import "context"

// LoanGroup is the Group of a Claim that is for a reboot by somebody else, such as an OS updater.
const LoanGroup = "loan"

// OnLoan is the Down of a target whose slot has been lent.
const OnLoan = "rebooting under FleetLock, until its client reports a steady state"

// Lender is a Fleet that can lend a target's slot. A loan outlives the process, and never expires.
type Lender interface {
	Fleet
	// Lend takes the target one step towards a loan. Once that is granted the
	// target is Lent and Down; until then it may show a Claim.
	Lend(ctx context.Context, assignment Assignment) (granted bool, err error)
	// Reclaim ends the loan of a target that is Lent.
	Reclaim(ctx context.Context, target Target) error
}

// Denial is an error of Lend that says why the target may not reboot now.
type Denial string

func (d Denial) Error() string { return string(d) }

// ClaimedForLoan reports whether the target is being drained for a loan.
func (t *Target) ClaimedForLoan() bool { return t.Claim != nil && t.Claim.Group == LoanGroup }
