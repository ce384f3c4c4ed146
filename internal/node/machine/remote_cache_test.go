package machine

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/render"
)

// withRemoteFragments gives a first-seen node files that only a download can show to be right.
// Each fragment is the path of its URL on a line.
func withRemoteFragments(t *testing.T, files int, serve func(http.ResponseWriter, *http.Request)) (*box, *render.Config) {
	server := httptest.NewServer(http.HandlerFunc(serve))
	t.Cleanup(server.Close)
	b := newBox(t)
	var entries []render.Entry
	for i := range files {
		name, text := fmt.Sprint("/etc/file", i), "base\n"
		var parts []render.Part
		for _, path := range []string{name + "/a", name + "/b"} {
			hash := fmt.Sprintf("sha256-%x", sha256.Sum256([]byte(path+"\n")))
			parts = append(parts, render.Part{Remote: &render.Remote{URL: server.URL + path, Hash: hash}})
			text += path + "\n"
		}
		b.put(name, text, 0o644)
		entries = append(entries, kept(name, nil, parts...))
	}
	return b, config(entries...)
}

// awaitAttempts returns once no download is in flight.
func (b *box) awaitAttempts() {
	cache := b.machine.downloads
	require.Eventually(b.t, func() bool {
		cache.mu.Lock()
		defer cache.mu.Unlock()
		for _, entry := range cache.entries {
			if entry.running != nil {
				return false
			}
		}
		return true
	}, time.Minute, time.Millisecond)
}

// fakeDownloadClock returns what moves the clock of the node's downloads on.
func (b *box) fakeDownloadClock() (advance func(time.Duration)) {
	var elapsed atomic.Int64
	b.machine.downloads.now = func() time.Time { return time.Unix(0, elapsed.Load()) }
	return func(duration time.Duration) { elapsed.Add(int64(duration)) }
}

func TestReportDownloadsSideBySideAndOnlyOnce(t *testing.T) {
	const files, parts = 3, 6
	var requests atomic.Int32
	allAsked := make(chan struct{})
	b, to := withRemoteFragments(t, files, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == parts {
			close(allAsked)
		}
		select {
		case <-allAsked:
			fmt.Fprintln(w, r.URL.Path)
		case <-r.Context().Done():
		}
	})
	advance := b.fakeDownloadClock()
	for range 3 {
		assert.Empty(t, b.report(to).Differences)
		advance(time.Hour)
	}
	assert.EqualValues(t, parts, requests.Load())
}

func TestFailedDownloadBacksOff(t *testing.T) {
	var requests atomic.Int32
	b, to := withRemoteFragments(t, 1, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/etc/file0/a" {
			requests.Add(1)
		}
		http.NotFound(w, r)
	})
	advance := b.fakeDownloadClock()
	var attemptsAt []int
	for minute := range 50 {
		assert.Len(t, b.report(to).Differences, 1)
		b.awaitAttempts()
		if requests.Swap(0) > 0 {
			attemptsAt = append(attemptsAt, minute)
		}
		advance(time.Minute)
	}
	assert.Equal(t, []int{0, 1, 3, 7, 15, 31, 47}, attemptsAt)
}

func TestReportWaitsForASlowServerOnlyOnce(t *testing.T) {
	answer := make(chan struct{})
	b, to := withRemoteFragments(t, 1, func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-answer:
			fmt.Fprintln(w, r.URL.Path)
		case <-r.Context().Done():
		}
	})
	startAnswering := sync.OnceFunc(func() { close(answer) })
	defer startAnswering()
	advance := b.fakeDownloadClock()
	recovered := make(chan struct{}, 2)
	b.machine.downloads.onRecovery = func() { recovered <- struct{}{} }

	b.machine.downloads.timeout = time.Millisecond
	assert.Len(t, b.report(to).Differences, 1, "a file counts as different if its download times out")

	// A report that waited for this attempt would never return.
	b.machine.downloads.timeout = 24 * time.Hour
	advance(firstDownloadRetry)
	assert.Len(t, b.report(to).Differences, 1)

	startAnswering()
	<-recovered
	<-recovered
	assert.Empty(t, b.report(to).Differences)
}
