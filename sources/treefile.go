package sources

import (
	"bytes"
	"io"
	"io/fs"
	"time"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// treeEntry is an fs.DirEntry.
type treeEntry struct {
	store  *treeReader
	stored object.TreeEntry
}

func (e treeEntry) Name() string      { return e.stored.Name }
func (e treeEntry) IsDir() bool       { return e.stored.Mode == filemode.Dir }
func (e treeEntry) Type() fs.FileMode { return e.Mode().Type() }

func (e treeEntry) Mode() fs.FileMode { return modeOf(e.stored.Mode) }

func modeOf(mode filemode.FileMode) fs.FileMode {
	switch mode {
	case filemode.Dir:
		return fs.ModeDir | 0o755
	case filemode.Symlink:
		return fs.ModeSymlink | 0o777
	case filemode.Submodule:
		return fs.ModeIrregular
	case filemode.Executable:
		return 0o755
	default:
		return 0o644
	}
}

func (e treeEntry) Info() (fs.FileInfo, error) {
	if !e.stored.Mode.IsFile() {
		return treeInfo{treeEntry: e}, nil
	}
	size, err := e.store.size(e.stored.Hash)
	if err != nil {
		return nil, err
	}
	return treeInfo{treeEntry: e, size: size}, nil
}

// treeInfo is an fs.FileInfo.
type treeInfo struct {
	treeEntry
	size int64
}

func (i treeInfo) Size() int64      { return i.size }
func (treeInfo) ModTime() time.Time { return time.Time{} }
func (treeInfo) Sys() any           { return nil }

// openFile loads its blob at the first Read, so that Stat stays cheap.
type openFile struct {
	entry   treeEntry
	content *bytes.Reader
}

func (f *openFile) Stat() (fs.FileInfo, error) { return f.entry.Info() }
func (*openFile) Close() error                 { return nil }

func (f *openFile) Read(buffer []byte) (int, error) {
	if f.content == nil {
		content, err := f.entry.store.blob(f.entry.stored.Hash)
		if err != nil {
			return 0, err
		}
		f.content = bytes.NewReader(content)
	}
	return f.content.Read(buffer)
}

type openFolder struct {
	entry  fs.DirEntry
	path   string
	unread []fs.DirEntry
}

func (f *openFolder) Stat() (fs.FileInfo, error) { return f.entry.Info() }
func (*openFolder) Close() error                 { return nil }

func (f *openFolder) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: f.path, Err: errFolder}
}

func (f *openFolder) ReadDir(count int) ([]fs.DirEntry, error) {
	if count > 0 && len(f.unread) == 0 {
		return nil, io.EOF
	}
	if count <= 0 || count > len(f.unread) {
		count = len(f.unread)
	}
	entries := f.unread[:count:count]
	f.unread = f.unread[count:]
	return entries, nil
}
