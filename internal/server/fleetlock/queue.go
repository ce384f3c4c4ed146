// Package fleetlock serves the FleetLock protocol, by which Zincati asks before it reboots a node for an OS update.
// Requests wait in a Queue. The loop takes them from there through Borrowers, and answers
// by the same slots, drains, windows and pause as its own reboots.
package fleetlock

import (
	"context"
	"slices"
	"sync"

	"github.com/simmer-gitops/simmer/internal/wait"
)

// maxWaiting bounds the requests that wait at one time.
const maxWaiting = 1000

// operation is what a client wants; it is also the end of the URL.
type operation string

const (
	lock   operation = "pre-reboot"
	unlock operation = "steady-state"
)

// request waits for the loop's answer.
type request struct {
	operation operation
	client    string
	// answer gets nil for success.
	answer chan *problem
}

// Queue is where requests wait. It outlives the loops that it serves, as a controller's lead comes and goes.
type Queue struct {
	arrived wait.Signal

	mu       sync.Mutex
	requests []*request
	// served is set while a loop answers.
	served bool
}

// NewQueue returns a Queue that no loop serves yet.
func NewQueue() *Queue { return &Queue{arrived: wait.NewSignal()} }

func (q *Queue) setServed(served bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.served = served
}

func (q *Queue) waiting() []*request {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Clone(q.requests)
}

// ask waits for the loop's answer until ctx ends.
func (q *Queue) ask(ctx context.Context, operation operation, client string) *problem {
	r := &request{operation: operation, client: client, answer: make(chan *problem, 1)}
	q.mu.Lock()
	accepted := q.served && len(q.requests) < maxWaiting
	if accepted {
		q.requests = append(q.requests, r)
	}
	q.mu.Unlock()
	if !accepted {
		return unavailable("this controller is not the leader, or is overrun; try again")
	}
	defer q.answer(r, nil)
	q.arrived.Raise()
	select {
	case answer := <-r.answer:
		return answer
	case <-ctx.Done():
		return unavailable("the node is being drained, or Simmer cannot read its repository; try again")
	}
}

// answer takes a request out of the queue, unless it has been answered already.
func (q *Queue) answer(r *request, answer *problem) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if i := slices.Index(q.requests, r); i >= 0 {
		q.requests = slices.Delete(q.requests, i, i+1)
		r.answer <- answer
	}
}
