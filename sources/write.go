package sources

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
)

const (
	raceAttempts = 40
	busyAttempts = 10
)

var errReadOnly = errors.New("the repository was opened read-only")

// move takes a ref from one commit to another. An empty from creates the ref,
// and an empty to deletes it.
type move struct {
	ref      string
	from, to Commit
	pack     []byte // the objects that to adds
}

func (m move) command() *packp.Command {
	return &packp.Command{Name: plumbing.ReferenceName(m.ref), Old: m.from.hash(), New: m.to.hash()}
}

// retryRaces runs write again for as long as it loses a race, within limits.
func retryRaces(ctx context.Context, write func() error) error {
	for attempt := 1; ; attempt++ {
		err := write()
		if !errors.Is(err, ErrConflict) {
			return err
		}
		if attempt == raceAttempts {
			return fmt.Errorf("gave up after %d tries: %w", attempt, err)
		}
		if err := backOff(ctx, attempt); err != nil {
			return err
		}
	}
}

// backOff waits a random time, so that writers who collided do not again.
func backOff(ctx context.Context, attempt int) error {
	select {
	case <-time.After(rand.N(20 * time.Millisecond << min(attempt, 6))):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// publish pushes a plan or notes, or keeps them in the cache when read-only.
func (r *Repository) publish(ctx context.Context, m move) error {
	if !r.readOnly {
		return r.push(ctx, m)
	}
	// Pruning must not come between the objects and their ref.
	if err := r.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.turn.Release(1)
	if err := r.cache.addPack(m.pack); err != nil {
		return err
	}
	return r.cache.moveLocal(m)
}

// push updates a ref on the remote. The error wraps ErrConflict if the ref
// was somewhere else; the last look then says where.
func (r *Repository) push(ctx context.Context, m move) error {
	if _, watched := r.watched.Load(m.ref); watched {
		return fmt.Errorf("will not write %s: it is the watched branch", m.ref)
	}
	for attempt := 1; ; attempt++ {
		err := r.send(ctx, m)
		if err != nil {
			err = r.judge(ctx, m, err)
		}
		if err == nil {
			return nil
		}
		refused, ok := errors.AsType[*refusal](err)
		if !ok || !refused.refWasBusy() || attempt == busyAttempts {
			return fmt.Errorf("cannot push %s to %s: %w", m.ref, r.remote.name, err)
		}
		if err := backOff(ctx, attempt); err != nil {
			return err
		}
	}
}

func (r *Repository) send(ctx context.Context, m move) error {
	if err := r.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.turn.Release(1)
	if err := r.remote.push(ctx, m); err != nil {
		return err
	}
	r.remember(m.ref, m.to)

	// The push has happened whatever the cache does, and a later read fetches it.
	if m.to != "" {
		if err := r.cache.addPack(m.pack); err != nil {
			r.log.WarnContext(ctx, "cannot cache a pushed commit", "ref", m.ref, "error", err)
			return nil
		}
	}
	if err := r.cache.track(m.ref, m.to); err != nil {
		r.log.WarnContext(ctx, "cannot cache a pushed ref", "ref", m.ref, "error", err)
	}
	return nil
}

// judge finds out what a failed push means by reading the ref again, since
// servers word their errors as they like. It returns nil if only the answer
// was lost, and ErrConflict if another writer won.
func (r *Repository) judge(ctx context.Context, m move, failure error) error {
	refs, err := r.Look(ctx)
	if err != nil || refs.commits[m.ref] == m.from {
		return failure
	}
	if _, refused := errors.AsType[*refusal](failure); refused {
		return ErrConflict
	}
	head, err := r.head(ctx, m.ref)
	if err != nil {
		return failure
	}
	landed := head == m.to
	if !landed && head != "" && m.to != "" {
		landed, err = r.cache.descends(head, m.to)
		if err != nil {
			return failure
		}
	}
	if !landed {
		return ErrConflict
	}
	return nil
}
