// Package fleet says what the loop needs of the place where nodes are.
package fleet

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// Observer looks at nodes, and changes none.
type Observer interface {
	Observe(ctx context.Context, goal Goal) (Observation, error)
}

// Fleet can also change its nodes. Its methods are called from one goroutine.
type Fleet interface {
	Observer
	// Assign starts a change, or does nothing if it has been started. The next
	// observation shows the target at work, or the result. A fleet that must
	// first make room shows a Claim instead, and is asked again once that is ready.
	Assign(ctx context.Context, assignment Assignment) error
	// Changed receives when a new observation may differ from the last.
	Changed() <-chan struct{}
}

// ErrStale means that the fleet has changed since it was observed, and nothing was started.
var ErrStale = errors.New("the fleet has changed since it was observed")

// Goal is what git asks of a fleet.
type Goal struct {
	// Repository is nil if there is no sound commit. Targets then have no pool.
	Repository *policy.Repository
	// Requests are the counters by pool; nil where they are not known, which counts as no new request.
	Requests map[string]node.Requests
	// Adopt is the default for pools that name none; "" means the fleet's own.
	Adopt policy.Adopt
	// Cycles holds by pool the time of the last `simmer cycle`, in seconds since 1970.
	Cycles map[string]int
	// Replaces is set by whatever wraps the fleet to replace its nodes. Without it, a replacement is refused.
	Replaces bool
	// WithoutSecrets is set by a command that only looks, and was not given the secrets' values. It knows a config by its ID alone.
	WithoutSecrets bool
}

// Observation is a fleet at one moment.
type Observation struct {
	// Targets are in the order in which they should be changed.
	Targets  []Target
	Warnings []string
	// FirstSoak is for pools that name none.
	FirstSoak time.Duration
	// Replacements are those in flight, and the last that have ended, oldest first.
	Replacements []Replacement
}

// Nodes yields each node, with the target that it is or is a member of.
func (o Observation) Nodes() iter.Seq2[*Target, *Target] {
	return func(yield func(node, target *Target) bool) {
		for i := range o.Targets {
			target := &o.Targets[i]
			if target.Members == nil && !yield(target, target) {
				return
			}
			for j := range target.Members {
				if !yield(&target.Members[j], target) {
					return
				}
			}
		}
	}
}

// Target is the smallest thing that a fleet can start.
type Target struct {
	Name string
	// Pool is nil if no pool claims the target.
	Pool *policy.Pool
	// Members are the nodes of a target that is a whole pool, whose fleet keeps the budget
	// among them. Only the target is scheduled, while plans and notes show its members.
	// It is empty, and not nil, for a pool with no node.
	Members []Target
	// AtOnce, if set, is how many members the fleet changes at the same time, whatever the level.
	AtOnce int
	// Waiting says what a member with a Change waits for once its pool has started.
	Waiting string
	// Recorded stands in for Pool when the goal has no repository, if the fleet keeps such a record.
	Recorded Recorded
	// Peer is set if another reconciler changes the target. It shares the
	// pool's budget, first soak and halt, and is never assigned.
	Peer bool
	// Config is the ID that the target reports; "" if it is first-seen.
	Config string
	// Revision is that of the config which the target reports. It must stay out of git and logs.
	Revision string
	// Pins are that config's digests of downloads, by ID. They are filled in only for a goal with no repository.
	Pins map[string]string
	// Change would bring the target to the goal. It is nil if the target is there, or at Work.
	Change *Change
	Work   *node.Work
	// Claim is set while room is being made for Change.
	Claim *Claim
	// Evictions are what a drain for Change would meet.
	Evictions Evictions
	// Asks is set while something on the target wants its slot, to reboot it, and Lent once it has that.
	Asks, Lent bool
	// MachineID is the target's /etc/machine-id, if the fleet knows it. It must stay out of git and logs.
	MachineID string
	// Proved is the group of the last change that the target made and survived.
	Proved string

	// Failure is how the last change failed. It Halts the pool while the goal is still the one that failed.
	Failure *node.Failure
	Halts   bool
	// Stuck says why the target can neither be read nor finish its work. It also halts the pool.
	Stuck string
	// Down says why the target is out of service, if that is not Simmer's doing.
	Down string
	// UID tells the target from others that had or will have its name. Born is when it appeared, if that is known.
	UID  string
	Born time.Time
	// UnreadySince is set while it is not Ready. Spared is set if it is in somebody else's hands, and not to be replaced for that.
	UnreadySince time.Time
	Spared       bool
	// Surged is set while it has a successor, or one is being made, and Gone if it was deleted and has yet to get one.
	Surged, Gone bool
	// Extra is set if it does not count towards the size of its pool, as such a successor does not.
	Extra bool
	// Hold says what keeps the target from being changed, and what would release it.
	Hold string
	// Drift is what differs on the target and is not going to be repaired.
	Drift []Drift
}

