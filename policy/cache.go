package policy

import (
	"crypto/sha256"
	"sync"
)

// Cache lets several loads share the work on the files that they have in common, as
// two commits do. It holds the last version of each file. The zero value is ready,
// and it is safe for concurrent use.
type Cache struct {
	mu    sync.Mutex
	files map[string]cachedFile
}

type cachedFile struct {
	digest [sha256.Size]byte
	scanResult
}

func (c *Cache) scan(name string, data []byte) scanResult {
	digest := sha256.Sum256(data)
	c.mu.Lock()
	known := c.files[name]
	c.mu.Unlock()
	if known.digest == digest {
		return known.scanResult
	}
	r := scanFile(name, data, nil)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.files == nil {
		c.files = map[string]cachedFile{}
	}
	c.files[name] = cachedFile{digest, r}
	return r
}
