package sources

import (
	"bytes"
	"crypto/sha1"
	"errors"
	"io"
	"path/filepath"

	"github.com/go-git/go-billy/v5/util"
)

// checkPacks removes each index that has no pack, as a killed process leaves one. If a pack is
// damaged it empties the cache, since the other packs may build on that one.
func (c *cache) checkPacks() error {
	packs, err := c.packs.list()
	if err != nil {
		return err
	}
	intact := map[string]bool{}
	for _, pack := range packs {
		if !c.matchesChecksum(pack.name+packSuffix) || !c.matchesChecksum(pack.name+indexSuffix) {
			c.log.Warn("the git cache is damaged and will be fetched again", "pack", pack.name)
			return c.dropPacks()
		}
		intact[pack.name+packSuffix] = true
		intact[pack.name+indexSuffix] = true
	}
	files, err := c.dir.ReadDir(packDir)
	for _, file := range files {
		if name := filepath.Join(packDir, file.Name()); !intact[name] {
			err = errors.Join(err, util.RemoveAll(c.dir, name))
		}
	}
	return err
}

// dropPacks moves all packs away in one step, so that a kill cannot leave some.
func (c *cache) dropPacks() error {
	scratch := scratchName()
	if err := c.dir.Rename(packDir, scratch); err != nil {
		return err
	}
	return errors.Join(util.RemoveAll(c.dir, scratch), util.RemoveAll(c.dir, refsFile), c.dir.MkdirAll(packDir, 0o700))
}

// matchesChecksum checks the SHA-1 that ends a pack or an index.
func (c *cache) matchesChecksum(name string) bool {
	info, err := c.dir.Stat(name)
	if err != nil {
		return false
	}
	file, err := c.dir.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	sum := sha1.New()
	if _, err := io.CopyN(sum, file, info.Size()-sha1.Size); err != nil {
		return false
	}
	stored, err := io.ReadAll(file)
	return err == nil && bytes.Equal(stored, sum.Sum(nil))
}
