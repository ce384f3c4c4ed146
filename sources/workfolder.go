package sources

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"golang.org/x/text/unicode/norm"
)

// workEntry is a file, symlink, submodule or folder that git would commit. It is an fs.DirEntry.
type workEntry struct {
	*work
	// path starts at the top of the working tree.
	path   string
	mode   filemode.FileMode
	staged *indexNode
	// disk is nil where git takes the index's version.
	disk fs.FileInfo

	listOnce sync.Once
	// below still has the folders with nothing to commit, as finding those takes a walk.
	below   []*workEntry
	listErr error
}

func (e *workEntry) Name() string      { return path.Base(e.path) }
func (e *workEntry) IsDir() bool       { return e.mode == filemode.Dir }
func (e *workEntry) Type() fs.FileMode { return modeOf(e.mode).Type() }

// lookup finds an entry below a folder, even a folder that is empty.
func (e *workEntry) lookup(name string) (*workEntry, error) {
	if !isValidPath(name) {
		return nil, fs.ErrInvalid
	}
	if name == "." {
		return e, nil
	}
	for part := range strings.SplitSeq(name, "/") {
		below, err := e.list()
		if errors.Is(err, errNotFolder) {
			return nil, fs.ErrNotExist
		}
		if err != nil {
			return nil, err
		}
		i, found := slices.BinarySearchFunc(below, part, func(e *workEntry, name string) int {
			return strings.Compare(e.Name(), name)
		})
		if !found {
			return nil, fs.ErrNotExist
		}
		e = below[i]
	}
	return e, nil
}

// isEmpty is false for a folder that cannot be listed, so that reading it says why.
func (e *workEntry) isEmpty() bool {
	below, err := e.list()
	return err == nil && !slices.ContainsFunc(below, func(e *workEntry) bool { return !e.isEmpty() })
}

func (e *workEntry) dirEntries() ([]fs.DirEntry, error) {
	below, err := e.list()
	var listed []fs.DirEntry
	for _, entry := range below {
		if !entry.isEmpty() {
			listed = append(listed, entry)
		}
	}
	return listed, err
}

// list returns a folder's entries by name.
func (e *workEntry) list() ([]*workEntry, error) {
	if err := checkFolder(e.mode); err != nil {
		return nil, err
	}
	e.listOnce.Do(func() { e.below, e.listErr = e.readFolder() })
	return e.below, e.listErr
}

func (e *workEntry) readFolder() ([]*workEntry, error) {
	inIndex, err := e.staged.children(e.store)
	if err != nil {
		return nil, err
	}
	names, err := e.names(inIndex)
	if err != nil {
		return nil, err
	}
	var below []*workEntry
	for _, name := range names {
		entry := &workEntry{work: e.work, path: path.Join(e.path, name), staged: inIndex[name]}
		if e.disk != nil {
			entry.disk, err = os.Lstat(e.onDisk(entry.path))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
		if err := entry.chooseMode(); err != nil {
			return nil, err
		}
		if entry.mode != filemode.Empty {
			below = append(below, entry)
		}
	}
	return below, nil
}

// names returns what a folder has in the index or on disk. Where case is ignored, the index's spelling wins.
func (e *workEntry) names(inIndex map[string]*indexNode) ([]string, error) {
	names := slices.Collect(maps.Keys(inIndex))
	if e.disk != nil {
		files, err := os.ReadDir(e.onDisk(e.path))
		if err != nil {
			return nil, err
		}
		folded := map[string]bool{}
		for name := range inIndex {
			folded[strings.ToLower(name)] = true
		}
		for _, file := range files {
			name := file.Name()
			if e.precomposeUnicode {
				name = norm.NFC.String(name)
			}
			if !e.ignoreCase || !folded[strings.ToLower(name)] {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), isRefusedName), nil
}

// chooseMode sets the mode that git would commit the entry with, and leaves it empty if git would not.
func (e *workEntry) chooseMode() error {
	if e.keepsIndexVersion() || e.staged.isFolder() && e.disk == nil {
		e.mode = e.staged.Mode
		e.disk = nil
		return nil
	}
	if e.disk == nil {
		return nil
	}
	mode := e.modeOnDisk()
	isFolder := e.disk.IsDir()
	isTracked := e.staged != nil && isFolder == (e.staged.isFolder() || e.staged.is(filemode.Submodule))
	if !isTracked {
		if ignored, err := e.rules.ignored(e.path, isFolder); ignored || err != nil {
			return err
		}
		if mode != filemode.Dir && e.isOutsideSparse(e.path) {
			return nil
		}
	}
	e.mode = mode
	return nil
}

func (e *workEntry) keepsIndexVersion() bool {
	if !e.staged.isLeaf() {
		return false
	}
	// In a sparse checkout, git takes a file that is there after all as checked out.
	isSkipped := e.staged.SkipWorktree && (e.sparse == nil || e.disk == nil)
	return isSkipped || e.staged.AssumeUnchanged || e.isOutsideSparse(e.path)
}

// isSubmodule reports whether a folder is a submodule in the index, or an untracked repository that would become one.
func (e *workEntry) isSubmodule() bool {
	return e.staged.is(filemode.Submodule) || !e.staged.isFolder() && gitDirOf(e.onDisk(e.path)) != ""
}

func (e *workEntry) modeOnDisk() filemode.FileMode {
	const ownerMayRun = 0o100
	mode := e.disk.Mode()
	switch {
	case mode.IsDir() && e.isSubmodule():
		return filemode.Submodule
	case mode.IsDir():
		return filemode.Dir
	case mode.Type() == fs.ModeSymlink || !e.symlinks && e.staged.is(filemode.Symlink):
		return filemode.Symlink
	case !mode.IsRegular():
		return filemode.Empty
	case e.fileMode && mode&ownerMayRun != 0 || !e.fileMode && e.staged.is(filemode.Executable):
		return filemode.Executable
	}
	return filemode.Regular
}
