package bench

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/sources"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

type countingWriter struct {
	http.ResponseWriter
	total *atomic.Int64
}

func (w countingWriter) Write(data []byte) (int, error) {
	w.total.Add(int64(len(data)))
	return w.ResponseWriter.Write(data)
}

// serveCounted serves a repository over HTTP, and adds the size of each answer to downloaded.
func serveCounted(b *testing.B, repo *gitbed.Repo, downloaded *atomic.Int64) string {
	target, err := url.Parse(repo.ServeHTTP())
	require.NoError(b, err)
	backend := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: target.Scheme, Host: target.Host})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		backend.ServeHTTP(countingWriter{w, downloaded}, r)
	}))
	b.Cleanup(proxy.Close)
	return proxy.URL + target.Path
}

// fetchAndReport does the git work of one reconcile: a fetch, a plan and three notes.
func fetchAndReport(b *testing.B, source *sources.Repository) {
	_, err := source.Look(b.Context())
	require.NoError(b, err)
	snapshot, err := source.Snapshot(b.Context(), "main", "")
	require.NoError(b, err)
	text := []byte(strings.Repeat("A line of a plan\n", 100) + string(snapshot.Commit))
	_, err = source.CommitPlan(b.Context(), loopName, sources.Plan{Source: snapshot.Commit, JSON: text, Markdown: text})
	require.NoError(b, err)
	for _, state := range []string{"Pending", "Progressing", "Succeeded"} {
		update := sources.NoteUpdate{Latest: snapshot.Commit, Set: map[sources.Commit][]byte{snapshot.Commit: []byte(state)}}
		require.NoError(b, source.UpdateNotes(b.Context(), loopName, func(sources.Notes) (sources.NoteUpdate, error) { return update, nil }))
	}
}

func ownCPUTime() time.Duration {
	used := usage(syscall.RUSAGE_SELF)
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

// BenchmarkLargeRepository shows that the upkeep of the cache does not cost more when the repository is large.
func BenchmarkLargeRepository(b *testing.B) {
	const mebibytesOfAssets, rounds = 64, 100
	repo := gitbed.New(b)
	assets := map[string]string{}
	random := rand.NewChaCha8([32]byte{})
	for i := range mebibytesOfAssets {
		data := make([]byte, 1<<20)
		_, _ = random.Read(data) // It never fails.
		assets[fmt.Sprint("assets/", i)] = string(data)
	}
	repo.Commit("Add assets", assets)
	repo.Git("repack", "-adq", "--window=0")

	var downloaded atomic.Int64
	source, err := sources.Open(sources.Options{URL: serveCounted(b, repo, &downloaded), CacheDir: b.TempDir()})
	require.NoError(b, err)
	defer source.Close()
	fetchAndReport(b, source)
	firstFetch := downloaded.Swap(0)

	var total, slowest time.Duration
	for i := range rounds {
		repo.Commit("Change", map[string]string{configName(0): butaneConfig(0, i)})
		before := ownCPUTime()
		fetchAndReport(b, source)
		used := ownCPUTime() - before
		total += used
		slowest = max(slowest, used)
	}
	table(b, "first fetch\treconciles\tdownloaded since\tSimmer's CPU: mean\tmost",
		fmt.Sprintf("%s\t%d\t%s\t%s\t%s", mebibytes(firstFetch), rounds, mebibytes(downloaded.Load()),
			(total/rounds).Round(time.Millisecond), slowest.Round(time.Millisecond)))
}
