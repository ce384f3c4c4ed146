package fleetlock

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/simmer-gitops/simmer/internal/wait"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// Fleet is a Lender whose targets can ask for their slots.
type Fleet struct {
	fleet.Lender
	desk    *Desk
	log     *slog.Logger
	changed wait.Signal
	// asking holds, by target, the calls for a lock that the last observation showed.
	asking map[string][]*call
	// askedAt is when each target last asked.
	askedAt map[string]time.Time
}

// Wrap serves the desk's requests from a fleet, until ctx ends.
func (d *Desk) Wrap(ctx context.Context, lender fleet.Lender, log *slog.Logger) *Fleet {
	f := &Fleet{Lender: lender, desk: d, log: log, changed: wait.NewSignal(), askedAt: map[string]time.Time{}}
	d.setOpen(true)
	go f.changed.Follow(ctx, lender.Changed())
	go func() {
		defer d.setOpen(false)
		f.changed.Follow(ctx, d.bell)
	}()
	return f
}

// Changed also receives when a client asks.
func (f *Fleet) Changed() <-chan struct{} { return f.changed }

// Observe marks the targets that ask for a lock, and takes back those that are given up.
func (f *Fleet) Observe(ctx context.Context, goal fleet.Goal) (fleet.Observation, error) {
	calls := f.desk.waiting()
	observation, err := f.Lender.Observe(ctx, goal)
	if err != nil {
		return observation, err
	}
	f.asking = map[string][]*call{}
	if len(calls) > 0 {
		var members []fleet.Target
		for _, target := range observation.Targets {
			members = append(members, target.Members...)
		}
		targets, inWholes := byClient(observation.Targets), byClient(members)
		for _, c := range calls {
			client := strings.ToLower(c.client)
			f.hear(ctx, c, cmp.Or(targets[client], lentOnly(inWholes[client])), inWholes[client] != nil, goal)
		}
	}
	for i := range observation.Targets {
		target := &observation.Targets[i]
		target.Asks = !target.Peer && len(f.asking[target.Name]) > 0
		// The lock is granted only to a client that is there, so that the gates are as of its reboot.
		if !target.Asks && target.ClaimedForLoan() && time.Since(f.askedAt[target.Name]) < linger {
			target.Asks, target.Claim.Ready = true, false
		}
	}
	return observation, nil
}

// byClient finds a target by its name, or by Zincati's ID for it.
func byClient(targets []fleet.Target) map[string]*fleet.Target {
	found := map[string]*fleet.Target{}
	for i := range targets {
		target := &targets[i]
		if target.Peer {
			continue
		}
		found[strings.ToLower(target.Name)] = target
		id := zincatiID(target.MachineID)
		if _, cloned := found[id]; cloned {
			// Machines that share an ID cannot be told apart, and the wrong one must not be drained.
			target = nil
		}
		found[id] = target
	}
	return found
}

// lentOnly lets a member of a pool that is one target give its lock back, though it can take none.
func lentOnly(member *fleet.Target) *fleet.Target {
	if member == nil || !member.Lent {
		return nil
	}
	return member
}

func (f *Fleet) hear(ctx context.Context, c *call, target *fleet.Target, isMember bool, goal fleet.Goal) {
	switch {
	case c.operation == unlock:
		f.desk.settle(c, f.release(ctx, target))
	case target == nil && isMember:
		f.desk.settle(c, denied("the node's pool is being replaced, or waits to be"))
	case target == nil:
		f.desk.settle(c, denied("no one node has this ID or name"))
	case target.Lent:
		f.desk.settle(c, nil)
	case goal.Repository == nil:
		f.desk.settle(c, denied("Simmer has no sound commit, so it cannot tell the node's budget and windows"))
	case target.Pool == nil:
		f.desk.settle(c, denied("the node is in no pool"))
	default:
		f.asking[target.Name], f.askedAt[target.Name] = append(f.asking[target.Name], c), time.Now()
	}
}

// release is no error for a client that holds nothing: each says so when it starts.
func (f *Fleet) release(ctx context.Context, target *fleet.Target) *problem {
	if target == nil {
		return nil
	}
	delete(f.askedAt, target.Name)
	if !target.Lent {
		return nil
	}
	if err := f.Reclaim(ctx, *target); err != nil {
		f.log.Warn("its FleetLock could not be taken back", "node", target.Name, "error", err)
		return unavailable("the lock could not be released; try again")
	}
	f.log.Info("has given back its FleetLock", "node", target.Name)
	f.changed.Raise()
	return nil
}

// Assign passes the loop's answer on to a client, and all else to the fleet.
func (f *Fleet) Assign(ctx context.Context, assignment fleet.Assignment) error {
	if !assignment.Loan {
		return f.Lender.Assign(ctx, assignment)
	}
	name := assignment.Target.Name
	var granted bool
	var err error = fleet.Denial(assignment.Denied)
	if assignment.Denied == "" {
		granted, err = f.Lend(ctx, assignment)
	}
	var answer *problem
	switch denial, isDenial := errors.AsType[fleet.Denial](err); {
	case isDenial:
		answer = denied(string(denial))
	case errors.Is(err, fleet.ErrStale):
		return err
	case err != nil:
		// The trouble is the client's to retry, and no failure of the commit.
		f.log.Warn("its slot could not be lent", "node", name, "error", err)
		answer = unavailable("the lock could not be recorded; try again")
	case !granted:
		return nil
	default:
		f.log.Info("may reboot, by FleetLock", "node", name)
		f.changed.Raise()
	}
	for _, c := range f.asking[name] {
		f.desk.settle(c, answer)
	}
	delete(f.askedAt, name)
	return nil
}
