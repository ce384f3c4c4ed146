// Package fleetlock serves the FleetLock protocol, by which Zincati asks before
// it reboots a node for an OS update. It wraps a fleet: the loop sees who asks,
// and answers by the same slots, drains, windows and pause as its own reboots.
package fleetlock

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/simmer-gitops/simmer/internal/wait"
)

// linger is how long a drain goes on for a client that is between two tries. Zincati's are about 5 minutes apart.
const linger = 15 * time.Minute

// operation is what a client wants; it is also the end of the URL.
type operation string

const (
	lock   operation = "pre-reboot"
	unlock operation = "steady-state"
)

// call is a request that waits for the loop.
type call struct {
	operation operation
	client    string
	// answer gets nil for success.
	answer chan *problem
}

// Desk is where requests wait. It outlives the fleets that it serves, as a controller's lead comes and goes.
type Desk struct {
	mu    sync.Mutex
	calls []*call
	// open is set while a fleet answers.
	open bool
	bell wait.Signal
}

// NewDesk returns a Desk that has no fleet yet.
func NewDesk() *Desk { return &Desk{bell: wait.NewSignal()} }

func (d *Desk) setOpen(open bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.open = open
}

func (d *Desk) waiting() []*call {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.calls)
}

// ask waits for the loop's answer until ctx ends.
func (d *Desk) ask(ctx context.Context, operation operation, client string) *problem {
	const maxWaiting = 1000
	c := &call{operation, client, make(chan *problem, 1)}
	d.mu.Lock()
	taken := d.open && len(d.calls) < maxWaiting
	if taken {
		d.calls = append(d.calls, c)
	}
	d.mu.Unlock()
	if !taken {
		return unavailable("this controller is not the leader, or is overrun; try again")
	}
	defer d.settle(c, nil)
	d.bell.Raise()
	select {
	case answer := <-c.answer:
		return answer
	case <-ctx.Done():
		return unavailable("the node is being drained, or Simmer cannot read its repository; try again")
	}
}

// settle answers a call, unless that has been done.
func (d *Desk) settle(c *call, answer *problem) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if i := slices.Index(d.calls, c); i >= 0 {
		d.calls = slices.Delete(d.calls, i, i+1)
		c.answer <- answer
	}
}
