package wait

import "context"

// Signal wakes one receiver once, however often it is raised in the meantime.
type Signal chan struct{}

// NewSignal returns one that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Follow raises the signal whenever another channel receives, until ctx ends.
func (s Signal) Follow(ctx context.Context, other <-chan struct{}) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-other:
			s.Raise()
		}
	}
}
