package sources

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// ErrUnreadable means that a clone lacks an object or cannot read it. That says nothing about the commit.
var ErrUnreadable = errors.New("cannot read it from git")

// reader reads the objects of one tree, and keeps the first failure: the loader
// reports any error as a fault of the commit, and ReadError must tell that it was the clone's.
type reader struct {
	objects *objects
	failure atomic.Pointer[error]
}

func (r *reader) note(err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%w: %w", ErrUnreadable, err)
	if errors.Is(err, plumbing.ErrObjectNotFound) && r.objects.whatToFetch != "" {
		err = fmt.Errorf("%w; %s", err, r.objects.whatToFetch)
	}
	r.failure.CompareAndSwap(nil, &err)
	return err
}

func (r *reader) entries(hash plumbing.Hash) ([]object.TreeEntry, error) {
	entries, err := r.objects.entries(hash)
	return entries, r.note(err)
}

func (r *reader) blob(hash plumbing.Hash) ([]byte, error) {
	content, err := r.objects.blob(hash)
	return content, r.note(err)
}

func (r *reader) size(hash plumbing.Hash) (int64, error) {
	size, err := r.objects.size(hash)
	return size, r.note(err)
}
