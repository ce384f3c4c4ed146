package reconciler

import (
	"context"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/rollout"
)

// Borrowers are the programs that ask for a node's slot in order to reboot it themselves, such as an OS updater.
// The loop answers them by the same budget and gates as its own reboots.
type Borrowers interface {
	// Changed receives when one has asked for something.
	Changed() <-chan struct{}
	// Requests returns the requests that need a decision. Those that need none, it answers itself.
	Requests(ctx context.Context, goal fleet.Goal, observation fleet.Observation) rollout.LoanRequests
	// Grant takes a target's loan a step on, and tells the borrower once it may reboot.
	// Its only error is fleet.ErrStale: any other is for the borrower, who will ask again.
	Grant(ctx context.Context, target fleet.Target) error
	// Deny tells the borrower why it may not reboot now.
	Deny(target fleet.Target, reason string)
}

func (r *Reconciler) answerLoans(ctx context.Context, loans []rollout.Loan) error {
	for _, loan := range loans {
		if loan.Denied.IsSet() {
			r.options.Borrowers.Deny(*loan.Target, loan.Denied.String())
		} else if err := r.options.Borrowers.Grant(ctx, *loan.Target); err != nil {
			return err
		}
	}
	return nil
}

// answerWithoutGoal lets loans be given back while there is no commit to go by. No request can be decided then.
func (r *Reconciler) answerWithoutGoal(ctx context.Context, observation fleet.Observation) {
	r.options.Borrowers.Requests(ctx, fleet.Goal{}, observation)
}

// denyNewLoans is answerLoans while the loop has trouble. A borrower whose drain has begun is kept waiting.
func (r *Reconciler) denyNewLoans(loans []rollout.Loan) {
	for _, loan := range loans {
		if loan.Target.Claim == nil {
			r.options.Borrowers.Deny(*loan.Target, "Simmer has no sound commit for now, so it cannot tell the node's gates")
		}
	}
}

// noBorrowers never asks for anything.
type noBorrowers struct{}

func (noBorrowers) Changed() <-chan struct{} { return nil }

func (noBorrowers) Requests(context.Context, fleet.Goal, fleet.Observation) rollout.LoanRequests {
	return nil
}

func (noBorrowers) Grant(context.Context, fleet.Target) error { return nil }

func (noBorrowers) Deny(fleet.Target, string) {}
