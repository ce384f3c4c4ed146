package fleet

import (
	"errors"
	"fmt"
)

// A fleet's errors are classified by who can clear them, and by how far they reach:
//
//   - ErrStale clears with the next observation.
//   - A CommitError needs a new commit. The commit is Failed.
//   - A TargetError holds one target. The others go on.
//   - Any other error is trouble that is not the commit's. The commit is Waiting, and the loop tries again.

// ErrStale means that the fleet has changed since it was observed, and that nothing was done.
var ErrStale = errors.New("the fleet has changed since it was observed")

// CommitError means that the commit asks for something which this fleet cannot honour.
type CommitError struct {
	Err error
}

func (e CommitError) Error() string { return e.Err.Error() }

func (e CommitError) Unwrap() error { return e.Err }

// IsCommitError reports whether err holds a CommitError.
func IsCommitError(err error) bool {
	_, found := errors.AsType[CommitError](err)
	return found
}

// TargetError is an error of Upkeep that concerns one target alone. Several can be joined with errors.Join.
// The errors of Start, Withdraw and Lend always concern their target, and need no such wrapping.
type TargetError struct {
	Target string
	Err    error
}

func (e TargetError) Error() string { return fmt.Sprintf("%s: %v", e.Target, e.Err) }

func (e TargetError) Unwrap() error { return e.Err }

// SplitTargetErrors separates the TargetErrors that are joined in err from the rest.
func SplitTargetErrors(err error) (ofTargets []TargetError, rest error) {
	joined, isJoined := err.(interface{ Unwrap() []error })
	if !isJoined {
		if ofTarget, found := errors.AsType[TargetError](err); found {
			return []TargetError{ofTarget}, nil
		}
		return nil, err
	}
	for _, part := range joined.Unwrap() {
		found, other := SplitTargetErrors(part)
		ofTargets = append(ofTargets, found...)
		rest = errors.Join(rest, other)
	}
	return ofTargets, rest
}
