package reconciler

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/sources/requests"
)

// fileServer answers each path with a status that the test sets, or 200, and counts the requests.
type fileServer struct {
	url string
	// release ends the requests for /slow.
	release chan struct{}

	mu       sync.Mutex
	statuses map[string]int
	requests map[string]int
}

func newFileServer(t *testing.T) *fileServer {
	s := &fileServer{release: make(chan struct{}), statuses: map[string]int{}, requests: map[string]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests[r.URL.Path]++
		status := cmp.Or(s.statuses[r.URL.Path], http.StatusOK)
		s.mu.Unlock()
		if r.URL.Path == "/slow" {
			select {
			case <-s.release:
			case <-r.Context().Done():
			}
		}
		w.WriteHeader(status)
		fmt.Fprint(w, `{"ignition": {"version": "3.4.0"}}`)
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.url = server.URL
	return s
}

func (s *fileServer) answer(path string, status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.statuses[path] = status
}

func (s *fileServer) count(path string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[path]
}

// file is an entry of a Butane config that has no hash, and so must be pinned.
func (s *fileServer) file(path string) string {
	return fmt.Sprintf("{path: /opt%s, contents: {source: %q}}", path, s.url+path)
}

// settleDownloads is settle once no download is running, however slow the machine is.
func (l *loop) settleDownloads() {
	l.tick()
	l.downloads.running.Wait()
	l.settle()
}

func TestGoodDigestsAreKeptAndFailuresBackOff(t *testing.T) {
	l := newLoop(t, "n1")
	server := newFileServer(t)
	server.answer("/missing", http.StatusNotFound)
	l.repo.Commit("Download", config("1", "1", server.file("/large"), server.file("/missing")))
	l.settleDownloads()
	l.requireNote(plan.Failed, "404")
	l.takeEvents()
	for range 3 {
		l.settleDownloads()
	}
	assert.Equal(t, 1, server.count("/missing"))

	for _, want := range []int{2, 2, 3} {
		l.pass(firstDownloadDelay)
		l.settleDownloads()
		assert.Equal(t, want, server.count("/missing"), "the delay doubles")
	}
	assert.Empty(t, l.takeEvents(), "the commit fails only once")

	l.repo.Commit("Fix", config("1", "1", server.file("/large")))
	l.settleDownloads()
	assert.Equal(t, []string{"drain n1"}, l.nodes.takeCalls())
	assert.Equal(t, 1, server.count("/large"))
}

func TestAServerThatFailsIsWaitedFor(t *testing.T) {
	for name, files := range map[string]func(*fileServer) map[string]string{
		"a file": func(s *fileServer) map[string]string { return config("2", "1", s.file("/flaky")) },
		"a merged config": func(s *fileServer) map[string]string {
			files := config("2", "2")
			digest := sha256.Sum256([]byte(`{"ignition": {"version": "3.4.0"}}`))
			files["a.bu"] += fmt.Sprintf("ignition: {config: {merge: [{source: %q, verification: {hash: sha256-%x}}]}}\n", s.url+"/flaky", digest)
			return files
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLoop(t, "n1")
			server := newFileServer(t)
			server.answer("/flaky", http.StatusServiceUnavailable)
			l.repo.Commit("Download", files(server))
			l.settleDownloads()
			l.requireNote(plan.Waiting, "503")
			require.NoError(t, l.published.Trouble)
			assert.False(t, l.tick().wake.IsZero(), "the loop wakes for the next try")
			assert.Equal(t, 1, server.count("/flaky"))

			server.answer("/flaky", http.StatusOK)
			l.pass(firstDownloadDelay)
			l.settleDownloads()
			assert.Equal(t, []string{"drain n1"}, l.nodes.takeCalls())
		})
	}
}

func TestAPauseDoesNotWaitForADownload(t *testing.T) {
	l := newLoop(t, "n1")
	server := newFileServer(t)
	l.startDrain()
	l.repo.Commit("Download", config("1", "2", server.file("/slow")))
	assert.True(t, l.tick().busy)
	l.requireNote(plan.Waiting, "downloading /opt/slow")
	assert.Empty(t, l.nodes.takeCalls())

	l.pause()
	l.tick()
	assert.Equal(t, []string{"withdraw n1"}, l.nodes.takeCalls())

	close(server.release)
	<-l.downloads.finished
	l.settle()
	l.requireNote(plan.Paused, "paused")
	assert.Equal(t, 1, server.count("/slow"))
}

func TestLookingForPinsHasNoEffectOnTheFleet(t *testing.T) {
	l := newLoop(t, "n1")
	l.repo.Commit("Download", config("1", "1", newFileServer(t).file("/small")))
	l.settleDownloads()
	require.NotEmpty(t, l.nodes.takeCalls())
	for _, goal := range l.nodes.upkept {
		assert.NotNil(t, goal.Repository, "upkeep never follows the look that has no goal")
	}
}

func TestADownloadsErrorHoldsNoSecret(t *testing.T) {
	result := loaded{secrets: secretInputs{values: []string{"open-sesame"}}}
	err := result.masked(errors.New("certificate is valid for a.example, not open-sesame.example"))
	assert.NotContains(t, err.Error(), "open-sesame")
}

func TestAServerThatStaysDownFailsTheCommitUntilARetry(t *testing.T) {
	l := newLoop(t, "n1")
	server := newFileServer(t)
	server.answer("/down", http.StatusBadGateway)
	l.repo.Commit("Download", config("1", "1", server.file("/down")))
	for range maxPassingFailures {
		l.settleDownloads()
		l.requireNote(plan.Waiting, "502")
		l.pass(lastDownloadDelay)
	}
	l.settleDownloads()
	l.requireNote(plan.Failed, "it keeps failing: the server answered 502")

	server.answer("/down", http.StatusOK)
	require.NoError(t, requests.Raise(t.Context(), l.options.Source, requests.Retry, "p"))
	l.tick()
	l.settleDownloads()
	assert.Equal(t, []string{"drain n1"}, l.nodes.takeCalls())
}
