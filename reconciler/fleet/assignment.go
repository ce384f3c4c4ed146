package fleet

import (
	"time"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// Assignment tells a fleet to start a target's Change.
type Assignment struct {
	Target Target
	// Plan is the commit of the plan that holds the change.
	Plan string
	// Soak is how long the target must stay healthy before the change counts as done.
	Soak time.Duration
	// Requests are the counters of the target's pool, which the target records as seen.
	Requests node.Requests
	// Surge has a replacement make the new machine before it touches the old.
	Surge bool
}

// ForNode spells the assignment out for the code on one machine.
func (a Assignment) ForNode() node.Assignment {
	change := a.Target.Change
	assignment := node.Assignment{
		Plan:     a.Plan,
		From:     a.Target.Revision,
		Born:     a.Target.Born,
		To:       a.Target.Desired,
		Repairs:  change.Repairs,
		Reset:    change.Reset,
		Keep:     change.Keep,
		Actions:  change.Actions,
		Requests: a.Requests,
		OSUpdate: change.OSUpdate,
	}
	for _, ruling := range change.Rulings {
		if ruling.Level != disruption.LevelUnchanged {
			assignment.Write = append(assignment.Write, ruling.Key)
		}
	}
	if change.Level != disruption.LevelUnchanged {
		assignment.Group = change.Group
		assignment.Soak = a.Soak
		assignment.Checks = a.Target.Pool.Checks
	}
	return assignment
}

// NextWork is the target's change as the target shows it once that has started.
func (t *Target) NextWork() *node.Work {
	return &node.Work{Config: t.Desired.ID, Group: t.Change.Group, Level: t.Change.Level, Step: node.Preparing}
}

// AwaitingReport is the step of a node that has been asked to compare itself with its desired config, and has yet to
// answer. What it needs is not known until then.
const AwaitingReport node.Step = "waiting for its agent to report"
