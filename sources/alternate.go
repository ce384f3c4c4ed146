package sources

import (
	"errors"
	"slices"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-billy/v5/util"

	"github.com/simmer-gitops/simmer/internal/format"
)

// otherRemotePrefix goes before the refs of a cache of another remote. They then serve only as the haves of a fetch.
const otherRemotePrefix = "refs/alternate/"

// borrow starts a new cache with the objects and refs of the one at path, which another process may be writing to.
func (c *cache) borrow(path, remoteName string) error {
	other := newCache(osfs.New(path), c.log)
	if !other.exists(markerFile) {
		return nil
	}
	content, err := util.ReadFile(other.dir, markerFile)
	if err != nil {
		return err
	}
	marker, err := format.DecodeJSON[cacheMarker](markerFile, content, cacheVersion)
	if err != nil {
		return err
	}
	if err := errors.Join(other.packs.openAll(), other.loadRefs()); err != nil {
		other.packs.close()
		return err
	}
	c.packs.alternate = other.packs
	c.refs = map[string]Commit{}
	for ref, commit := range other.refs {
		if marker.Remote != remoteName {
			ref = otherRemotePrefix + ref
		}
		c.refs[ref] = commit
	}
	return nil
}

// openAll opens the packs that the folder holds at one moment, while its owner may be merging them.
// A pack that is open stays readable when it is removed.
func (s *packSet) openAll() error {
	const attempts = 5
	var err error
	for range attempts {
		s.upToDate = false
		errOpen := s.refresh()
		packs, errList := s.list()
		err = errors.Join(errOpen, errList)
		isNew := func(pack storedPack) bool { return s.open[pack.name] == nil }
		if err == nil && !slices.ContainsFunc(packs, isNew) {
			return nil
		}
	}
	return errors.Join(errors.New("its packs are damaged, or keep changing"), err)
}
