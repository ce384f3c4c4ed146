package sources

import (
	"bytes"
	"crypto/sha1"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-billy/v5/util"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

const (
	packDir     = "objects/pack"
	packSuffix  = ".pack"
	indexSuffix = ".idx"
)

// incomingPack is a pack on its way into the cache.
type incomingPack struct {
	cache *cache
	name  string

	mu   sync.Mutex // a fetch that timed out may still be writing
	file billy.File
}

func (c *cache) newPack() (*incomingPack, error) {
	pack := &incomingPack{cache: c, name: scratchName()}
	return pack, c.locked(func() (err error) {
		pack.file, err = c.dir.Create(pack.name)
		return err
	})
}

func (c *cache) addPack(content []byte) error {
	pack, err := c.newPack()
	if err != nil {
		return err
	}
	defer pack.discard()
	if _, err := pack.Write(content); err != nil {
		return err
	}
	return pack.keep()
}

func (p *incomingPack) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.file.Write(data)
}

// keep checks the pack and makes its objects readable.
func (p *incomingPack) keep() error {
	if _, err := p.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	name, index, err := indexPack(p.file)
	if err != nil {
		return err
	}
	if err := syncAndClose(p.file); err != nil {
		return err
	}
	c := p.cache
	return c.locked(func() error {
		if err := c.replaceFile(name+indexSuffix, index); err != nil {
			return err
		}
		if err := c.dir.Rename(p.name, name+packSuffix); err != nil {
			return err
		}
		c.packs.listed = false
		if err := c.compact(); err != nil {
			slog.Warn("cannot compact the git cache", "error", err)
		}
		return nil
	})
}

// discard removes what keep did not take. The next open removes what it cannot.
func (p *incomingPack) discard() {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.file.Close()
	_ = p.cache.locked(func() error { return p.cache.dir.Remove(p.name) })
}

// indexPack returns a pack's path in the cache, without a suffix, and its index.
func indexPack(pack io.ReadSeeker) (name string, index []byte, err error) {
	var indexer idxfile.Writer
	parser, err := packfile.NewParser(packfile.NewScanner(pack), &indexer)
	if err != nil {
		return "", nil, err
	}
	checksum, err := parser.Parse()
	if err != nil {
		return "", nil, fmt.Errorf("the pack of git objects is incomplete or damaged: %w", err)
	}
	entries, err := indexer.Index()
	if err != nil {
		return "", nil, err
	}
	var encoded bytes.Buffer
	_, err = idxfile.NewEncoder(&encoded).Encode(entries)
	return filepath.Join(packDir, "pack-"+checksum.String()), encoded.Bytes(), err
}

// storedPack is a pack in the cache. Its name has no suffix.
type storedPack struct {
	name string
	size int64
}

func (c *cache) storedPacks() ([]storedPack, error) {
	files, err := c.dir.ReadDir(packDir)
	var packs []storedPack
	for _, file := range files {
		if name, ok := strings.CutSuffix(file.Name(), packSuffix); ok {
			packs = append(packs, storedPack{filepath.Join(packDir, name), file.Size()})
		}
	}
	return packs, err
}

// sweepPacks removes each index whose pack never arrived. If a pack is
// damaged it empties the cache, since the other packs may build on that one.
func (c *cache) sweepPacks() error {
	packs, err := c.storedPacks()
	if err != nil {
		return err
	}
	sound := map[string]bool{}
	for _, pack := range packs {
		if !c.matchesChecksum(pack.name+packSuffix) || !c.matchesChecksum(pack.name+indexSuffix) {
			slog.Warn("the git cache is damaged and will be fetched again", "pack", pack.name)
			return c.dropPacks()
		}
		sound[pack.name+packSuffix], sound[pack.name+indexSuffix] = true, true
	}
	files, err := c.dir.ReadDir(packDir)
	for _, file := range files {
		if name := filepath.Join(packDir, file.Name()); !sound[name] {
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
