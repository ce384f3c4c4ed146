// Package wait waits for a time or a signal, and for no longer than a context lasts.
package wait

import (
	"context"
	"time"
)

// For returns nil after the duration, or the cause if ctx ends first.
func For(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(duration):
		return nil
	}
}
