package sources

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	configtree "github.com/simmer-gitops/simmer/internal/load/tree"
)

// wrongKind is the error for an entry that exists but cannot be used that way.
type wrongKind string

func (w wrongKind) Error() string { return string(w) }
func (wrongKind) Unwrap() error   { return fs.ErrInvalid }

const (
	errSymlink   wrongKind = "is or leads through a symbolic link"
	errSubmodule wrongKind = "is in a submodule, which Simmer does not fetch; " +
		"commit its files here, or follow that repository with --repo"
	errFolder     wrongKind = "is a folder"
	errNotFolder  wrongKind = "is not a folder"
	errNotSymlink wrongKind = "is not a symbolic link"
)

// tree is a git tree as a file system that follows no symbolic link.
type tree struct {
	store *treeReader
	root  plumbing.Hash
	// rules are those of the whole commit. Simmer's own refs have none.
	rules *pathRules
	// top is set for a folder of a commit, which lies at dir.
	top *tree
	dir string

	mu      sync.Mutex
	folders map[plumbing.Hash][]object.TreeEntry
}

var (
	_ fs.ReadDirFS  = (*tree)(nil)
	_ fs.ReadLinkFS = (*tree)(nil)
)

func newTree(objects *objectStore, root plumbing.Hash) *tree {
	return &tree{
		store:   &treeReader{objects: objects},
		root:    root,
		dir:     ".",
		folders: map[plumbing.Hash][]object.TreeEntry{},
	}
}

// newCommitTree returns a user's commit, whose .gitattributes and .gitignore files count.
func newCommitTree(objects *objectStore, root plumbing.Hash) *tree {
	t := newTree(objects, root)
	t.rules = &pathRules{read: t.readRules}
	return t
}

func (t *tree) readRules(name string) (string, error) {
	entry, err := t.find(name)
	if errors.Is(err, ErrUnreadable) {
		return "", err
	}
	if err == nil && modeOf(entry.Mode).IsRegular() {
		content, err := t.store.blob(entry.Hash)
		return string(content), err
	}
	return "", nil
}

// checkUnfiltered refuses a file that needs a filter to be read. Whether
// Git LFS has taken a file shows in its contents, so that is left to the reader.
func (t *tree) checkUnfiltered(name string) error {
	if t.rules == nil {
		return nil
	}
	attributes, err := t.rules.attributesOf(path.Join(t.dir, name))
	if filter := attributes.Filter(); filter != "" && filter != configtree.FilterLFS {
		return configtree.FilterError{Filter: filter}
	}
	return err
}

// WhyMissing says that git ignores a path, or returns "".
func (t *tree) WhyMissing(name string) string {
	if t.rules != nil && t.rules.wouldIgnore(path.Join(t.dir, name)) {
		return whyIgnored
	}
	return ""
}

// list returns a folder's entries by name, each name once, and without those
// that git refuses to check out.
func (t *tree) list(folder object.TreeEntry) ([]object.TreeEntry, error) {
	if err := checkFolder(folder.Mode); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if entries, ok := t.folders[folder.Hash]; ok {
		return entries, nil
	}
	entries, err := t.store.entries(folder.Hash)
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e object.TreeEntry) bool { return isRefusedName(e.Name) })
	slices.SortStableFunc(entries, func(a, b object.TreeEntry) int { return strings.Compare(a.Name, b.Name) })
	entries = slices.CompactFunc(entries, func(a, b object.TreeEntry) bool { return a.Name == b.Name })
	t.folders[folder.Hash] = entries
	return entries, nil
}

func isRefusedName(name string) bool {
	return name == "" || name == "." || name == ".." || strings.EqualFold(name, ".git") || strings.Contains(name, "/")
}

// isValidPath is fs.ValidPath, but accepts names that are not UTF-8:
// git allows them, and what ReadDir lists must open.
func isValidPath(name string) bool { return fs.ValidPath(strings.ToValidUTF8(name, "?")) }

func checkFolder(mode filemode.FileMode) error {
	switch mode {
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
	if !isValidPath(name) {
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

// withEntry runs use on the entry of that name, and gives any error the path.
func withEntry[T any](t *tree, operation, name string, use func(object.TreeEntry) (T, error)) (value T, err error) {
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
	return withEntry(t, "open", name, func(entry object.TreeEntry) (fs.File, error) {
		file := treeEntry{t.store, entry}
		if file.Type().IsRegular() {
			if err := t.checkUnfiltered(name); err != nil {
				return nil, err
			}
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
	return withEntry(t, "readdir", name, t.dirEntries)
}

func (t *tree) dirEntries(folder object.TreeEntry) ([]fs.DirEntry, error) {
	entries, err := t.list(folder)
	var listed []fs.DirEntry
	for _, entry := range entries {
		listed = append(listed, treeEntry{t.store, entry})
	}
	return listed, err
}

func (t *tree) Lstat(name string) (fs.FileInfo, error) {
	return withEntry(t, "lstat", name, func(entry object.TreeEntry) (fs.FileInfo, error) {
		return treeEntry{t.store, entry}.Info()
	})
}

func (t *tree) ReadLink(name string) (string, error) {
	return withEntry(t, "readlink", name, func(entry object.TreeEntry) (string, error) {
		if entry.Mode != filemode.Symlink {
			return "", errNotSymlink
		}
		target, err := t.store.blob(entry.Hash)
		return string(target), err
	})
}

// sub returns the tree of one folder.
func (t *tree) sub(dir string) (*tree, error) {
	entry, err := t.find(dir)
	if err == nil {
		err = checkFolder(entry.Mode)
	}
	if err != nil {
		return nil, fmt.Errorf("folder %q: %w", dir, err)
	}
	return &tree{
		store:   t.store,
		root:    entry.Hash,
		rules:   t.rules,
		top:     t,
		dir:     dir,
		folders: map[plumbing.Hash][]object.TreeEntry{},
	}, nil
}

// Repository returns the whole commit, and where the folder lies in it.
func (t *tree) Repository() (top fs.FS, dir string) {
	if t.top == nil {
		return t, "."
	}
	return t.top, t.dir
}
