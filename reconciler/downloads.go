package reconciler

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/simmer-gitops/simmer/internal/load/download"
	"github.com/simmer-gitops/simmer/internal/wait"
	"github.com/simmer-gitops/simmer/render"
)

const (
	// downloadPatience is how long the loading of a commit waits for all its downloads.
	// After that they go on in the background, so that the loop can see a pause.
	downloadPatience = 2 * time.Second
	// A download that fails is tried again after a delay that doubles from the first to the last of these.
	firstDownloadDelay = 10 * time.Second
	lastDownloadDelay  = 10 * time.Minute
	parallelDownloads  = 4
	// maxPassingFailures are about ten minutes of them. A server that is down for longer needs a person, as
	// does a misspelt host name, which looks just the same.
	maxPassingFailures = 6
)

// errDownloading is the result of a download that has yet to end for the first time.
var errDownloading = errors.New("it is still on its way")

// errKeepsFailing marks a download that has failed too often to be waited for.
var errKeepsFailing = errors.New("it keeps failing")

// mayPass reports whether a download's error can clear with no new commit.
func mayPass(err error) bool {
	return errors.Is(err, errDownloading) || download.IsTemporary(err) && !errors.Is(err, errKeepsFailing)
}

// downloads fetches the remote files that loading a commit needs. It keeps what has arrived, and
// puts off what has failed, so that one bad URL does not cost every other download again at each tick.
type downloads struct {
	now func() time.Time
	// finished is raised when a download ends that nobody waits for any more, or one is due at once.
	finished wait.Signal
	slots    *semaphore.Weighted
	running  sync.WaitGroup

	mu    sync.Mutex
	byKey map[downloadKey]*transfer
	// deadline is when the current load stops waiting.
	deadline time.Time
}

// downloadKey names what is kept of a remote: its contents, or only their digest.
type downloadKey struct {
	remote   string
	contents bool
	// request is all else that decides which contents arrive and are accepted.
	request string
}

// fetchFunc makes one attempt at a download.
type fetchFunc func(context.Context) ([]byte, error)

// transfer is one download, with the result of its last attempt.
type transfer struct {
	data     []byte
	err      error
	failures int
	retryAt  time.Time

	// done is closed when the attempt that is running ends. It is nil if none is.
	done   chan struct{}
	cancel context.CancelFunc
	// used is set once the current load has asked for it, and seen once that has its latest result.
	used, seen bool
}

func newDownloads(now func() time.Time) *downloads {
	return &downloads{
		now:      now,
		finished: wait.NewSignal(),
		slots:    semaphore.NewWeighted(parallelDownloads),
		byKey:    map[downloadKey]*transfer{},
	}
}

// begin starts a load. If its commit or secrets are new, what failed is tried
// at once, and the configs that it merges are fetched anew. Digests are kept.
func (d *downloads) begin(isNew bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.deadline = time.Now().Add(downloadPatience)
	for key, t := range d.byKey {
		t.used = false
		if isNew && (key.contents || t.failures > 0) {
			d.drop(key)
		}
	}
}

// retryNow ends the delay of each download that has failed.
func (d *downloads) retryNow() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, t := range d.byKey {
		if t.used && t.err != nil && t.done == nil {
			t.retryAt = time.Time{}
			d.finished.Raise()
		}
	}
}

// dropUnused ends a load that has asked for all that its commit needs.
func (d *downloads) dropUnused() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for key, t := range d.byKey {
		if !t.used {
			d.drop(key)
		}
	}
}

// stop cancels what is running, and waits for it.
func (d *downloads) stop() {
	d.mu.Lock()
	for key, t := range d.byKey {
		if t.done != nil {
			d.drop(key)
		}
	}
	d.mu.Unlock()
	d.running.Wait()
}

// drop needs the lock.
func (d *downloads) drop(key downloadKey) {
	d.byKey[key].cancel()
	delete(d.byKey, key)
}

// haveNews reports whether loading the same commit again would get further, or try something again.
func (d *downloads) haveNews() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, t := range d.byKey {
		if t.used && (!t.seen || t.isDue(d.now())) {
			return true
		}
	}
	return false
}

// nextRetry is zero if no download is being put off.
func (d *downloads) nextRetry() time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	var next time.Time
	for _, t := range d.byKey {
		if t.used && t.err != nil && t.retryAt.After(d.now()) {
			next = earliest(next, t.retryAt)
		}
	}
	return next
}

func (t *transfer) isDue(now time.Time) bool {
	return t.err != nil && t.done == nil && !now.Before(t.retryAt)
}

// contents is a render.FetchFunc.
func (d *downloads) contents(
	ctx context.Context, remote *render.Remote, network render.Network, limit int64,
) ([]byte, error) {
	key := downloadKey{remote: remote.ID(), contents: true, request: fmt.Sprint(remote.Hash, remote.Headers, limit)}
	return d.get(ctx, key, func(ctx context.Context) ([]byte, error) {
		return download.Bytes(ctx, remote, network, limit)
	})
}

// digest returns what compute gives for a remote.
func (d *downloads) digest(
	ctx context.Context, remote *render.Remote, compute func(context.Context) (string, error),
) (string, error) {
	digest, err := d.get(ctx, downloadKey{remote: remote.ID()}, func(ctx context.Context) ([]byte, error) {
		digest, err := compute(ctx)
		return []byte(digest), err
	})
	return string(digest), err
}

// get starts a download if one is due, and waits for it until the load's deadline.
// While a download is being tried again, its result stays the error of the last attempt.
func (d *downloads) get(ctx context.Context, key downloadKey, fetch fetchFunc) ([]byte, error) {
	d.mu.Lock()
	t := d.byKey[key]
	if t == nil {
		t = &transfer{err: errDownloading}
		d.byKey[key] = t
	}
	t.used = true
	if t.isDue(d.now()) {
		d.start(ctx, t, fetch)
	}
	done := t.done
	patience := time.Until(d.deadline)
	d.mu.Unlock()

	if done != nil {
		select {
		case <-done:
		case <-ctx.Done():
		case <-time.After(patience):
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	t.seen = true
	return t.data, t.err
}

// start needs the lock. The download outlives ctx, which may be that of one load, and ends with drop.
func (d *downloads) start(ctx context.Context, t *transfer, fetch fetchFunc) {
	ctx, t.cancel = context.WithCancel(context.WithoutCancel(ctx))
	t.done = make(chan struct{})
	d.running.Go(func() {
		if err := d.slots.Acquire(ctx, 1); err != nil {
			d.finish(t, nil, err)
			return
		}
		defer d.slots.Release(1)
		data, err := fetch(ctx)
		d.finish(t, data, err)
	})
}

func (d *downloads) finish(t *transfer, data []byte, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	t.data = data
	t.err = err
	if err != nil {
		t.failures++
		t.retryAt = d.now().Add(doubling(firstDownloadDelay, t.failures, lastDownloadDelay))
	}
	if t.failures > maxPassingFailures && download.IsTemporary(err) {
		t.err = fmt.Errorf("%w: %w", errKeepsFailing, err)
	}
	t.cancel()
	close(t.done)
	t.done = nil
	t.seen = false
	if time.Now().After(d.deadline) {
		d.finished.Raise()
	}
}
