package guard

import (
	"context"
	"fmt"
	"time"

	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/wait"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// Explain tells from the state of simmer.service why that has left the machine to the guard.
func (f firedHost) Explain(ctx context.Context) error {
	// A service that fails as soon as it starts is active for a moment each time, with no trace of the last failure.
	const looks, interval = 10, 300 * time.Millisecond
	var state machine.UnitState
	for range looks {
		var err error
		state, err = f.options.System.Unit(ctx, node.SimmerUnit)
		if err != nil {
			return fmt.Errorf("it was not confirmed, and systemd does not say why: %w", err)
		}
		if state.ActiveState != "active" || wait.For(ctx, interval) != nil {
			break
		}
	}
	// This unit runs the same binary, and simmer.service starts after it.
	const ownSettleUnit = "simmer-settle.service"
	settle, err := f.options.System.Unit(ctx, ownSettleUnit)
	if err == nil && state.HasJob && state.Failure == "" && settle.ActiveState == "activating" {
		return keptFromStarting("waits for "+ownSettleUnit+", which hangs", ownSettleUnit)
	}
	return serviceFault(state)
}

// serviceFault says why a simmer.service in this state has not taken up a change.
func serviceFault(state machine.UnitState) error {
	var fault string
	switch {
	case state.Failure != "":
		fault = "did not start: " + state.Failure
	case state.Skipped:
		fault = "did not start: a condition is not met"
	case state.ActiveState == "active":
		fault = "was started, but hangs or was too slow to take up the change"
	case state.ActiveState == "activating" && state.Restarts > 0:
		fault = "exits as soon as it starts"
	case state.ActiveState == "activating" || state.HasJob:
		fault = "was still waiting to start"
	default:
		// Somebody may have stopped it.
		return fmt.Errorf("%s was not running to confirm it", node.SimmerUnit)
	}
	return keptFromStarting(fault, "simmer")
}
