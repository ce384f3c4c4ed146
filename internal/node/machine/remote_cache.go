package machine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/simmer-gitops/simmer/internal/load/download"
	"github.com/simmer-gitops/simmer/render"
)

// The bounds of a download that is made for a report.
const (
	largestCachedDownload = 32 << 20
	downloadTimeout       = 20 * time.Second
	firstDownloadRetry    = time.Minute
	longestDownloadRetry  = 16 * time.Minute
)

var errDownloading = errors.New("the download has not finished")

// downloadCache holds in memory the remote parts that reports need. A digest alone
// cannot tell where such a part stands in a file that is yet to be adopted.
//
// Downloads run in the background. A report waits for the first attempt at each, because a file
// that is wrongly said to differ could be overwritten, and its node rebooted. No report waits
// for a later attempt, so a server that is slow or down holds up one report for one timeout.
type downloadCache struct {
	timeout time.Duration
	now     func() time.Time
	// onRecovery, if set, is called when a download that had failed succeeds.
	onRecovery func()

	mu      sync.Mutex
	entries map[string]*cachedDownload
}

type cachedDownload struct {
	// data and err are the result of the last attempt. Until the first has ended, err is errDownloading.
	data []byte
	err  error
	// running is closed when the attempt in flight ends. It is nil between attempts.
	running chan struct{}
	retryAt time.Time
	backoff time.Duration
}

func newDownloadCache(onRecovery func()) *downloadCache {
	return &downloadCache{timeout: downloadTimeout, now: time.Now, onRecovery: onRecovery}
}

// get returns the last result for a remote without waiting, and starts an attempt if one is due.
func (c *downloadCache) get(ctx context.Context, remote *render.Remote, network render.Network) (content, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := fmt.Sprint(*remote)
	entry := c.entries[key]
	if entry == nil {
		if c.entries == nil {
			c.entries = map[string]*cachedDownload{}
		}
		entry = &cachedDownload{err: errDownloading}
		c.entries[key] = entry
	}
	if entry.err != nil && entry.running == nil && !c.now().Before(entry.retryAt) {
		entry.running = make(chan struct{})
		// The attempt outlives the report that started it, until the timeout at most.
		go c.attempt(context.WithoutCancel(ctx), entry, remote, network)
	}
	return literal(entry.data), entry.err
}

func (c *downloadCache) attempt(
	ctx context.Context, entry *cachedDownload, remote *render.Remote, network render.Network,
) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	data, err := download.Bytes(ctx, remote, network, largestCachedDownload)

	c.mu.Lock()
	recovered := err == nil && entry.backoff > 0
	entry.data, entry.err = data, err
	if err != nil {
		entry.backoff = min(max(2*entry.backoff, firstDownloadRetry), longestDownloadRetry)
		entry.retryAt = c.now().Add(entry.backoff)
	}
	close(entry.running)
	entry.running = nil
	c.mu.Unlock()

	if recovered && c.onRecovery != nil {
		c.onRecovery()
	}
}

// awaitFirstAttempts returns once each remote that has been asked for has a result.
func (c *downloadCache) awaitFirstAttempts(ctx context.Context) error {
	var attempts []chan struct{}
	c.mu.Lock()
	for _, entry := range c.entries {
		if errors.Is(entry.err, errDownloading) {
			attempts = append(attempts, entry.running)
		}
	}
	c.mu.Unlock()

	for _, ended := range attempts {
		select {
		case <-ended:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// forget frees the downloads. Once a node has a config, its files are compared by their recorded digests.
func (c *downloadCache) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries = nil
}