// Recorded is a target's pool, and the ID of that pool's config, as a reconciler last saw them.
type Recorded struct{ Pool, Config string }

// Done reports whether the target is on the goal, with nothing left to do.
func (t *Target) Done() bool {
	return t.Change == nil && t.Work == nil && (t.Claim == nil || t.ClaimedForLoan()) && t.Hold == "" && t.Stuck == "" && !t.Halts
}

// Refused reports whether the target has a change that it cannot or may not make.
func (t *Target) Refused() bool { return t.Change != nil && t.Change.Level == disruption.LevelRefused }

// TriesAgain reports whether the target has rolled its pool's config back, for a cause that earns it a second try.
func (t *Target) TriesAgain() bool {
	return t.Failure != nil && t.Failure.Retry && t.Pool != nil && t.Pool.Config.Is(t.Failure.Config)
}

// Dropped reports whether the target has had a config from Simmer, and no pool takes it any more.
func (t *Target) Dropped() bool { return t.Pool == nil && !t.Peer && render.PoolOf(t.Config) != "" }

// Transition is the target's Change as the gates of its pool judge it.
func (t *Target) Transition() policy.Transition {
	// What a repair or an earlier failure adds was in no plan that could have been approved.
	var called []disruption.Action
	for _, ruling := range t.Change.Rulings {
		if !slices.Contains(t.Change.Repairs, ruling.Key) {
			called = append(called, ruling.Actions...)
		}
	}
	transition := policy.Transition{From: t.Config, Level: t.Change.Level}
	for _, action := range t.Change.Actions {
		if slices.Contains(called, action) {
			transition.Actions = append(transition.Actions, action)
		}
	}
	return transition
}

// Busy reports whether the target is at work that will end without a new assignment.
func (t *Target) Busy() bool { return (t.Work != nil || t.Claim != nil) && t.Stuck == "" && !t.Peer }

// Claim is a slot that a target holds before anything is written to it, while it
// is cordoned and drained. Unlike Work, it can be withdrawn.
type Claim struct {
	// Group is that of the change which the slot was claimed for.
	Group string
	Since time.Time
	// Ready is set once the change can begin. Until then Waiting says what is in the way.
	Ready   bool
	Waiting string
}

// Evictions are the pods that a drain would move, and the budgets that would block it.
type Evictions struct {
	Pods     int
	Blockers []string
}

// Drift is an entry that is no longer as the target's config says.
type Drift struct {
	render.Key
	// What says how it differs, and why it is left so.
	What string
}

// Change is what one or more targets must do. Targets may share one if they get it from the same config, and none has failed.
type Change struct {
	// Group is the same for targets that get the same change.
	Group string
	policy.Decision
	// Trigger is set for a replacement that its rulings alone would not call for.
	Trigger Trigger
	// Refusal says why the change is refused, if its rulings do not: a line for each reason.
	Refusal string
	// LeavesUnits is set if a unit that is removed keeps running.
	LeavesUnits bool
	// Leaves are the removed files that stay on the node, because others have written to them.
	Leaves []render.Key
	// Remarks say more about some of the rulings: how a node differs, or why a fleet refuses.
	Remarks map[render.Key]string
	// Repairs, Reset and Keep are as in node.Assignment.
	Repairs, Reset, Keep []render.Key
}

// Assignment tells a target to make its Change.
type Assignment struct {
	Target Target
	// Withdraw asks instead for the target's Claim to be given up.
	Withdraw bool
	// Loan answers a target that Asks, instead: it may have its slot, unless Denied says why not.
	Loan   bool
	Denied string
	// Surge has a replacement make the new machine before it touches the old.
	Surge bool
	// Plan is the commit of the plan that holds the change.
	Plan     string
	Soak     time.Duration
	Requests node.Requests
}

// ForNode spells the assignment out for the code on one machine.
func (a Assignment) ForNode() node.Assignment {
	change, pool := a.Target.Change, a.Target.Pool
	assignment := node.Assignment{
		Plan: a.Plan, From: a.Target.Revision, To: pool.Config, Requests: a.Requests,
		Repairs: change.Repairs, Reset: change.Reset, Keep: change.Keep, Actions: change.Actions,
	}
	for _, ruling := range change.Rulings {
		if ruling.Level != disruption.LevelUnchanged {
			assignment.Write = append(assignment.Write, ruling.Key)
		}
	}
	if change.Level != disruption.LevelUnchanged {
		assignment.Group, assignment.Soak, assignment.Checks = change.Group, a.Soak, pool.Checks
	}
	return assignment
}

// Work is the assignment as a target shows it once it has started.
func (a Assignment) Work(now time.Time) *node.Work {
	change := a.Target.Change
	return &node.Work{Config: a.Target.Pool.Config.ID, Group: change.Group, Level: change.Level, Step: node.Preparing, Since: now}
}
