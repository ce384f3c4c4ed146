package sources

import (
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/simmer-gitops/simmer/sources/internal/gitindex"
)

// indexNode is a file, submodule or folder of the index. Its methods take nil for a path that is not there.
type indexNode struct {
	gitindex.Entry
	below map[string]*indexNode

	// A sparse index holds a folder as its tree, which is read when it is first needed.
	expand sync.Once
	err    error
}

func newIndexFolder() *indexNode {
	return &indexNode{Entry: gitindex.Entry{Mode: filemode.Dir}, below: map[string]*indexNode{}}
}

// nestIndex returns the top folder of an index.
func nestIndex(entries []gitindex.Entry) *indexNode {
	top := newIndexFolder()
	for _, entry := range entries {
		parts := strings.Split(strings.TrimSuffix(entry.Name, "/"), "/")
		folder := top
		last := len(parts) - 1
		for _, part := range parts[:last] {
			if !folder.below[part].isFolder() {
				folder.below[part] = newIndexFolder()
			}
			folder = folder.below[part]
		}
		folder.below[parts[last]] = &indexNode{Entry: entry, below: map[string]*indexNode{}}
	}
	return top
}

func (s *indexNode) is(mode filemode.FileMode) bool { return s != nil && s.Mode == mode }
func (s *indexNode) isFolder() bool                 { return s.is(filemode.Dir) }

// isLeaf reports whether the path is a file, a symlink or a submodule.
func (s *indexNode) isLeaf() bool { return s != nil && !s.isFolder() }

func (s *indexNode) children(store *treeReader) (map[string]*indexNode, error) {
	if !s.isFolder() {
		return nil, nil
	}
	s.expand.Do(func() {
		entries, err := store.entries(s.Hash)
		for _, entry := range entries {
			skipped := gitindex.Entry{Mode: entry.Mode, Hash: entry.Hash, SkipWorktree: true}
			s.below[entry.Name] = &indexNode{Entry: skipped, below: map[string]*indexNode{}}
		}
		s.err = err
	})
	return s.below, s.err
}
