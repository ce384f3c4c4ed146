package replace

import (
	"cmp"
	"fmt"
	"time"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// replaced is the outcome of a replacement that went as planned.
const replaced = "replaced"

// advance takes each replacement one step on.
func (o *round) advance() {
	for _, r := range o.Open {
		switch {
		case o.lacksSecrets(r):
		case r.Parked:
			o.advanceParked(r)
		case r.Stage == creating:
			o.advanceCreating(r)
		case r.Stage == joining, r.Stage == verifying:
			o.advanceJoining(r)
		case r.Stage == draining:
			o.advanceDraining(r)
		case r.Stage == deleting:
			o.advanceDeleting(r)
		case r.Stage == evacuating:
			o.advanceEvacuating(r)
		case r.Stage == discarding:
			o.advanceDiscarding(r)
		}
	}
}

// lacksSecrets reports whether a replacement must wait, since no new machine could be given its config.
func (o *round) lacksSecrets(r *record) bool { return o.poolOf(r).LacksSecrets() }

func (o *round) advanceParked(r *record) {
	switch {
	case r.Stage == draining && o.old(r) == nil && o.pool(r.Pool).Failure == nil:
		o.oldHasVanished(r)
	case o.poolOf(r) == nil:
		o.end(r, "given up: its pool was removed")
	case r.Stage == draining:
		o.undoIfOvertaken(r)
	}
}

// undoIfOvertaken spares the old node if its successor is gone, or cannot reach the pool's config in place.
func (o *round) undoIfOvertaken(r *record) bool {
	switch successor := o.successor(r); {
	case !r.Surge:
		return false
	case successor == nil:
		o.undo(r, "the new node "+r.New+" was deleted")
	case (successor.Replaces() || successor.Refused()) && successor.Change.Trigger == "" && !r.DeleteRequested:
		o.undo(r, "the pool's config changed before "+r.Old+" was deleted")
	default:
		return false
	}
	return true
}

// obstacle says why the old node may not be drained and deleted now, if there is anything.
func (o *round) obstacle(r *record, old *fleet.Target) fleet.Reason {
	unfit := unfitness(r, o.successor(r))
	switch {
	case old.Machine.HeldByOthers:
		return fleet.Reason{
			Kind:    fleet.HeldByOthers,
			Message: "somebody else has cordoned or held it, and it is not deleted until they lift that",
		}
	case old.Pool == nil || old.Pool.Name != r.Pool:
		return fleet.Reason{
			Kind:    fleet.AmbiguousPool,
			Message: "it has left the pool " + r.Pool + " in the middle of its replacement",
			Remedy:  "put it back, or delete it",
		}
	case r.Surge && unfit != "":
		return fleet.Reason{
			Kind:    fleet.ReplacementBlocked,
			Message: fmt.Sprintf("its successor %s cannot stand in for it: %s", r.New, unfit),
			Remedy:  "mend that node, or delete it",
		}
	}
	return fleet.Reason{}
}

func (o *round) advanceDraining(r *record) {
	old := o.old(r)
	switch {
	case old == nil:
		o.oldHasVanished(r)
	case o.poolOf(r) != nil && o.undoIfOvertaken(r):
	case o.obstacle(r, old).IsSet() || !o.drain(r, old):
		r.Parked = true
	}
}

// drain takes a drain one step on. It reports false if that has been given up.
func (o *round) drain(r *record, target *fleet.Target) bool {
	switch claim := target.Claim; {
	case claim == nil && r.Claimed:
		return false
	case target.Work != nil || target.Lent || target.ClaimedForLoan():
	case claim == nil || claim.Ready:
		o.do(vacate, r, target)
	}
	r.Claimed = target.ClaimedForChange()
	return true
}

// vacated records that the node of a drain is empty, and may go.
func (r *record) vacated(now time.Time) {
	if r.Stage == evacuating {
		r.enter(discarding, now)
		return
	}
	r.enter(deleting, now)
	r.DeleteRequested = true
}

func (o *round) oldHasVanished(r *record) {
	if r.DeleteRequested {
		r.enter(deleting, o.now)
		return
	}
	// By now its name can be another machine's.
	r.Remark = replaced + "; somebody else deleted the old node, so the provider was not asked to delete its machine"
	o.oldIsGone(r)
}

func (o *round) advanceDeleting(r *record) {
	answer, asked := o.calls[r.call()]
	switch old := o.old(r); {
	case !r.Deleted.IsZero() && old != nil:
		o.do(forget, r, old)
	case !r.Deleted.IsZero():
		o.oldIsGone(r)
	case !asked && old != nil:
		// A controller stopped here, and what it had checked may no longer hold.
		r.enter(draining, o.now)
	case !asked && o.nodes[r.Old] != nil:
		r.Remark = replaced + "; a new node has the old one's name, so the provider was not asked again to delete that"
		o.oldIsGone(r)
	case !asked:
		o.do(remove, r, nil)
	case !answer.done:
	case answer.trouble != "" && !answer.maybeDeleted:
		o.fail(r, answer.trouble)
		r.enter(draining, o.now)
		r.Parked = true
	default:
		r.Deleted = o.now
		if answer.trouble != "" {
			r.Remark = replaced + ", but see that the old machine is gone: " + answer.trouble
		}
	}
}

func (o *round) oldIsGone(r *record) {
	switch pool := o.poolOf(r); {
	case r.Surge:
		o.end(r, cmp.Or(r.Remark, replaced))
	case r.Parked || pool == nil || pool.Config.ID != r.To:
		r.awaitOrder(o.now)
	default:
		o.order(r)
	}
}
