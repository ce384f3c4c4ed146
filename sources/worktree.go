package sources

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/simmer-gitops/simmer/sources/internal/gitindex"
)

// ErrIgnoredFolder means that a folder lies in a work tree, but is no part of its repository.
var ErrIgnoredFolder = errors.New(whyIgnored)

// WorkingTree returns the checkout's folder as `git add --all && git commit` would store it. It
// reads like a Snapshot's Tree. Each folder is listed once, when it is first needed.
func (c *Checkout) WorkingTree() (fs.FS, error) {
	w, err := c.work()
	if err != nil {
		return nil, err
	}
	folder, err := w.root.lookup(c.dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: %w", c.dir, ErrIgnoredFolder)
	case errors.Is(err, errSubmodule) || err == nil && folder.mode == filemode.Submodule:
		return nil, fmt.Errorf("the folder %s is in a submodule that is not checked out; "+
			"run git submodule update --init", c.dir)
	case err != nil:
		return nil, fmt.Errorf("the folder %s: %w", c.dir, err)
	}
	return workTree{folder}, nil
}

// Ignored reports whether git ignores a path, given from the checkout's folder:
// a rule fits it, and neither it nor anything below it is in the index.
func (c *Checkout) Ignored(name string) bool {
	name = path.Join(c.dir, filepath.ToSlash(name))
	w, err := c.work()
	if err != nil || !filepath.IsLocal(name) {
		return false
	}
	info, err := os.Lstat(w.onDisk(name))
	ignored, _ := w.rules.ignored(name, err == nil && info.IsDir()) // Git, too, passes over rules that it cannot read.
	return ignored && w.stagedAt(name) == nil
}

// work is what all folders of a working tree share.
type work struct {
	addSettings
	checkout *Checkout
	store    *treeReader
	rules    *pathRules
	root     *workEntry
	// head is the checked-out commit, or nil.
	head *tree
}

func (c *Checkout) openWork() (*work, error) {
	entries, err := gitindex.Read(c.gitDir)
	if err != nil {
		return nil, err
	}
	top, err := os.Stat(c.top)
	if err != nil {
		return nil, err
	}
	w := &work{addSettings: c.addSettings(), checkout: c, store: &treeReader{objects: c.objects}}
	w.rules = c.localRules(w.ignoreCase, w.readRules)
	w.root = &workEntry{work: w, path: ".", mode: filemode.Dir, staged: nestIndex(entries), disk: top}
	if head, err := c.Head(); err == nil && head != "" {
		if commit, err := c.objects.commit(head); err == nil {
			w.head = newCommitTree(c.objects, commit.TreeHash)
		}
	}
	return w, nil
}

func (w *work) onDisk(name string) string {
	return filepath.Join(w.checkout.top, filepath.FromSlash(name))
}

func (w *work) stagedAt(name string) *indexNode {
	found := w.root.staged
	for part := range strings.SplitSeq(name, "/") {
		children, _ := found.children(w.store) // Listing the folder reports the error.
		found = children[part]
	}
	return found
}

// readRules follows no symlink, as git does not. A file that is not checked out is taken from the index.
func (w *work) readRules(name string) (string, error) {
	if info, err := os.Lstat(w.onDisk(name)); err == nil && info.Mode().IsRegular() {
		return readOptional(w.onDisk(name)), nil
	}
	if file := w.stagedAt(name); file.isLeaf() && file.SkipWorktree && file.Mode != filemode.Symlink {
		content, err := w.store.blob(file.Hash)
		return string(content), err
	}
	return "", nil
}

// workTree is a folder of a working tree as a file system that follows no symbolic link.
type workTree struct{ root *workEntry }

var (
	_ fs.ReadDirFS  = workTree{}
	_ fs.ReadLinkFS = workTree{}
)

// withWorkEntry runs use on the entry of that name, and gives any error the path.
func withWorkEntry[T any](t workTree, operation, name string, use func(*workEntry) (T, error)) (value T, err error) {
	entry, err := t.root.lookup(name)
	if err == nil && entry != t.root && entry.isEmpty() {
		err = fs.ErrNotExist
	}
	if err == nil {
		value, err = use(entry)
	}
	if err != nil {
		err = &fs.PathError{Op: operation, Path: name, Err: err}
	}
	return value, err
}

func (t workTree) Open(name string) (fs.File, error) {
	return withWorkEntry(t, "open", name, func(entry *workEntry) (fs.File, error) {
		if !entry.Type().IsRegular() {
			entries, err := entry.dirEntries()
			if err != nil {
				return nil, err
			}
			return &openFolder{entry: entry, path: name, unread: entries}, nil
		}
		if entry.isHuge() {
			return os.Open(entry.onDisk(entry.path))
		}
		content, err := entry.content()
		if err != nil {
			return nil, err
		}
		return openWorkFile{bytes.NewReader(content), entry}, nil
	})
}

func (t workTree) ReadDir(name string) ([]fs.DirEntry, error) {
	return withWorkEntry(t, "readdir", name, (*workEntry).dirEntries)
}

func (t workTree) Lstat(name string) (fs.FileInfo, error) {
	return withWorkEntry(t, "lstat", name, (*workEntry).Info)
}

func (t workTree) ReadLink(name string) (string, error) {
	return withWorkEntry(t, "readlink", name, (*workEntry).linkTarget)
}

// Repository returns the whole working tree, and where the folder lies in it.
func (t workTree) Repository() (top fs.FS, dir string) {
	w := t.root.work
	return workTree{w.root}, t.root.path
}

// WhyMissing says why git would leave a path out, or returns "".
func (t workTree) WhyMissing(name string) string {
	w := t.root.work
	name = path.Join(t.root.path, name)
	info, err := os.Lstat(w.onDisk(name))
	switch {
	case w.rules.wouldIgnore(name):
		return whyIgnored
	case err != nil:
		return ""
	case info.IsDir() && !w.isOutsideSparse(path.Join(name, "?")):
		return "it is empty, or git ignores all that is in it, so no commit holds it; " +
			"add a file there, with git add --force if need be"
	case w.isOutsideSparse(name):
		return "it lies outside the sparse checkout, so git does not add it; add it with git add --sparse"
	}
	return ""
}
