package sources

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/storage/memory"
)

const (
	maxSmallPacks = 20
	// Merging happens in memory, so a pack of this size is left as it is.
	largePackSize = 4 << 20
	deltaWindow   = 4
	// sizeSpread is how many times larger than the smallest a merged pack may be.
	sizeSpread = 8
)

// packsToMerge picks the most packs that are of about one size. An object is then rewritten
// only when its pack grows severalfold, and the search for its delta is most of the cost.
func packsToMerge(packs []storedPack) (most []storedPack) {
	small := slices.DeleteFunc(slices.Clone(packs), func(p storedPack) bool { return p.size >= largePackSize })
	if len(small) <= maxSmallPacks {
		return nil
	}
	slices.SortFunc(small, func(a, b storedPack) int { return cmp.Compare(a.size, b.size) })
	for start, first := range small {
		end, total := start, int64(0)
		for ; end < len(small) && small[end].size <= first.size*sizeSpread && total < 2*largePackSize; end++ {
			total += small[end].size
		}
		if end-start > len(most) {
			most = small[start:end]
		}
	}
	return most
}

// compact merges small packs, since each fetch and push leaves one and each
// slows every read. It drops no object, so older snapshots stay readable.
// The caller holds the lock.
func (c *cache) compact() error {
	packs, err := c.storedPacks()
	if packs = packsToMerge(packs); err != nil || len(packs) == 0 {
		return err
	}
	merged := memory.NewStorage()
	for _, pack := range packs {
		if err := c.copyObjects(pack, merged); err != nil {
			return err
		}
	}
	content, err := encodePack(merged, deltaWindow)
	if err != nil {
		return err
	}
	name, index, err := indexPack(bytes.NewReader(content))
	if err != nil {
		return err
	}
	c.packs.listed = false
	if err := c.replaceFile(name+indexSuffix, index); err != nil {
		return err
	}
	if err := c.replaceFile(name+packSuffix, content); err != nil {
		return err
	}
	for _, pack := range packs {
		if pack.name == name {
			continue
		}
		if err := c.dir.Remove(pack.name + packSuffix); err != nil {
			return err
		}
		if err := c.dir.Remove(pack.name + indexSuffix); err != nil {
			return err
		}
	}
	return nil
}

func (c *cache) copyObjects(pack storedPack, to *memory.Storage) error {
	file, err := c.dir.Open(pack.name + indexSuffix)
	if err != nil {
		return err
	}
	defer file.Close()
	index := idxfile.NewMemoryIndex()
	if err := idxfile.NewDecoder(file).Decode(index); err != nil {
		return err
	}
	entries, err := index.Entries()
	if err != nil {
		return err
	}
	defer entries.Close()
	for {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := c.copyObject(entry.Hash, to); err != nil {
			return err
		}
	}
}

func (c *cache) copyObject(hash plumbing.Hash, to *memory.Storage) error {
	copied, err := c.encoded(plumbing.AnyObject, hash)
	if err != nil {
		return err
	}
	_, err = to.SetEncodedObject(copied)
	return err
}
