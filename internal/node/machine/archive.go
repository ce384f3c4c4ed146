package machine

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/render"
)

const (
	// The archive keeps the newest change whatever its size, and older ones within these bounds.
	archiveChanges = 100
	archiveBytes   = 256 << 20

	// largestEdit is the most that an edit by hand adds to a file. More is a
	// service's data, and has no place in an archive that is trimmed.
	largestEdit = 1 << 20
	// smallEdit is what an edit may add to a declared file even if that more than doubles it.
	smallEdit = 4 << 10

	// archiveTime names a change's part of the archive, so that names sort as times do.
	archiveTime = "20060102T150405.000000Z"
)

// nextArchiveName sorts after every earlier change's, even if the clock has gone back.
func (s *store) nextArchiveName(now time.Time) (string, error) {
	names, err := s.fs.List(s.path(archiveDir))
	for _, name := range names {
		if earlier, err := time.Parse(archiveTime, name); err == nil && !now.Truncate(time.Microsecond).After(earlier) {
			now = earlier.Add(time.Microsecond)
		}
	}
	return now.Format(archiveTime), err
}

func (s *store) sizeOf(name string) (int64, error) {
	info, err := s.fs.Stat(name)
	if err != nil || info.Kind != rootfs.Directory {
		return info.Stamp.Size, err
	}
	children, err := s.fs.List(name)
	var total int64
	for _, child := range children {
		size, err := s.sizeOf(path.Join(name, child))
		if err != nil {
			return 0, err
		}
		total += size
	}
	return total, err
}

// archiver keeps the files that a change would otherwise destroy, in the archive or beside their paths.
type archiver struct{ *change }

// timestamp is the part of a name that tells which change kept a file.
func (arc archiver) timestamp() string {
	return cmp.Or(arc.work.Archive, arc.work.Since.Format(archiveTime))
}

// dir is this change's part of the archive.
func (arc archiver) dir() string { return path.Join(archiveDir, arc.timestamp()) }

// asidePath is a hidden name beside a path, for data that the archive must not take.
func (arc archiver) asidePath(at string) string {
	const longestBase = 200
	dir, base := path.Split(at)
	return fmt.Sprintf("%s.%s.simmer-%s", dir, base[:min(len(base), longestBase)], arc.timestamp())
}

// moveAside keeps the file from, which stood at the path at, beside that path. It needs no free space.
func (arc archiver) moveAside(from, at string) error {
	if err := arc.fs.MkdirAll(path.Dir(at), rootfs.ModeOnly(0o700)); err != nil {
		return err
	}
	if err := arc.fs.Rename(from, arc.asidePath(at)); err != nil {
		return err
	}
	arc.log.Warn("moved aside data that the config never gave", "path", at, "to", arc.asidePath(at))
	return arc.fs.Sync(path.Dir(at))
}

// keepModified keeps a file that others have written to since its edit was planned: in the archive, or beside its
// path if it holds data or the archive is full.
func (arc archiver) keepModified(e *edit, from string, file content) error {
	if file.size() > e.Size+largestEdit || canHoldData(e.Key, e.Path) && outgrown(file.size(), e.Size) {
		return arc.moveAside(from, e.Path)
	}
	archived := arc.store.path(arc.dir(), e.Path)
	err := arc.fs.MkdirAll(path.Dir(archived), rootfs.ModeOnly(0o700))
	if err == nil {
		err = arc.fs.Put(archived, rootfs.ModeOnly(0o600), arc.reader.filler(file))
	}
	switch {
	case err == nil:
		arc.log.Warn("archived a file that was written to during the change", "path", e.Path, "copy", archived)
	case e.Key.Kind == render.KindUser:
		// Beside their file, keys would still let their holders in.
		arc.log.Warn("could not archive a file of SSH keys", "path", e.Path, "error", err)
	default:
		return arc.moveAside(from, e.Path)
	}
	return nil
}

// keepDisplaced saves what must outlast the stashes of a change that has succeeded.
func (arc archiver) keepDisplaced() error {
	v := arc.newView()
	for i := range arc.journal.Edits {
		e := &arc.journal.Edits[i]
		if e.Displaced == "" {
			continue
		}
		backup, err := v.onDisk(e.backup())
		if err != nil {
			return err
		}
		if backup.Kind != rootfs.File {
			continue
		}
		if err := arc.keepBackup(e, backup.content); err != nil {
			return err
		}
	}
	return nil
}

// keepBackup saves the file that an edit has displaced, if that holds data or was written to after the staging.
func (arc archiver) keepBackup(e *edit, backup content) error {
	if e.Aside {
		return arc.moveAside(e.backup(), e.Path)
	}
	same, err := arc.reader.hasDigest(backup, e.Displaced)
	if err != nil || same {
		return err
	}
	return arc.keepModified(e, e.backup(), backup)
}

// archiveHome takes a deleted user's home out of reach of whoever gets the UID next.
func (arc archiver) archiveHome(home string) error {
	if found, err := arc.fs.Stat(home); err != nil || found.Kind != rootfs.Directory {
		return err
	}
	parent := path.Dir(home)
	movable, errHome := arc.fs.SameMount(parent, home)
	near, errStore := arc.fs.SameMount(parent, arc.store.dir)
	size, errSize := arc.store.sizeOf(home)
	if err := errors.Join(errHome, errStore, errSize); err != nil {
		return err
	}
	if !movable {
		arc.log.Warn("keeping a new home that has become a mount point", "path", home)
		return nil
	}
	archived := arc.store.path(arc.dir(), home)
	if !near || size > largestEdit {
		archived = path.Join(parent, ".simmer-archive-"+arc.timestamp(), path.Base(home))
	}
	if err := arc.fs.MkdirAll(path.Dir(archived), rootfs.ModeOnly(0o700)); err != nil {
		return err
	}
	if err := arc.fs.Rename(home, archived); err != nil {
		return err
	}
	arc.log.Warn("archived the home of a user whose creation was undone", "path", home, "copy", archived)
	return arc.syncAll([]string{path.Dir(archived), parent})
}

// trim deletes the oldest changes that are beyond the bounds.
func (arc archiver) trim(mostChanges int, mostBytes int64) error {
	changes, err := arc.fs.List(arc.store.path(archiveDir))
	if err != nil {
		return err
	}
	slices.Reverse(changes)
	var total int64
	for i, change := range changes {
		dir := arc.store.path(archiveDir, change)
		size, err := arc.store.sizeOf(dir)
		if err != nil {
			return err
		}
		total += size
		if i == 0 || change == arc.timestamp() || i < mostChanges && total <= mostBytes {
			continue
		}
		arc.log.Warn("trimming the archive: deleting the files of an old change", "path", dir, "bytes", size)
		if err := arc.fs.RemoveAll(dir); err != nil {
			return err
		}
	}
	return nil
}
