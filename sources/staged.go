package sources

import (
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/simmer-gitops/simmer/sources/internal/gitindex"
)

// staged is a file, submodule or folder of the index. Its methods take nil for a path that is not there.
type staged struct {
	gitindex.Entry
	below map[string]*staged

	// A sparse index holds a folder as its tree, which is read when it is first needed.
	expand sync.Once
	err    error
}

func newStagedFolder() *staged {
	return &staged{Entry: gitindex.Entry{Mode: filemode.Dir}, below: map[string]*staged{}}
}

// nestIndex returns the top folder of an index.
func nestIndex(entries []gitindex.Entry) *staged {
	top := newStagedFolder()
	for _, entry := range entries {
		parts := strings.Split(strings.TrimSuffix(entry.Name, "/"), "/")
		folder := top
		last := len(parts) - 1
		for _, part := range parts[:last] {
			if !folder.below[part].isFolder() {
				folder.below[part] = newStagedFolder()
			}
			folder = folder.below[part]
		}
		folder.below[parts[last]] = &staged{Entry: entry, below: map[string]*staged{}}
	}
	return top
}

func (s *staged) is(mode filemode.FileMode) bool { return s != nil && s.Mode == mode }
func (s *staged) isFolder() bool                 { return s.is(filemode.Dir) }

// isLeaf reports whether the path is a file, a symlink or a submodule.
func (s *staged) isLeaf() bool { return s != nil && !s.isFolder() }

func (s *staged) children(store *reader) (map[string]*staged, error) {
	if !s.isFolder() {
		return nil, nil
	}
	s.expand.Do(func() {
		entries, err := store.entries(s.Hash)
		for _, entry := range entries {
			skipped := gitindex.Entry{Mode: entry.Mode, Hash: entry.Hash, SkipWorktree: true}
			s.below[entry.Name] = &staged{Entry: skipped, below: map[string]*staged{}}
		}
		s.err = err
	})
	return s.below, s.err
}
