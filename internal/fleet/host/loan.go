package host

import (
	"context"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// Lend enters a loan in the roster, unless another host has moved since Observe.
func (f *Fleet) Lend(ctx context.Context, target fleet.Target) (bool, error) {
	if f.options.Roster == nil {
		return false, fleet.Denial("a host that is --read-only shares no slots")
	}
	err := f.options.Roster.swap(ctx, f.id, "Lend the slot of the host "+target.Name, func(line *member) {
		line.Lent = true
		line.Budget = target.Pool.Budget
	})
	return err == nil, err
}

// Reclaim ends a loan.
func (f *Fleet) Reclaim(ctx context.Context, target fleet.Target) error {
	return f.options.Roster.swap(ctx, f.id, "Take back the slot of the host "+target.Name, func(line *member) {
		freed := *line
		freed.Lent = false
		*line = freed.inTurn(*line, nil, turnTime())
	})
}
