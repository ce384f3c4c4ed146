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

// undoEdits takes the edits back, from the last to the first.
func (rb rollback) undoEdits(ctx context.Context) error {
	next, err := rb.readState(rb.store, nextStateFile)
	if err != nil {
		// The rollback matters more. Files that were written to are then kept whole.
		rb.log.Warn("could not read which fragments the change had added", "error", err)
		next = &state{}
	}
	edits := slices.Clone(rb.journal.Edits)
	slices.Reverse(edits)
	undoer := editUndoer{change: rb.change, next: next}
	undoEdit := func(e *edit, s editState) error { return undoer.edit(ctx, e, s) }
	if err := rb.writer.eachEdit(edits, undoEdit); err != nil {
		return err
	}
	return rb.writer.syncEdits()
}

// editUndoer takes a change's edits back, and spares what others have written since.
type editUndoer struct {
	*change
	// next is the state that the change would have led to.
	next *state
}

func (u editUndoer) edit(ctx context.Context, e *edit, s editState) error {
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
		return u.restoreBackup(ctx, e, s)
	}
}

func (u editUndoer) undoCreate(ctx context.Context, e *edit, s editState) error {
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
func (u editUndoer) written(e *edit) (file object, changed bool, err error) {
	file, err = u.newView().onDisk(e.Path)
	if err != nil || file.Kind != rootfs.File {
		return file, false, err
	}
	record := u.next.Paths[e.Path]
	// Older journals have no digests.
	switch digest := cmp.Or(e.Digest, record.Digest); {
	case e.Verb == verbRemove, e.Kind != rootfs.File:
		return file, true, nil
	case record.Role == roleHardLink && file.Names > 1:
		return file, false, nil
	case digest == "":
		return file, record.Role == roleKeepExisting || u.current.Paths[e.Path].Role == roleKeepExisting, nil
	default:
		same, err := u.reader.hasDigest(file.content, digest)
		return file, !same, err
	}
}

// removeNewFile leaves what a service has put into the file, as a removal would.
func (u editUndoer) removeNewFile(ctx context.Context, e *edit) error {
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
func (u editUndoer) rewrite(ctx context.Context, e *edit, name string, file object, with content) error {
	file, err := u.newView().withAttributes(name, file)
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

// restoreBackup renames a backup in, whatever the new config's services have done to its place.
func (u editUndoer) restoreBackup(ctx context.Context, e *edit, s editState) error {
	var err error
	if s.found != rootfs.Absent && (s.found == rootfs.Directory) != (e.Kind == rootfs.Directory) {
		aside := u.archiver.asidePath(e.Path)
		u.log.Warn("moved aside what stood in the way of the rollback", "path", e.Path, "to", aside)
		err = u.fs.Rename(e.Path, aside)
	} else {
		err = u.keepModified(ctx, e)
	}
	if err != nil {
		return err
	}
	if err := u.keepCustomLabel(ctx, e); err != nil {
		// The rollback matters more.
		u.log.Warn("could not label a file that is put back", "path", e.Path, "error", err)
	}
	err = u.fs.Rename(e.backup(), e.Path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = u.fs.MkdirAll(path.Dir(e.Path), rootfs.ModeOnly(0o755)); err == nil {
			err = u.fs.Rename(e.backup(), e.Path)
		}
	}
	return err
}

func (u editUndoer) keepCustomLabel(ctx context.Context, e *edit) error {
	stash, err := u.fs.OpenDir(path.Dir(e.backup()))
	if err != nil {
		return err
	}
	defer stash.Close()
	return u.system.KeepCustomLabel(ctx, stash, path.Base(e.backup()), e.Path)
}

// keepModified keeps what others have written to a file that its backup is about to replace.
func (u editUndoer) keepModified(ctx context.Context, e *edit) error {
	file, changed, err := u.written(e)
	if err != nil || !changed {
		return err
	}
	backup, err := u.newView().onDisk(e.backup())
	if err != nil {
		return err
	}
	before, after := u.current.Paths[e.Path].Role, u.next.Paths[e.Path].Role
	onlyFragments := cmp.Or(before, after) == roleKeepExisting && cmp.Or(after, before) == roleKeepExisting
	if onlyFragments && backup.Kind == rootfs.File && u.next.Config != nil {
		if err = u.restoreFragments(ctx, e, file, backup); err == nil {
			return nil
		}
		u.log.Warn("could not exchange only the fragments", "path", e.Path, "error", err)
	}
	return u.archiver.keepModified(e, e.Path, file.content)
}

// restoreFragments makes the backup the kept file as it is now, with the backup's fragments for the new ones.
func (u editUndoer) restoreFragments(ctx context.Context, e *edit, file, backup object) error {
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
	merged, _, err := u.reader.splice(spliceInput{file: file.content, old: u.next.Paths[e.Path].fragments()}, wanted)
	if err != nil {
		return err
	}
	return u.rewrite(ctx, e, e.backup(), backup, merged)
}
