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

// about names an error by its entry. The resolved path goes: it comes from the
// node's links, and the text is bound for git.
func about(key render.Key, err error) error {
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

// stalled is a failure to keep the journal or to read the boot ID. It says
// nothing about the config, so the change stays in flight.
type stalled struct{ error }

func (s stalled) Unwrap() error { return s.error }

// halts reports whether err ends this run rather than the change.
func halts(ctx context.Context, err error) bool {
	_, isStalled := errors.AsType[stalled](err)
	return err != nil && (isStalled || errors.Is(err, ErrRebooting) || ctx.Err() != nil)
}

// halt is what a run that halts returns.
func halt(ctx context.Context, err error) error {
	if errors.Is(err, ErrRebooting) {
		return err
	}
	return cmp.Or(ctx.Err(), err)
}
