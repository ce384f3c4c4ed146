package webhook

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/simmer-gitops/simmer/internal/wait"
)

// The first few pushes wake the loop at once. A flood of them wakes it once in each interval.
const (
	burst    = 3
	interval = 5 * time.Second
)

// Throttle coalesces and rate-limits requests to wake the loop. A wake always follows the last request.
type Throttle struct {
	requested wait.Signal
	wakes     chan struct{}
}

// NewThrottle returns a Throttle that works until ctx ends.
func NewThrottle(ctx context.Context) *Throttle {
	t := &Throttle{wait.NewSignal(), make(chan struct{})}
	limiter := rate.NewLimiter(rate.Every(interval), burst)
	go func() {
		for limiter.Wait(ctx) == nil {
			select {
			case <-ctx.Done():
				return
			case <-t.requested:
			}
			select {
			case <-ctx.Done():
			case t.wakes <- struct{}{}:
			}
		}
	}()
	return t
}

// Request asks for a wake. It never blocks.
func (t *Throttle) Request() { t.requested.Raise() }

// Wakes receives when the loop should fetch.
func (t *Throttle) Wakes() <-chan struct{} { return t.wakes }
