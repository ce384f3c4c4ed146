package sources

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"github.com/go-git/go-billy/v5/util"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/revlist"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/memory"
)

const (
	// pruneSlack is how much garbage is not worth a rewrite of the cache.
	pruneSlack = 2 << 20
	// pruneBatch bounds the objects that a rewrite holds in memory.
	pruneBatch = 16 << 20
)

// worthPruning reports whether the packs have doubled since the first fetch or
// the last pruning, so that the work stays in proportion to what was fetched.
func worthPruning(packs []storedPack, kept int64) bool {
	var total int64
	for _, pack := range packs {
		total, kept = total+pack.size, max(kept, pack.size)
	}
	return total > 2*kept+pruneSlack
}

// prune drops what force pushes have left behind, if there may be much of it.
func (r *Repository) prune(ctx context.Context) error {
	if err := r.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.turn.Release(1)
	c := r.cache
	return c.locked(func() error {
		packs, err := c.storedPacks()
		if err != nil || !worthPruning(packs, c.marker.KeptBytes) {
			return err
		}
		commits := slices.Collect(maps.Values(c.refs))
		if seen := r.seen.Load(); seen != nil {
			// A commit is fetched before the cache has a ref to it.
			commits = slices.AppendSeq(commits, maps.Values(seen.commits))
		}
		var roots []plumbing.Hash
		for _, commit := range commits {
			if _, err := c.packs.find(commit.hash()); err == nil {
				roots = append(roots, commit.hash())
			}
		}
		return c.keepOnly(ctx, roots)
	})
}

// keepOnly replaces all packs by those of what the roots reach. A kill between
// its two renames leaves an empty cache. The caller holds the lock.
func (c *cache) keepOnly(ctx context.Context, roots []plumbing.Hash) (err error) {
	live, err := revlist.Objects(newStore(c.dir, filesystem.Options{}), roots, nil)
	if err != nil {
		return err
	}
	fresh, stale := scratchName(), scratchName()
	defer func() { err = errors.Join(err, util.RemoveAll(c.dir, fresh), util.RemoveAll(c.dir, stale)) }()
	marker := c.marker
	if marker.KeptBytes, err = c.repack(ctx, live, fresh); err != nil {
		return err
	}
	c.packs.close()
	if err := c.dir.Rename(packDir, stale); err != nil {
		return err
	}
	if err := c.dir.Rename(fresh, packDir); err != nil {
		return errors.Join(err, c.dir.Rename(stale, packDir))
	}
	return c.writeMarker(marker)
}

// repack writes objects as packs in dir, and returns the size of those.
func (c *cache) repack(ctx context.Context, hashes []plumbing.Hash, dir string) (written int64, err error) {
	batch, batchSize := memory.NewStorage(), int64(0)
	for i, hash := range hashes {
		if err := errors.Join(ctx.Err(), c.copyObject(hash, batch)); err != nil {
			return 0, err
		}
		if batchSize += batch.Objects[hash].Size(); batchSize < pruneBatch && i < len(hashes)-1 {
			continue
		}
		content, err := encodePack(batch, deltaWindow)
		if err != nil {
			return 0, err
		}
		name, index, err := indexPack(bytes.NewReader(content))
		if err != nil {
			return 0, err
		}
		name = filepath.Join(dir, filepath.Base(name))
		if err := errors.Join(c.replaceFile(name+indexSuffix, index), c.replaceFile(name+packSuffix, content)); err != nil {
			return 0, err
		}
		written += int64(len(content))
		batch, batchSize = memory.NewStorage(), 0
	}
	return written, nil
}
