package reconciler

import (
	"context"
	"time"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/overview"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/sources"
)

// Observer hears what the loop does. Its functions may be nil, and must not block.
type Observer struct {
	// Looked is called after each look at the remote, with its error.
	Looked func(error)
	// Stepped is called after each step, with how the commit stands and the step's error.
	Stepped func(Event, error)
	// Reached is called once when a commit reaches a state, across restarts too.
	Reached func(Event)
	// Started is called when a node of a pool begins a change.
	Started func(pool string, level disruption.Level)
}

// Event is how a commit stands. Its Status is zero if the remote could not be read.
type Event struct {
	Commit sources.Commit
	Status plan.Status
	// Previous is the state that the reconciler was in before, at this commit or the last.
	Previous plan.State
}

// herald tells the Observer of new states.
type herald struct {
	Options
	last Event
}

func (h *herald) tell(ctx context.Context, commit sources.Commit, status plan.Status) {
	if h.last.Commit == "" {
		// What an earlier process has noted, it has also told. Without notes, a state is told again.
		if notes, err := h.Source.Notes(ctx, h.Name); err == nil {
			stored, _ := overview.Status(notes, notes.Latest)
			h.last = Event{Commit: notes.Latest, Status: stored}
		}
	}
	earlier, before := h.last.Status, h.last.Status.State
	if h.last.Commit != commit {
		if closed := earlier.Overtaken(string(commit)); closed.State != before {
			h.reach(Event{h.last.Commit, closed, before})
		}
		earlier = plan.Status{}
	}
	status, _ = status.Following(earlier, time.Now())
	if h.last = (Event{commit, status, before}); status.State != earlier.State {
		h.reach(h.last)
	}
}

func (h *herald) reach(event Event) {
	if h.Observer.Reached != nil {
		h.Observer.Reached(event)
	}
}
