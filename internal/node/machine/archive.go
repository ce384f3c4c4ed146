package machine

import (
	"cmp"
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

// stamp names what this change keeps.
func (r *run) stamp() string { return cmp.Or(r.work.Archive, r.work.Since.Format(archiveTime)) }

// archive is this change's part of the archive.
func (r *run) archive() string { return path.Join(archiveDir, r.stamp()) }

// aside is a hidden name beside a path, for data that the archive must not take.
func (r *run) aside(at string) string {
	const longestBase = 200
	dir, base := path.Split(at)
	return fmt.Sprintf("%s.%s.simmer-%s", dir, base[:min(len(base), longestBase)], r.stamp())
}

// moveAside keeps the file from, which stood at the path at, beside that path. It needs no free space.
func (r *run) moveAside(from, at string) error {
	if err := r.fs.MkdirAll(path.Dir(at), rootfs.ModeOnly(0o700)); err != nil {
		return err
	}
	if err := r.fs.Rename(from, r.aside(at)); err != nil {
		return err
	}
	r.log.Warn("moved aside data that the config never gave", "path", at, "to", r.aside(at))
	return r.fs.Sync(path.Dir(at))
}

// rescue keeps a file that others have written to since an edit was planned.
func (r *run) rescue(e *edit, from string, file content) error {
	if file.size() > e.Size+largestEdit || canHoldData(e.Key, e.Path) && outgrown(file.size(), e.Size) {
		return r.moveAside(from, e.Path)
	}
	archived := r.store.path(r.archive(), e.Path)
	err := r.fs.MkdirAll(path.Dir(archived), rootfs.ModeOnly(0o700))
	if err == nil {
		err = r.fs.Put(archived, rootfs.ModeOnly(0o600), r.reader.filler(file))
	}
	switch {
	case err == nil:
		r.log.Warn("archived a file that was written to during the change", "path", e.Path, "copy", archived)
	case e.Key.Kind == render.KindUser:
		// Beside their file, keys would still let their holders in.
		r.log.Warn("could not archive a file of SSH keys", "path", e.Path, "error", err)
	default:
		return r.moveAside(from, e.Path)
	}
	return nil
}

// keepDisplaced saves what must outlast the stashes of a change that has succeeded.
func (r *run) keepDisplaced() error {
	v := r.look()
	for i := range r.journal.Edits {
		e := &r.journal.Edits[i]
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
		if err := r.keepBackup(e, backup.content); err != nil {
			return err
		}
	}
	return nil
}

// keepBackup saves the file that an edit has displaced, if that holds data or was written to after the staging.
func (r *run) keepBackup(e *edit, backup content) error {
	if e.Aside {
		return r.moveAside(e.backup(), e.Path)
	}
	same, err := r.reader.hasDigest(backup, e.Displaced)
	if err != nil || same {
		return err
	}
	return r.rescue(e, e.backup(), backup)
}

// trimArchive deletes the oldest changes that are beyond the bounds.
func (r *run) trimArchive(mostChanges int, mostBytes int64) error {
	changes, err := r.fs.List(r.store.path(archiveDir))
	if err != nil {
		return err
	}
	slices.Reverse(changes)
	var total int64
	for i, change := range changes {
		dir := r.store.path(archiveDir, change)
		size, err := r.store.sizeOf(dir)
		if err != nil {
			return err
		}
		total += size
		if i == 0 || change == r.stamp() || i < mostChanges && total <= mostBytes {
			continue
		}
		r.log.Warn("trimming the archive: deleting the files of an old change", "path", dir, "bytes", size)
		if err := r.fs.RemoveAll(dir); err != nil {
			return err
		}
	}
	return nil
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
