package sources

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// errCutShort means that a shallow clone may lack a newer common ancestor than those that it has.
var errCutShort = errors.New("the history ends too soon to tell the merge base")

// mergeBase returns the newest common ancestor that is no ancestor of another,
// or nothing. go-git's MergeBase fails at the edge of a shallow clone.
func (o *objectStore) mergeBase(a, b Commit) (Commit, error) {
	behindA, err := o.ancestry(a, b)
	if err != nil || behindA.has(b.hash()) {
		return b, err
	}
	behindB, err := o.ancestry(b, a)
	if err != nil || behindB.has(a.hash()) {
		return a, err
	}
	common := maps.Clone(behindA)
	maps.DeleteFunc(common, func(hash plumbing.Hash, _ ancestor) bool { return !behindB.has(hash) })
	best := maps.Clone(common)
	for _, commit := range common {
		for _, parent := range commit.parents {
			delete(best, parent)
		}
	}
	if len(best) == 0 {
		return "", nil
	}
	base := slices.MaxFunc(slices.Collect(maps.Keys(best)), func(x, y plumbing.Hash) int {
		return cmp.Or(cmp.Compare(best[x].committed, best[y].committed), bytes.Compare(x[:], y[:]))
	})
	if since := best[base].committed; behindA.isCutAfter(since, common) || behindB.isCutAfter(since, common) {
		return "", errCutShort
	}
	return commitOf(base), nil
}

type ancestor struct {
	committed int64
	parents   []plumbing.Hash
}

// ancestry is a commit and those behind it.
type ancestry map[plumbing.Hash]ancestor

// ancestry stops early if it comes to until.
func (o *objectStore) ancestry(start, until Commit) (ancestry, error) {
	found := ancestry{}
	err := o.walk(start, func(commit *object.Commit) bool {
		found[commit.Hash] = ancestor{commit.Committer.When.Unix(), commit.ParentHashes}
		return commit.Hash != until.hash()
	})
	return found, err
}

func (a ancestry) has(hash plumbing.Hash) bool {
	_, found := a[hash]
	return found
}

// isCutAfter reports whether a commit that is not common, and not older than since, lacks a parent.
func (a ancestry) isCutAfter(since int64, common ancestry) bool {
	isMissing := func(parent plumbing.Hash) bool { return !a.has(parent) }
	for hash, commit := range a {
		if commit.committed >= since && !common.has(hash) && slices.ContainsFunc(commit.parents, isMissing) {
			return true
		}
	}
	return false
}
