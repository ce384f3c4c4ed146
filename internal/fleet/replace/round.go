package replace

import (
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// round is one look at the fleet and the journal. Its methods do no I/O: they
// edit the journal and the targets, and list what is to be done once that is stored.
type round struct {
	*journal
	goal    fleet.Goal
	targets []fleet.Target
	nodes   map[string]*fleet.Target
	now     time.Time
	// resumed is when the fleet could last be followed again, after a start or without a sound commit.
	resumed time.Time
	// calls are those to the provider that are running, or whose answer is not yet in the journal.
	calls map[call]answer
	// blank is as in Options.
	blank bool
	// suspended is set while the loop has no commit that loads, and nothing advances.
	suspended bool

	effects []effect
	// wake is the next time at which something falls due; zero if nothing does.
	wake time.Time
}

// verb is something to do outside the journal.
type verb string

const (
	create   verb = "create"
	admit    verb = "admit"
	vacate   verb = "vacate"
	withdraw verb = "withdraw"
	remove   verb = "delete"
	forget   verb = "forget"
)

// effect is something that a round has decided to do, once its journal is stored.
type effect struct {
	verb
	*record
	// target is nil where there is no such node.
	target *fleet.Target
}

func newRound(j *journal, goal fleet.Goal, targets []fleet.Target, now time.Time) *round {
	o := &round{journal: j, goal: goal, targets: targets, now: now}
	o.nodes = make(map[string]*fleet.Target, len(targets))
	for i := range targets {
		o.nodes[targets[i].Name] = &targets[i]
	}
	return o
}

func (o *round) do(v verb, r *record, target *fleet.Target) {
	o.effects = append(o.effects, effect{v, r, target})
}

// passed reports whether a time has come, and sees that there is another round when it does.
func (o *round) passed(at time.Time) bool {
	if o.now.Before(at) && (o.wake.IsZero() || at.Before(o.wake)) {
		o.wake = at
	}
	return !o.now.Before(at)
}

// poolOf returns nil if the pool has been removed, or there is no sound commit.
func (o *round) poolOf(r *record) *policy.Pool {
	if o.goal.Repository == nil {
		return nil
	}
	return o.goal.Repository.Pool(r.Pool)
}

// old returns nil if the node is gone, even if another has its name.
func (o *round) old(r *record) *fleet.Target {
	if target := o.nodes[r.Old]; target != nil && target.Machine.UID == r.OldUID && !r.vacant() {
		return target
	}
	return nil
}

func (o *round) successor(r *record) *fleet.Target { return o.nodes[r.New] }

// recordOf returns the open replacement of one of the loop's targets, or nil.
func (o *round) recordOf(target *fleet.Target) *record {
	if target.Absence == "" {
		return o.involving(target.Name)
	}
	for _, r := range o.Open {
		if r.Old == target.Name && o.old(r) == nil {
			return r
		}
	}
	return nil
}

// open enters a new replacement in the journal.
func (o *round) open(old *fleet.Target) *record {
	r := &record{Pool: old.Pool.Name, Old: old.Name, OldUID: old.Machine.UID, From: old.Config, Started: o.now}
	o.Open = append(slices.Clone(o.Open), r)
	return r
}

// fail halts the pool. The first cause stays, and later ones are added: each may name a machine.
func (o *round) fail(r *record, cause string) {
	pool := o.poolOf(r)
	p := o.pool(r.Pool)
	switch {
	case pool == nil:
	case p.Failure != nil:
		p.Failure.Cause += "; " + cause
	default:
		p.Failure = &failure{
			Failure: node.Failure{Config: pool.Config.ID, Level: disruption.LevelReplace, Cause: cause, At: o.now},
			Node:    r.Old,
			Retries: o.goal.Requests[r.Pool].Retry,
		}
	}
}

// order moves a replacement on to the making of its new machine.
func (o *round) order(r *record) {
	r.enter(creating, o.now)
	r.forgetSuccessor()
	if p := o.pool(r.Pool); len(p.Unanswered) > 0 {
		r.Request = p.Unanswered[0]
		p.Unanswered = p.Unanswered[1:]
		return
	}
	id := uuid.NewSHA1(uuid.Nil, fmt.Appendln(nil, r.Plan, r.Old, r.OldUID, o.now.UnixNano()))
	r.Request = request{ID: id.String(), Config: r.To, At: o.now, Stamped: true}
	for i := range o.targets {
		if created := o.targets[i].Machine.Created; created.After(r.Request.Newest) {
			r.Request.Newest = created.UTC()
		}
	}
	for i := range o.targets {
		if target := &o.targets[i]; !r.Request.isNewerThan(target) {
			r.Request.Existing = append(r.Request.Existing, fingerprintOf(target))
		}
	}
}

func isFirstSeenIn(pool string, target *fleet.Target) bool {
	return target.Config == "" && target.Pool != nil && target.Pool.Name == pool
}

// mayBeNew reports whether a node may be one that the provider is making, and has yet to name.
func (o *round) mayBeNew(target *fleet.Target) bool {
	return slices.ContainsFunc(o.Open, func(r *record) bool {
		return r.Stage == creating && !r.Parked && isFirstSeenIn(r.Pool, target) && r.Request.mayHaveMade(target)
	})
}

// mayHaveMade is false for a node that was there before the request.
func (q request) mayHaveMade(target *fleet.Target) bool {
	return !q.isNewerThan(target) && !slices.Contains(q.Existing, fingerprintOf(target))
}

func (q request) isNewerThan(target *fleet.Target) bool {
	// clockSkew is how far the API server's clock may be behind ours.
	const clockSkew = 5 * time.Minute
	created := target.Machine.Created
	return !created.IsZero() && (created.Before(q.Newest) || created.Before(q.At.Add(-clockSkew)))
}

// mayBeLeftOver reports whether a node may be the machine of a request that failed.
func (o *round) mayBeLeftOver(target *fleet.Target) bool {
	if target.Pool == nil {
		return false
	}
	return slices.ContainsFunc(o.pool(target.Pool.Name).Unanswered, func(q request) bool { return q.mayHaveMade(target) })
}
