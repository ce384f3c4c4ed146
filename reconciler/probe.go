package reconciler

import (
	"context"
	"errors"
	"fmt"

	"github.com/simmer-gitops/simmer/sources"
)

// ErrCannotPush means that a repository can be read, and not written.
var ErrCannotPush = errors.New("the repository takes no push")

// NoCommitError means that a repository has answered, and has no commit that the loop would follow.
type NoCommitError struct {
	// Why quotes no setting, unlike Err.
	Why string
	Err error
}

func (e NoCommitError) Error() string { return e.Why + ": " + e.Err.Error() }

func (e NoCommitError) Unwrap() error { return e.Err }

// Probe returns nil if a loop with these options would find a commit to follow. That commit need not load, since the
// loop would still see the one that mends it. With push, Probe also adds a commit to the notes that changes none.
func Probe(ctx context.Context, options Options, push bool) error {
	w := &watcher{options: options}
	refs, err := options.Source.Look(ctx)
	if err != nil {
		return err
	}
	if err := w.recall(ctx); err != nil {
		return err
	}
	branch, err := w.branch(refs)
	if err != nil {
		return NoCommitError{"its default branch is not the one that was followed, and --branch is not set", err}
	}
	if _, found := refs.Branch(branch); !found {
		return NoCommitError{"the branch does not exist", fmt.Errorf("there is no %q", branch)}
	}
	snapshot, err := options.Source.Snapshot(ctx, branch, options.Path)
	switch {
	case errors.Is(err, sources.ErrOutside), err != nil && snapshot.Commit != "":
		return NoCommitError{"the branch has no folder of the name that --path gives", err}
	case err != nil:
		return err
	}
	// The notes are fetched by now, so verifying does not call the remote.
	if err := w.verify(ctx, snapshot.Commit); errors.Is(err, sources.ErrUntrusted) {
		return NoCommitError{"the head of the branch is not trusted by the keys of --verify-keys", err}
	} else if err != nil {
		return NoCommitError{"the keys of --verify-keys cannot be read", err}
	}
	if !push {
		return nil
	}
	if err := options.Source.TouchNotes(ctx, options.Name); err != nil {
		return fmt.Errorf("%w: %w", ErrCannotPush, err)
	}
	return nil
}
