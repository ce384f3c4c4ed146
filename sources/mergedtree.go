package sources

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"

	udiff "github.com/aymanbagabas/go-udiff"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

var errMergeConflict = errors.New("both branches have changed it")

// Tip returns the folder at a revision.
func (c *Checkout) Tip(revision string) (Snapshot, error) {
	commit, err := c.resolve(revision)
	if err != nil {
		return Snapshot{}, err
	}
	return c.At(commit)
}

// MergedTree returns the working tree with what another branch has changed between base and tip.
// A file whose changes overlap cannot be read. Renames are not followed.
func (c *Checkout) MergedTree(base, tip Commit) (fs.FS, error) {
	w, err := c.work()
	if err != nil {
		return nil, err
	}
	baseCommit, errBase := c.objects.commit(base)
	tipCommit, errTip := c.objects.commit(tip)
	if err := errors.Join(errBase, errTip); err != nil {
		return nil, err
	}
	return mergedTree{
		ours:   workTree{w.root},
		base:   newCommitTree(c.objects, baseCommit.TreeHash),
		theirs: newCommitTree(c.objects, tipCommit.TreeHash),
		dir:    c.dir,
	}, nil
}

// mergedTree is the folder dir of a three-way merge, which is worked out path by path as it is read.
type mergedTree struct {
	ours         workTree
	base, theirs *tree
	dir          string
}

// side is one of the trees of a merge.
type side interface {
	fs.ReadDirFS
	fs.ReadLinkFS
}

// sideOf returns the tree to take a path from, which is given from the top of the repository.
// It returns nil for a file that both sides have changed, whose lines must be merged.
func (m mergedTree) sideOf(name string) (side, error) {
	base, errBase := m.base.find(name)
	theirs, errTheirs := m.theirs.find(name)
	if errors.Is(errBase, ErrUnreadable) || errors.Is(errTheirs, ErrUnreadable) {
		return nil, errors.Join(errBase, errTheirs)
	}
	change := theirChange{inBase: errBase == nil, inTheirs: errTheirs == nil}
	change.isFolder = change.inTheirs && theirs.Mode == filemode.Dir
	if change.inBase == change.inTheirs && (!change.inBase || base == theirs) {
		return m.ours, nil
	}
	return m.sideOfChanged(name, change)
}

// theirChange describes a path that the other branch has added, removed or modified.
type theirChange struct {
	inBase, inTheirs bool
	// isFolder is set if the path is a folder on the other branch.
	isFolder bool
}

// sideOfChanged is sideOf for a path that the other branch has changed.
func (m mergedTree) sideOfChanged(name string, change theirChange) (side, error) {
	conflict := &fs.PathError{Op: "merge", Path: name, Err: errMergeConflict}
	modified := change.inBase && change.inTheirs
	ours, err := m.ours.Lstat(name)
	if err != nil {
		if modified && !change.isFolder {
			// We have deleted a file that they have modified.
			return nil, conflict
		}
		return m.theirs, nil
	}
	switch {
	case ours.IsDir() && (!change.inTheirs || change.isFolder):
		return m.ours, nil
	case change.inBase && sameFile(m.ours, m.base, name):
		return m.theirs, nil
	case change.inTheirs && sameFile(m.ours, m.theirs, name):
		return m.ours, nil
	case modified && ours.Mode().IsRegular():
		return nil, nil
	}
	return nil, conflict
}

func sameFile(a, b side, name string) bool {
	if target, err := a.ReadLink(name); err == nil {
		other, err := b.ReadLink(name)
		return err == nil && target == other
	}
	first, errFirst := fs.ReadFile(a, name)
	second, errSecond := fs.ReadFile(b, name)
	return errFirst == nil && errSecond == nil && bytes.Equal(first, second)
}

func (m mergedTree) Open(name string) (fs.File, error) {
	name = path.Join(m.dir, name)
	from, err := m.sideOf(name)
	if err != nil {
		return nil, err
	}
	if from != nil {
		return from.Open(name)
	}
	return m.mergeLines(name)
}

func (m mergedTree) mergeLines(name string) (mergedFile, error) {
	base, errBase := fs.ReadFile(m.base, name)
	ours, errOurs := fs.ReadFile(m.ours, name)
	theirs, errTheirs := fs.ReadFile(m.theirs, name)
	info, errInfo := m.ours.Lstat(name)
	if err := errors.Join(errBase, errOurs, errTheirs, errInfo); err != nil {
		return mergedFile{}, err
	}
	edits, clean := udiff.Merge(udiff.Lines(string(base), string(ours)), udiff.Lines(string(base), string(theirs)))
	if !clean {
		return mergedFile{}, &fs.PathError{Op: "merge", Path: name, Err: errMergeConflict}
	}
	merged, err := udiff.ApplyBytes(base, edits)
	return mergedFile{bytes.NewReader(merged), info}, err
}

func (m mergedTree) Lstat(name string) (fs.FileInfo, error) {
	name = path.Join(m.dir, name)
	from, err := m.sideOf(name)
	if err != nil {
		return nil, err
	}
	if from != nil {
		return from.Lstat(name)
	}
	return m.ours.Lstat(name)
}

func (m mergedTree) ReadLink(name string) (string, error) {
	name = path.Join(m.dir, name)
	from, err := m.sideOf(name)
	if err != nil {
		return "", err
	}
	if from == nil {
		return "", errNotSymlink
	}
	return from.ReadLink(name)
}

func (m mergedTree) ReadDir(name string) ([]fs.DirEntry, error) {
	ours, errOurs := m.ours.ReadDir(path.Join(m.dir, name))
	theirs, errTheirs := m.theirs.ReadDir(path.Join(m.dir, name))
	if errOurs != nil && errTheirs != nil {
		return nil, errOurs
	}
	names := map[string]bool{}
	for _, entry := range slices.Concat(ours, theirs) {
		names[entry.Name()] = true
	}
	var entries []fs.DirEntry
	for _, child := range slices.Sorted(maps.Keys(names)) {
		info, err := m.Lstat(path.Join(name, child))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		entries = append(entries, fs.FileInfoToDirEntry(info))
	}
	return entries, nil
}

// Repository returns the whole merge, and where the folder lies in it.
func (m mergedTree) Repository() (top fs.FS, dir string) {
	whole := m
	whole.dir = "."
	return whole, m.dir
}

// mergedFile has the merged lines, and otherwise looks like the file in the working tree.
type mergedFile struct {
	*bytes.Reader
	fs.FileInfo
}

func (f mergedFile) Size() int64                { return f.Reader.Size() }
func (f mergedFile) Stat() (fs.FileInfo, error) { return f, nil }
func (mergedFile) Close() error                 { return nil }
