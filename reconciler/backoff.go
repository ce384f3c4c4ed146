package reconciler

import (
	"maps"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/rollout"
)

// backoff remembers the targets that the fleet has failed to write to, so that each is left alone for a while.
type backoff struct {
	targets map[string]writeFailure
}

// operation is what a write was for.
type operation int

const (
	updating operation = iota
	withdrawing
)

// writeFailure is a run of failed writes to one target.
type writeFailure struct {
	err     error
	during  operation
	count   int
	since   time.Time
	retryAt time.Time
}

// fail counts a failure, unless the target is being left alone already. It reports whether it did.
func (b *backoff) fail(target string, err error, during operation, now time.Time) bool {
	const firstDelay = 5 * time.Second
	failure, known := b.targets[target]
	if now.Before(failure.retryAt) && (during == updating || failure.during == withdrawing) {
		return false
	}
	if !known {
		failure.since = now
	}
	failure.err = err
	failure.during = during
	failure.count++
	failure.retryAt = now.Add(doubling(firstDelay, failure.count, retryDelay))
	if b.targets == nil {
		b.targets = map[string]writeFailure{}
	}
	b.targets[target] = failure
	return true
}

// putsOffWithdrawal is true only after a withdrawal has failed. The first follows a closing gate at once.
func (b *backoff) putsOffWithdrawal(target string, now time.Time) bool {
	failure := b.targets[target]
	return failure.during == withdrawing && now.Before(failure.retryAt)
}

// isPersistent reports whether a target has failed so often that nobody should wait for it.
func (b *backoff) isPersistent(target string) bool {
	const tries = 3
	return b.targets[target].count >= tries
}

// doubling is the delay after a number of failures in a row.
func doubling(first time.Duration, failures int, limit time.Duration) time.Duration {
	delay := first
	for i := 1; i < failures && delay < limit; i++ {
		delay *= 2
	}
	return min(delay, limit)
}

// waits gives the scheduler the targets that are not yet to be tried again.
func (b *backoff) waits(now time.Time) map[string]rollout.Wait {
	waits := map[string]rollout.Wait{}
	for target, failure := range b.targets {
		if now.Before(failure.retryAt) {
			waits[target] = rollout.AfterError(failure.err, failure.since)
		}
	}
	return waits
}

// forgetLapsed drops the targets that a step which decided at that time could try again, and that did not fail.
func (b *backoff) forgetLapsed(decidedAt time.Time) {
	maps.DeleteFunc(b.targets, func(_ string, failure writeFailure) bool { return !decidedAt.Before(failure.retryAt) })
}

// nextRetry is zero if no target is being left alone.
func (b *backoff) nextRetry(now time.Time) time.Time {
	var next time.Time
	for _, failure := range b.targets {
		if now.Before(failure.retryAt) {
			next = earliest(next, failure.retryAt)
		}
	}
	return next
}

// err is that of the first target, by name; nil if there is none.
func (b *backoff) err() error {
	if len(b.targets) == 0 {
		return nil
	}
	first := slices.Min(slices.Collect(maps.Keys(b.targets)))
	return fleet.TargetError{Target: first, Err: b.targets[first].err}
}
