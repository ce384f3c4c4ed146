// Package workdir opens a folder of configs on disk and loads its pools, for the commands that take a DIR.
package workdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/simmer-gitops/simmer/sources"
)

// Folder is a folder of configs on disk, as a tree that nothing can lead out of.
type Folder struct {
	// Tree is the folder as git would commit it or, if it is no part of a repository, as it is.
	Tree fs.FS
	// Checkout is nil if the folder is no part of a repository. NoCheckout then says why.
	Checkout   *sources.Checkout
	NoCheckout error

	root *os.Root
}

// Open opens dir, and the work tree around it, which a kustomization may reach into.
func Open(dir string) (*Folder, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("name the folder that holds the configs: %w", err)
	}
	folder := &Folder{root: root}
	folder.Checkout, err = sources.OpenCheckout(dir)
	if err == nil {
		folder.Tree, err = folder.Checkout.WorkingTree()
	}
	switch {
	case errors.Is(err, sources.ErrNoCheckout) || errors.Is(err, sources.ErrIgnoredFolder):
		return &Folder{Tree: root.FS(), NoCheckout: err, root: root}, nil
	case err != nil:
		return nil, errors.Join(err, root.Close())
	}
	return folder, nil
}

// Close releases the folder.
func (f *Folder) Close() error { return f.root.Close() }
