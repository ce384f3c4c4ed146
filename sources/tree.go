package sources

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// wrongKind is the error for an entry that exists but cannot be used that way.
type wrongKind string

func (w wrongKind) Error() string { return string(w) }
func (wrongKind) Unwrap() error   { return fs.ErrInvalid }

const (
	errSymlink    wrongKind = "is or leads through a symbolic link"
	errSubmodule  wrongKind = "is in a submodule, which Simmer does not fetch"
	errFolder     wrongKind = "is a folder"
	errNotFolder  wrongKind = "is not a folder"
	errNotSymlink wrongKind = "is not a symbolic link"
)

// tree is a git tree as a file system that follows no symbolic link.
type tree struct {
	objects *objects
	root    plumbing.Hash
	// top and dir are set for a folder of a commit.
	top *tree
	dir string

	mu      sync.Mutex
	folders map[plumbing.Hash][]object.TreeEntry
}

var (
	_ fs.ReadDirFS  = (*tree)(nil)
	_ fs.ReadLinkFS = (*tree)(nil)
)

func newTree(objects *objects, root plumbing.Hash) *tree {
	return &tree{objects: objects, root: root, folders: map[plumbing.Hash][]object.TreeEntry{}}
}

// list returns a folder's entries by name, each name once, and without those
// that git refuses to check out.
func (t *tree) list(folder object.TreeEntry) ([]object.TreeEntry, error) {
	if err := checkFolder(folder); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if entries, ok := t.folders[folder.Hash]; ok {
		return entries, nil
	}
	entries, err := t.objects.entries(folder.Hash)
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e object.TreeEntry) bool {
		return e.Name == "." || e.Name == ".." || strings.EqualFold(e.Name, ".git") || strings.Contains(e.Name, "/")
	})
	slices.SortStableFunc(entries, func(a, b object.TreeEntry) int { return strings.Compare(a.Name, b.Name) })
	entries = slices.CompactFunc(entries, func(a, b object.TreeEntry) bool { return a.Name == b.Name })
	t.folders[folder.Hash] = entries
	return entries, nil
}

func checkFolder(entry object.TreeEntry) error {
	switch entry.Mode {
	case filemode.Dir:
		return nil
	case filemode.Symlink:
		return errSymlink
	case filemode.Submodule:
		return errSubmodule
	default:
		return errNotFolder
	}
}

func (t *tree) find(name string) (object.TreeEntry, error) {
	entry := object.TreeEntry{Name: ".", Mode: filemode.Dir, Hash: t.root}
	// Git allows names that are not UTF-8, and what ReadDir lists must open.
	if !fs.ValidPath(strings.ToValidUTF8(name, "?")) {
		return entry, fs.ErrInvalid
	}
	if name == "." {
		return entry, nil
	}
	for part := range strings.SplitSeq(name, "/") {
		entries, err := t.list(entry)
		if errors.Is(err, errNotFolder) {
			return entry, fs.ErrNotExist
		}
		if err != nil {
			return entry, err
		}
		i, found := slices.BinarySearchFunc(entries, part, func(e object.TreeEntry, name string) int {
			return strings.Compare(e.Name, name)
		})
		if !found {
			return entry, fs.ErrNotExist
		}
		entry = entries[i]
	}
	return entry, nil
}

// at runs use on the entry of that name, and gives any error the path.
func at[T any](t *tree, operation, name string, use func(object.TreeEntry) (T, error)) (value T, err error) {
	entry, err := t.find(name)
	if err == nil {
		value, err = use(entry)
	}
	if err != nil {
		err = &fs.PathError{Op: operation, Path: name, Err: err}
	}
	return value, err
}

func (t *tree) Open(name string) (fs.File, error) {
	return at(t, "open", name, func(entry object.TreeEntry) (fs.File, error) {
		file := treeEntry{t.objects, entry}
		if file.Type().IsRegular() {
			return &openFile{entry: file}, nil
		}
		entries, err := t.dirEntries(entry)
		if err != nil {
			return nil, err
		}
		return &openFolder{entry: file, path: name, unread: entries}, nil
	})
}

func (t *tree) ReadDir(name string) ([]fs.DirEntry, error) {
	return at(t, "readdir", name, t.dirEntries)
}

func (t *tree) dirEntries(folder object.TreeEntry) ([]fs.DirEntry, error) {
	entries, err := t.list(folder)
	var listed []fs.DirEntry
	for _, entry := range entries {
		listed = append(listed, treeEntry{t.objects, entry})
	}
	return listed, err
}

func (t *tree) Lstat(name string) (fs.FileInfo, error) {
	return at(t, "lstat", name, func(entry object.TreeEntry) (fs.FileInfo, error) {
		return treeEntry{t.objects, entry}.Info()
	})
}

func (t *tree) ReadLink(name string) (string, error) {
	return at(t, "readlink", name, func(entry object.TreeEntry) (string, error) {
		if entry.Mode != filemode.Symlink {
			return "", errNotSymlink
		}
		target, err := t.objects.blob(entry.Hash)
		return string(target), err
	})
}

// sub returns the tree of one folder.
func (t *tree) sub(dir string) (*tree, error) {
	entry, err := t.find(dir)
	if err == nil {
		err = checkFolder(entry)
	}
	if err != nil {
		return nil, fmt.Errorf("folder %q: %w", dir, err)
	}
	folder := newTree(t.objects, entry.Hash)
	folder.top, folder.dir = t, dir
	return folder, nil
}

// Repository returns the whole commit, and where the folder lies in it.
func (t *tree) Repository() (top fs.FS, dir string) {
	if t.top == nil {
		return t, "."
	}
	return t.top, t.dir
}
