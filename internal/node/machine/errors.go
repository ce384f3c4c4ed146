package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/simmer-gitops/simmer/render"
)

// entryError prefixes an error with the entry that it is about. It drops the resolved path, since that comes from
// the node's own links and the text goes to git.
func entryError(key render.Key, err error) error {
	if err == nil || key == (render.Key{}) {
		return err
	}
	err = withoutPath(err)
	switch {
	case errors.Is(err, syscall.EROFS):
		return fmt.Errorf("%s: %w; choose a path under /etc or /var", key, err)
	case errors.Is(err, syscall.ENOSPC):
		return fmt.Errorf("%s: %w; free some on the node, and retry", key, err)
	default:
		return fmt.Errorf("%s: %w", key, err)
	}
}

func withoutPath(err error) error {
	if withPath, found := errors.AsType[*fs.PathError](err); found {
		return fmt.Errorf("cannot %s it: %w", withPath.Op, withPath.Err)
	}
	return err
}

// bookkeepingError is a failure to keep the journal or to read the boot ID. It says
// nothing about the config, so the change stays in flight.
type bookkeepingError struct{ error }

func (s bookkeepingError) Unwrap() error { return s.error }

// interrupts reports whether err only stops this process's work on the change, as a reboot or a cancelled context
// does. Such an error is no failure of the config: the change stays in flight, and Resume carries on.
func interrupts(ctx context.Context, err error) bool {
	_, isStalled := errors.AsType[bookkeepingError](err)
	return err != nil && (isStalled || errors.Is(err, ErrRebooting) || ctx.Err() != nil)
}

// interruption returns the error that the caller gets when a change is interrupted.
func interruption(ctx context.Context, err error) error {
	if errors.Is(err, ErrRebooting) {
		return err
	}
	return cmp.Or(ctx.Err(), err)
}
