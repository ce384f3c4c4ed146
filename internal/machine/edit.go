package machine

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"syscall"

	"github.com/simmer-gitops/simmer/internal/machine/rootfs"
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
	return standing{found.Kind, staged.Kind != rootfs.Absent, backup.Kind != rootfs.Absent}, errors.Join(errStaged, errBackup)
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

func (r *run) undoEdits() error {
	edits := slices.Clone(r.journal.Edits)
	slices.Reverse(edits)
	if err := r.eachEdit(edits, r.undoEdit); err != nil {
		return err
	}
	return r.syncEdits()
}

func (r *run) undoEdit(e *edit, s standing) error {
	isDirectory := s.found == rootfs.Directory
	switch {
	case e.Verb == verbAccess:
		if found, err := r.fs.Stat(e.Path); err != nil || found.Kind != e.Kind || found.Names > 1 && !isDirectory {
			return err
		}
		return r.fs.SetAccess(e.Path, e.Old)
	case e.Verb == verbCreate:
		// Where the kind changed, what is there can be the original, already back.
		if s.staged || s.found == rootfs.Absent || isDirectory != (e.Kind == rootfs.Directory) {
			return nil
		}
		if !isDirectory {
			return r.fs.Unlink(e.Path)
		}
		err := r.fs.Rmdir(e.Path)
		if errors.Is(err, syscall.ENOTEMPTY) || errors.Is(err, syscall.EBUSY) {
			r.log.Warn("keeping a new directory that is in use", "path", e.Path)
			return nil
		}
		return err
	case !s.backup, e.Verb == verbReplace && s.staged, e.Kind == rootfs.Directory && isDirectory:
		return nil
	default:
		return r.putBack(e, s)
	}
}

// putBack renames a backup in, whatever the new config's services have done to its place.
func (r *run) putBack(e *edit, s standing) error {
	if s.found != rootfs.Absent && (s.found == rootfs.Directory) != (e.Kind == rootfs.Directory) {
		aside := fmt.Sprintf("%s.simmer-%d", e.Path, r.work.Since.Unix())
		r.log.Warn("moved aside what stood in the way of the rollback", "path", e.Path, "to", aside)
		if err := r.fs.Rename(e.Path, aside); err != nil {
			return err
		}
	}
	err := r.fs.Rename(e.backup(), e.Path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = r.fs.MkdirAll(path.Dir(e.Path), private(0o755)); err == nil {
			err = r.fs.Rename(e.backup(), e.Path)
		}
	}
	return err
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
