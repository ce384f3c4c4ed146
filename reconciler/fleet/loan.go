package fleet

import "context"

// LoanGroup is the Group of a Claim that is for a reboot by somebody else, such as an OS updater.
const LoanGroup = "loan"

// Lender is a fleet that can lend a target's slot to something else that reboots it.
// A loan outlives the process, and never expires. As Start does, both methods act on the last observation.
type Lender interface {
	// Lend takes the target one step towards a loan. Until that is granted the target may show a Claim.
	Lend(ctx context.Context, target Target) (granted bool, err error)
	// Reclaim ends the loan of a target that is Lent.
	Reclaim(ctx context.Context, target Target) error
}

// LoanRequest is the state of a borrower's request for a target's slot.
type LoanRequest int

const (
	// NotAsked means that nobody wants the slot.
	NotAsked LoanRequest = iota
	// BorrowerWaiting means that the borrower is there, and waits for the answer.
	BorrowerWaiting
	// BorrowerAway means that it has asked, and will ask again. A drain for it goes on. The loan itself is
	// granted only to a borrower that is there, so that the gates are judged at the time of its reboot.
	BorrowerAway
)

// Denial is an error of Lend that says why the target may not reboot now.
type Denial string

func (d Denial) Error() string { return string(d) }

// OnLoan is why a target whose slot has been lent is down.
func OnLoan() Reason {
	return Reason{Kind: RebootedByOthers, Message: "rebooting under FleetLock", Until: "its client reports a steady state"}
}

// MarkLent shows that the target's slot has been lent.
func (t *Target) MarkLent() {
	t.Lent = true
	t.Down = OnLoan()
}

// ClaimedForLoan reports whether the target is being drained for a loan.
func (t *Target) ClaimedForLoan() bool { return t.Claim != nil && t.Claim.Group == LoanGroup }

// ClaimedForChange reports whether the target is being drained for a change of Simmer's own.
func (t *Target) ClaimedForChange() bool { return t.Claim != nil && t.Claim.Group != LoanGroup }
