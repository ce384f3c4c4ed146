package machine

import (
	"errors"
	"path"
	"slices"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/render"
)

var errAppeared = errors.New("something else made the path while the change was prepared")

type verb string

const (
	verbCreate  verb = "create"
	verbReplace verb = "replace" // neither side is a directory
	verbRemove  verb = "remove"
	verbAccess  verb = "access"
)

// edit is one change to one resolved path. Whether it has been made can be read
// from its stash, so a list of edits can be done or undone again from the start.
type edit struct {
	Key  render.Key `json:"key"`
	Verb verb       `json:"verb"`
	Path string     `json:"path"`
	// Kind is what is removed, or else what the path becomes.
	Kind rootfs.Kind `json:"kind"`
	// Stash starts the names of the staged path and of the backup.
	Stash string        `json:"stash,omitempty"`
	Old   rootfs.Access `json:"old,omitzero"`
	New   rootfs.Access `json:"new,omitzero"`
	// Digest and Size are those of the file that is written, and Displaced is the
	// digest of the one that goes. They show whether others have written to either.
	Digest    string `json:"digest,omitempty"`
	Size      int64  `json:"size,omitempty"`
	Displaced string `json:"displaced,omitempty"`
	// Aside is set if the file that goes holds data, and is kept beside the path.
	Aside bool `json:"aside,omitempty"`
}

func (e *edit) staged() string { return e.Stash + ".new" }
func (e *edit) backup() string { return e.Stash + ".old" }

// standing is what is at an edit's path and in its stash.
type standing struct {
	found          rootfs.Kind
	staged, backup bool
}

func (r *run) standing(e *edit) (standing, error) {
	found, err := r.fs.Stat(e.Path)
	if err != nil || e.Stash == "" {
		return standing{found: found.Kind}, err
	}
	staged, errStaged := r.fs.Stat(e.staged())
	backup, errBackup := r.fs.Stat(e.backup())
	s := standing{found: found.Kind, staged: staged.Kind != rootfs.Absent, backup: backup.Kind != rootfs.Absent}
	return s, errors.Join(errStaged, errBackup)
}

func (r *run) eachEdit(edits []edit, step func(*edit, standing) error) error {
	for i := range edits {
		s, err := r.standing(&edits[i])
		if err == nil {
			err = step(&edits[i], s)
		}
		if err != nil {
			return about(edits[i].Key, err)
		}
	}
	return nil
}

func (r *run) makeEdits() error {
	// Every backup is durable before anything is replaced.
	if err := r.eachEdit(r.journal.Edits, func(e *edit, s standing) error {
		if e.Verb != verbReplace || !s.staged || s.backup {
			return nil
		}
		return r.fs.Link(e.Path, e.backup())
	}); err != nil {
		return err
	}
	if err := r.syncAll(r.work.Stashes); err != nil {
		return err
	}
	if err := r.eachEdit(r.journal.Edits, r.makeEdit); err != nil {
		return err
	}
	return r.syncEdits()
}

func (r *run) makeEdit(e *edit, s standing) error {
	switch {
	case e.Verb == verbAccess:
		return r.fs.SetAccess(e.Path, e.New)
	case e.Verb == verbRemove && e.Kind == rootfs.Directory:
		if s.found == rootfs.Directory {
			return r.fs.Rmdir(e.Path)
		}
	case e.Verb == verbRemove:
		if !s.backup && s.found != rootfs.Absent && s.found != rootfs.Directory {
			return r.fs.Rename(e.Path, e.backup())
		}
	case !s.staged:
	case e.Verb == verbCreate && s.found == rootfs.Directory && e.Kind == rootfs.Directory:
		// A boot between two tries can have made it.
	case e.Verb == verbCreate && s.found != rootfs.Absent:
		return errAppeared
	default:
		return r.fs.Rename(e.staged(), e.Path)
	}
	return nil
}

func (r *run) syncEdits() error {
	dirs := slices.Clone(r.work.Stashes)
	for _, e := range r.journal.Edits {
		dirs = append(dirs, path.Dir(e.Path))
	}
	slices.Sort(dirs)
	return r.syncAll(slices.Compact(dirs))
}

func (r *run) syncAll(dirs []string) error {
	for _, dir := range dirs {
		if err := r.fs.Sync(dir); err != nil {
			return err
		}
	}
	return nil
}
