package sources

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	configtree "github.com/simmer-gitops/simmer/internal/load/tree"
	"github.com/simmer-gitops/simmer/sources/internal/gitattr"
)

// maxConverted keeps a huge file out of memory. No conversion brings a larger one within Simmer's limits.
const maxConverted = 128 << 20

func (e *workEntry) isHuge() bool {
	if e.disk == nil || e.disk.Size() <= maxConverted {
		return false
	}
	attributes, err := e.rules.attributesOf(e.path)
	return err == nil && attributes.Filter() == ""
}

// content returns the bytes that git would store for a regular file.
func (e *workEntry) content() ([]byte, error) {
	attributes, err := e.rules.attributesOf(e.path)
	if err != nil {
		return nil, err
	}
	switch filter := attributes.Filter(); {
	case filter == configtree.FilterLFS && e.predatesLFS():
		return e.stagedContent()
	case filter != "":
		return nil, configtree.FilterError{Filter: filter}
	case e.disk == nil:
		return e.stagedContent()
	}
	data, err := os.ReadFile(e.onDisk(e.path))
	switch {
	case err != nil:
		return nil, err
	case !e.looksUnchanged():
		return gitattr.Conversion{Attributes: attributes, AutoCRLF: e.autoCRLF, Staged: e.stagedContent}.Apply(data)
	case e.isStaged(data):
		return data, nil
	}
	// It was checked out under other settings, and git does not read it again.
	return e.stagedContent()
}

func (e *workEntry) looksUnchanged() bool {
	return e.staged.isLeaf() && (e.disk == nil || e.staged.Unchanged(e.disk))
}

func (e *workEntry) isStaged(data []byte) bool {
	return e.staged.isLeaf() && plumbing.ComputeHash(plumbing.BlobObject, data) == e.staged.Hash
}

func (e *workEntry) stagedContent() ([]byte, error) {
	if !e.staged.isLeaf() || e.staged.is(filemode.Submodule) {
		return nil, nil
	}
	return e.store.blob(e.staged.Hash)
}

// predatesLFS reports whether git keeps the index's version of a file that LFS is to track. That is no
// pointer if the file was never migrated. A pattern that is not committed yet is about to make it one.
func (e *workEntry) predatesLFS() bool {
	if e.head == nil {
		return false
	}
	if committed, err := e.head.rules.attributesOf(e.path); err != nil || committed.Filter() != configtree.FilterLFS {
		return false
	}
	if e.looksUnchanged() {
		return true
	}
	if e.hasLFS || e.disk == nil || e.disk.Size() > maxConverted {
		return false
	}
	data, err := os.ReadFile(e.onDisk(e.path))
	return err == nil && e.isStaged(data)
}

func (e *workEntry) linkTarget() (string, error) {
	var target []byte
	var err error
	switch {
	case e.mode != filemode.Symlink:
		return "", errNotSymlink
	case e.disk == nil:
		target, err = e.stagedContent()
	case e.disk.Mode().IsRegular():
		// This is how core.symlinks=false checks one out.
		target, err = os.ReadFile(e.onDisk(e.path))
	default:
		written, err := os.Readlink(e.onDisk(e.path))
		return filepath.ToSlash(written), err
	}
	return string(target), err
}

func (e *workEntry) Info() (fs.FileInfo, error) { return workInfo{e, sync.OnceValue(e.size)}, nil }

// size is 0 for a file that cannot be read. Opening it says why.
func (e *workEntry) size() int64 {
	switch {
	case e.mode == filemode.Symlink:
		target, _ := e.linkTarget()
		return int64(len(target))
	case !e.Type().IsRegular():
		return 0
	case e.isHuge():
		return e.disk.Size()
	}
	content, _ := e.content()
	return int64(len(content))
}

// workInfo is an fs.FileInfo. It puts off the size, which takes reading and converting the file.
type workInfo struct {
	*workEntry
	sizeOnce func() int64
}

func (i workInfo) Size() int64       { return i.sizeOnce() }
func (i workInfo) Mode() fs.FileMode { return modeOf(i.mode) }
func (workInfo) ModTime() time.Time  { return time.Time{} }
func (workInfo) Sys() any            { return nil }

type openWorkFile struct {
	*bytes.Reader
	entry *workEntry
}

func (f openWorkFile) Stat() (fs.FileInfo, error) { return workInfo{f.entry, f.Size}, nil }
func (openWorkFile) Close() error                 { return nil }
