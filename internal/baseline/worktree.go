package baseline

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/simmer-gitops/simmer/internal/tree"
	"github.com/simmer-gitops/simmer/sources"
)

// Folder is a folder of configs on disk, as a tree that nothing can lead out of.
type Folder struct {
	Tree  fs.FS
	roots []*os.Root
}

// OpenFolder opens dir, and the work tree around it, which a kustomization may reach into.
func OpenFolder(dir string) (*Folder, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("name the folder that holds the configs: %w", err)
	}
	folder := &Folder{root.FS(), []*os.Root{root}}
	// A folder that git ignores as a whole is no part of the repository around it.
	if checkout, err := sources.OpenCheckout(dir); err == nil && !checkout.Ignored(".") {
		if top, err := openTop(dir, checkout.Dir()); err == nil {
			folder.Tree, folder.roots = tree.Nest(folder.Tree, top.FS(), checkout.Dir()), append(folder.roots, top)
		}
	}
	return folder, nil
}

func openTop(dir, inRepository string) (*os.Root, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	resolved, err := filepath.EvalSymlinks(absolute)
	if err != nil {
		return nil, err
	}
	return os.OpenRoot(filepath.Join(resolved, tree.Relative(inRepository, ".")))
}

// Close makes Tree unreadable.
func (f *Folder) Close() (err error) {
	for _, root := range f.roots {
		err = errors.Join(err, root.Close())
	}
	return err
}

// Without hides paths of a tree, such as the build output that git ignores.
func Without(fsys fs.FS, hidden func(name string) bool) fs.FS {
	top, dir := tree.Repository(fsys)
	hiddenInTop := func(name string) bool { return hidden(tree.Relative(dir, name)) }
	return tree.Nest(filtered{fsys, hidden}, filtered{top, hiddenInTop}, dir)
}

type filtered struct {
	fs.FS
	hidden func(string) bool
}

func (f filtered) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(f.FS, name)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return f.hidden(path.Join(name, entry.Name())) }), err
}

// Lstat hides a path from whoever resolves it before opening it, as policy does.
func (f filtered) Lstat(name string) (fs.FileInfo, error) {
	if name != "." && f.hidden(name) {
		return nil, &fs.PathError{Op: "lstat", Path: name, Err: fs.ErrNotExist}
	}
	return fs.Lstat(f.FS, name)
}

func (f filtered) ReadLink(name string) (string, error) { return fs.ReadLink(f.FS, name) }
