package fleetlock

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"strings"
	"time"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/rollout"
)

// linger is how long a drain goes on for a client that is between two tries. Zincati's are about 5 minutes apart.
const linger = 15 * time.Minute

// Borrowers are the clients of a Queue, as one loop sees them. It is a reconciler.Borrowers.
type Borrowers struct {
	queue  *Queue
	lender fleet.Lender
	log    *slog.Logger
	// waiting holds, by target, the requests for a lock that the loop is deciding on.
	waiting map[string][]*request
	// askedAt is when each target's client last asked, as long as it has had no answer.
	askedAt map[string]time.Time
}

// Serve has the queue accept requests, until the Borrowers are closed.
func (q *Queue) Serve(lender fleet.Lender, log *slog.Logger) *Borrowers {
	q.setServed(true)
	return &Borrowers{queue: q, lender: lender, log: log, askedAt: map[string]time.Time{}}
}

// Close has the queue turn requests away.
func (b *Borrowers) Close() { b.queue.setServed(false) }

// Changed receives when a client asks, or a loan has begun or ended.
func (b *Borrowers) Changed() <-chan struct{} { return b.queue.arrived }

// Requests takes back the locks that are given up, and returns the targets whose clients want one.
func (b *Borrowers) Requests(ctx context.Context, goal fleet.Goal, observation fleet.Observation) rollout.LoanRequests {
	b.waiting = map[string][]*request{}
	if queued := b.queue.waiting(); len(queued) > 0 {
		nodes := byClient(observation)
		for _, r := range queued {
			b.receive(ctx, r, nodes[strings.ToLower(r.client)], goal)
		}
	}
	maps.DeleteFunc(b.askedAt, func(_ string, at time.Time) bool { return time.Since(at) >= linger })
	requests := rollout.LoanRequests{}
	for name := range b.askedAt {
		requests[name] = fleet.BorrowerAway
	}
	for name := range b.waiting {
		requests[name] = fleet.BorrowerWaiting
	}
	return requests
}

// byClient finds a node by its name, or by Zincati's ID for it.
func byClient(observation fleet.Observation) map[string]*fleet.Node {
	found := map[string]*fleet.Node{}
	for node := range observation.Nodes() {
		if node.Peer != nil || node.Absence != "" {
			continue
		}
		found[strings.ToLower(node.Name)] = &node
		id := zincatiID(node.Machine.ID)
		if _, cloned := found[id]; cloned {
			// Machines that share an ID cannot be told apart, and the wrong one must not be drained.
			found[id] = nil
		} else {
			found[id] = &node
		}
	}
	return found
}

// receive answers a request, or keeps it for the loop to decide. node is nil if none has the client's ID.
func (b *Borrowers) receive(ctx context.Context, r *request, node *fleet.Node, goal fleet.Goal) {
	switch {
	case r.operation == unlock:
		b.queue.answer(r, b.release(ctx, node))
	case node == nil:
		b.queue.answer(r, denied("no one node has this ID or name"))
	case node.Lent:
		b.queue.answer(r, nil)
	case node.Parent != nil:
		b.queue.answer(r, denied("the node's pool is being replaced, or waits to be"))
	case goal.Repository == nil:
		b.queue.answer(r, denied("Simmer has no sound commit, so it cannot tell the node's budget and windows"))
	case node.Pool == nil:
		b.queue.answer(r, denied("the node is in no pool"))
	default:
		b.waiting[node.Name] = append(b.waiting[node.Name], r)
		b.askedAt[node.Name] = time.Now()
	}
}

// release is no error for a client that holds nothing: each says so when it starts.
func (b *Borrowers) release(ctx context.Context, node *fleet.Node) *problem {
	if node == nil {
		return nil
	}
	delete(b.askedAt, node.Name)
	if !node.Lent {
		return nil
	}
	if err := b.lender.Reclaim(ctx, *node.Target); err != nil {
		b.log.Warn("its FleetLock could not be taken back", "node", node.Name, "error", err)
		return unavailable("the lock could not be released; try again")
	}
	b.log.Info("has given back its FleetLock", "node", node.Name)
	b.queue.arrived.Raise()
	return nil
}

// Grant takes a loan a step on. The client gets its answer once the node is drained.
func (b *Borrowers) Grant(ctx context.Context, target fleet.Target) error {
	granted, err := b.lender.Lend(ctx, target)
	denial, isDenial := errors.AsType[fleet.Denial](err)
	switch {
	case errors.Is(err, fleet.ErrStale):
		return err
	case isDenial:
		b.Deny(target, string(denial))
	case err != nil:
		b.log.Warn("its slot could not be lent", "node", target.Name, "error", err)
		b.answer(target, unavailable("the lock could not be recorded; try again"))
	case granted:
		b.log.Info("may reboot, by FleetLock", "node", target.Name)
		b.answer(target, nil)
		b.queue.arrived.Raise()
	}
	return nil
}

// Deny tells the target's client why it may not reboot now.
func (b *Borrowers) Deny(target fleet.Target, reason string) { b.answer(target, denied(reason)) }

func (b *Borrowers) answer(target fleet.Target, answer *problem) {
	for _, r := range b.waiting[target.Name] {
		b.queue.answer(r, answer)
	}
	delete(b.askedAt, target.Name)
}
