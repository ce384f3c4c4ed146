package machine

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"syscall"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

// undoing takes a change's edits back, and spares what others have written since.
type undoing struct {
	*change
	// next is the state that the change would have led to.
	next *state
}

func (u undoing) edit(ctx context.Context, e *edit, s standing) error {
	isDirectory := s.found == rootfs.Directory
	switch {
	case e.Verb == verbAccess:
		if found, err := u.fs.Stat(e.Path); err != nil || found.Kind != e.Kind || found.Names > 1 && !isDirectory {
			return err
		}
		return u.fs.SetAccess(e.Path, e.Old)
	case e.Verb == verbCreate:
		return u.undoCreate(ctx, e, s)
	case !s.backup, e.Verb == verbReplace && s.staged, e.Kind == rootfs.Directory && isDirectory:
		return nil
	default:
		return u.putBack(ctx, e, s)
	}
}

func (u undoing) undoCreate(ctx context.Context, e *edit, s standing) error {
	isDirectory := s.found == rootfs.Directory
	// Where the kind changed, what is there can be the original, already back.
	if s.staged || s.found == rootfs.Absent || isDirectory != (e.Kind == rootfs.Directory) {
		return nil
	}
	if !isDirectory {
		return u.removeNewFile(ctx, e)
	}
	err := u.fs.Rmdir(e.Path)
	if errors.Is(err, syscall.ENOTEMPTY) || errors.Is(err, syscall.EBUSY) {
		u.log.Warn("keeping a new directory that is in use", "path", e.Path)
		return nil
	}
	return err
}

// written returns the file at an edit's path, and whether it holds other bytes than the edit gave it.
func (u undoing) written(e *edit) (file object, changed bool, err error) {
	file, err = u.look().onDisk(e.Path)
	if err != nil || file.Kind != rootfs.File {
		return file, false, err
	}
	held := u.next.Paths[e.Path]
	// Older journals have no digests.
	switch digest := cmp.Or(e.Digest, held.Digest); {
	case e.Verb == verbRemove, e.Kind != rootfs.File:
		return file, true, nil
	case held.Role == roleHardLink && file.Names > 1:
		return file, false, nil
	case digest == "":
		return file, held.Role == roleKept || u.current.Paths[e.Path].Role == roleKept, nil
	default:
		same, err := u.reader.hasDigest(file.content, digest)
		return file, !same, err
	}
}

// removeNewFile leaves what a service has put into the file, as a removal would.
func (u undoing) removeNewFile(ctx context.Context, e *edit) error {
	file, changed, err := u.written(e)
	if err != nil {
		return err
	}
	if !changed {
		return u.fs.Unlink(e.Path)
	}
	if !canHoldData(e.Key, e.Path) {
		if err := u.archiver.keepModified(e, e.Path, file.content); err != nil {
			return err
		}
		return u.fs.RemoveAll(e.Path)
	}
	rest, err := u.reader.without(file.content, u.next.Paths[e.Path].fragments())
	switch {
	case err != nil:
		return err
	case rest.size() == 0:
		return u.fs.Unlink(e.Path)
	case rest.size() < file.content.size():
		if err := u.rewrite(ctx, e, e.Path, file, rest); err != nil {
			u.log.Warn("could not cut the new fragments out", "path", e.Path, "error", err)
			return u.archiver.moveAside(e.Path, e.Path)
		}
	}
	u.log.Warn("keeping a new file that holds bytes which the config never gave", "path", e.Path)
	return nil
}

// rewrite gives the file at name other bytes, in one step.
func (u undoing) rewrite(ctx context.Context, e *edit, name string, file object, with content) error {
	file, err := u.look().withAttributes(name, file)
	if err != nil {
		return err
	}
	temporary := e.Stash + ".undo"
	if err := u.fs.RemoveAll(temporary); err != nil {
		return err
	}
	file.content = with
	if err := u.stager.create(ctx, temporary, e.Path, file); err != nil {
		return err
	}
	return u.fs.Rename(temporary, name)
}

// putBack renames a backup in, whatever the new config's services have done to its place.
func (u undoing) putBack(ctx context.Context, e *edit, s standing) error {
	var err error
	if s.found != rootfs.Absent && (s.found == rootfs.Directory) != (e.Kind == rootfs.Directory) {
		aside := u.archiver.asidePath(e.Path)
		u.log.Warn("moved aside what stood in the way of the rollback", "path", e.Path, "to", aside)
		err = u.fs.Rename(e.Path, aside)
	} else {
		err = u.spareNewBytes(ctx, e)
	}
	if err != nil {
		return err
	}
	err = u.fs.Rename(e.backup(), e.Path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = u.fs.MkdirAll(path.Dir(e.Path), rootfs.ModeOnly(0o755)); err == nil {
			err = u.fs.Rename(e.backup(), e.Path)
		}
	}
	return err
}

// spareNewBytes keeps what others have written to a file that its backup is about to replace.
func (u undoing) spareNewBytes(ctx context.Context, e *edit) error {
	file, changed, err := u.written(e)
	if err != nil || !changed {
		return err
	}
	backup, err := u.look().onDisk(e.backup())
	if err != nil {
		return err
	}
	before, after := u.current.Paths[e.Path].Role, u.next.Paths[e.Path].Role
	onlyFragments := cmp.Or(before, after) == roleKept && cmp.Or(after, before) == roleKept
	if onlyFragments && backup.Kind == rootfs.File && u.next.Config != nil {
		if err = u.carryOver(ctx, e, file, backup); err == nil {
			return nil
		}
		u.log.Warn("could not exchange only the fragments", "path", e.Path, "error", err)
	}
	return u.archiver.keepModified(e, e.Path, file.content)
}

// carryOver makes the backup the kept file as it is now, with the backup's fragments for the new ones.
func (u undoing) carryOver(ctx context.Context, e *edit, file, backup object) error {
	places, err := u.reader.locate(backup.content, u.current.Paths[e.Path].fragments())
	if err != nil {
		return err
	}
	var parts []content
	for i, old := range u.current.Paths[e.Path].fragments() {
		var part content
		for _, at := range places[i] {
			part = append(part, backup.content.slice(at.start, at.end)...)
		}
		if !old.Foreign {
			parts = append(parts, part)
		}
	}
	wanted, err := u.reader.additions(parts)
	if err != nil {
		return err
	}
	merged, _, err := u.reader.splice(exchange{file: file.content, old: u.next.Paths[e.Path].fragments()}, wanted)
	if err != nil {
		return err
	}
	return u.rewrite(ctx, e, e.backup(), backup, merged)
}

func (rb rollback) undoEdits(ctx context.Context) error {
	next, err := rb.readState(rb.store, nextStateFile)
	if err != nil {
		// The rollback matters more. Files that were written to are then kept whole.
		rb.log.Warn("could not read which fragments the change had added", "error", err)
		next = &state{}
	}
	edits := slices.Clone(rb.journal.Edits)
	slices.Reverse(edits)
	if err := rb.writer.eachEdit(edits, func(e *edit, s standing) error { return undoing{rb.change, next}.edit(ctx, e, s) }); err != nil {
		return err
	}
	return rb.writer.syncEdits()
}
