package kubernetes

import (
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// offerWriter writes offers, which are assignments that an agent has yet to accept, in the background.
// A wave is the offers that follow one observation. Only the loop's goroutine calls its methods.
type offerWriter struct {
	// wave is nil until the first offer after an observation.
	wave *errgroup.Group

	mu       sync.Mutex
	failures []error
	// unconfirmed names the nodes whose offer has failed, and may have been stored all the same.
	unconfirmed []string
}

// begin reports whether an offer is the first of its wave.
func (o *offerWriter) begin() (first bool) {
	if o.wave != nil {
		return false
	}
	o.wave = &errgroup.Group{}
	o.wave.SetLimit(workers)
	return true
}

// send makes a write. One that is stale is no failure: the next observation shows the node as waiting again.
func (o *offerWriter) send(node string, write func() error) {
	o.wave.Go(func() error {
		err := write()
		o.noteResult(node, err)
		if err != nil && !errors.Is(err, fleet.ErrStale) {
			o.mu.Lock()
			defer o.mu.Unlock()
			o.failures = append(o.failures, notWritten(node, err))
		}
		return nil
	})
}

func (o *offerWriter) noteResult(node string, err error) {
	if err != nil && !errors.Is(err, fleet.ErrStale) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.unconfirmed = append(o.unconfirmed, node)
	}
}

// confirm has each NodeConfig whose offer failed read again. Otherwise a node that
// is at work could look idle, and a second one go first. No wave may be under way.
func (o *offerWriter) confirm(read func(node string) error) error {
	for len(o.unconfirmed) > 0 {
		if err := read(o.unconfirmed[0]); err != nil {
			return fmt.Errorf("finding out whether %s has got its assignment: %w", o.unconfirmed[0], err)
		}
		o.unconfirmed = o.unconfirmed[1:]
	}
	return nil
}

// wait ends the wave.
func (o *offerWriter) wait() {
	if o.wave != nil {
		_ = o.wave.Wait() // No goroutine returns an error.
		o.wave = nil
	}
}

// takeErrors returns the failures since it was last called.
func (o *offerWriter) takeErrors() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	failures := errors.Join(o.failures...)
	o.failures = nil
	return failures
}
