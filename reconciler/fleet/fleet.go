// Package fleet is the contract between the loop and the place where nodes run: a folder, a host, or a cluster.
//
// Each step of the loop observes the fleet, lets it do its upkeep, and then starts or withdraws changes. A fleet
// describes its nodes as targets, and carries out what it is told. Which target goes when is never its decision.
// Assessor does most of the describing for a fleet whose machines run Simmer's own node code.
package fleet

import "context"

// Observer can look at a fleet and do nothing else. Commands such as status and plan get only this.
type Observer interface {
	// Observe says how each node stands against the goal. It has no effect: it writes nothing, and
	// whatever the fleet has under way goes on as if nobody had looked. With an error it may still
	// return the targets that it could read, so that their claims can be withdrawn.
	Observe(ctx context.Context, goal Goal) (Observation, error)
}

// Fleet can also change its nodes. Only the loop has one, and it calls the methods from one goroutine.
//
// Upkeep, Start and Withdraw act on the last observation. If the fleet has changed
// since then in a way that matters, Start and Withdraw do nothing and return ErrStale.
type Fleet interface {
	Observer

	// Upkeep carries on what earlier calls have started, and brings the fleet's own records in line with the
	// goal of the last observation. It starts no change. If it reports that it has changed what an observation
	// shows, the loop observes again and calls it once more, before anything is decided.
	Upkeep(ctx context.Context) (changed bool, err error)

	// Start begins a target's change, or does nothing if that has begun. The next observation shows the target at
	// work, or the result. A fleet that must first make room, as by a drain, shows a Claim instead, and the
	// loop calls Start again once that claim is ready. If a write fails in a way that leaves
	// its outcome open, the next observation must still show the truth, or fail.
	Start(ctx context.Context, assignment Assignment) error

	// Withdraw gives up a target's Claim. Nothing has been written to the target at that point.
	Withdraw(ctx context.Context, target Target) error

	// Changed receives when a new observation may differ from the last.
	Changed() <-chan struct{}
}
