package webhook

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/simmer-gitops/simmer/internal/wait"
)

// A push is heard at once, and a flood of them at this pace.
const (
	burst    = 3
	interval = 5 * time.Second
)

// Bell turns any number of rings into few wakes. A wake always follows the last ring.
type Bell struct {
	rung  wait.Signal
	wakes chan struct{}
}

// NewBell returns a Bell that works until ctx ends.
func NewBell(ctx context.Context) *Bell {
	b := &Bell{wait.NewSignal(), make(chan struct{})}
	limiter := rate.NewLimiter(rate.Every(interval), burst)
	go func() {
		for limiter.Wait(ctx) == nil {
			select {
			case <-ctx.Done():
				return
			case <-b.rung:
			}
			select {
			case <-ctx.Done():
			case b.wakes <- struct{}{}:
			}
		}
	}()
	return b
}

// Ring never blocks.
func (b *Bell) Ring() { b.rung.Raise() }

// Wakes receives when the loop should fetch.
func (b *Bell) Wakes() <-chan struct{} { return b.wakes }
