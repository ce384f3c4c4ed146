package tree_test

import (
	"io/fs"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/load/tree"
)

func link(target string) *fstest.MapFile {
	return &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
}

func TestRead(t *testing.T) {
	fsys := fstest.MapFS{
		"a/b/file": {Data: []byte("deep")}, "a/file": {Data: []byte("near")}, "pipe": {Mode: fs.ModeNamedPipe},
		"folder": link("a/b"), "a/up": link("../folder/file"), "through": link("folder/../file"),
		"absolute": link("/a/file"), "out": link("../a/file"), "a/chain": link("../out"), "self": link("."), "sly": link("self/../a/file"),
		"loop": link("loop"), "dangling": link("nothing"),
	}
	for name, want := range map[string]string{"folder/file": "deep", "a/up": "deep", "through": "near"} {
		data, err := tree.Read(fsys, name, 4)
		require.NoError(t, err, name)
		assert.Equal(t, want, string(data), name)
	}
	for _, name := range []string{"absolute", "out", "a/chain", "sly", "../a/file"} {
		_, err := tree.Read(fsys, name, 4)
		assert.ErrorIs(t, err, tree.ErrEscapes, name)
	}
	for name, want := range map[string]string{"loop": "loop", "dangling": "does not exist", "pipe": "not a regular file", "a": "not a regular file"} {
		_, err := tree.Read(fsys, name, 4)
		assert.ErrorContains(t, err, want, name)
	}
	data, err := tree.Read(fsys, "a/file", 3)
	assert.ErrorIs(t, err, tree.ErrTooLarge)
	assert.Equal(t, "nea", string(data))
}

// millionFolders is a tree in which every folder holds ten more, six levels deep.
type millionFolders struct{ fs.FS }

func (e millionFolders) ReadDir(name string) ([]fs.DirEntry, error) {
	if len(name) > len("0/1/2/3/4") {
		return nil, nil
	}
	return fs.ReadDir(e.FS, ".")
}

func TestWalkIsBounded(t *testing.T) {
	top := fstest.MapFS{}
	for _, digit := range "0123456789" {
		top[string(digit)] = &fstest.MapFile{Mode: fs.ModeDir}
	}
	visited := 0
	err := tree.Walk(millionFolders{top}, ".", func(string, fs.DirEntry) error {
		visited++
		return nil
	})
	assert.ErrorContains(t, err, ".simmerignore")
	assert.Equal(t, tree.MaxFiles, visited)
}
