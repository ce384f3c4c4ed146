package reconciler

import (
	"context"
	"time"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/plan"
)

// Watched loads the head of the watched branch as the loop would, and gives the goal to observe the
// nodes with. If the commit does not load, the head has no Repository, and its Warnings hold the errors too.
func Watched(ctx context.Context, options Options, nodes fleet.Observer) (plan.Head, fleet.Goal, error) {
	view := (&goals{Options: options, nodes: nodes}).look(ctx)
	return view.head(time.Now()), view.goal, view.err
}
