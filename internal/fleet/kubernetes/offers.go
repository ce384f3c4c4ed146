package kubernetes

import (
	"errors"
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
		if err := write(); err != nil && !errors.Is(err, fleet.ErrStale) {
			o.mu.Lock()
			defer o.mu.Unlock()
			o.failures = append(o.failures, notWritten(node, err))
		}
		return nil
	})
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
