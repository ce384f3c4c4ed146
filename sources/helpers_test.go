package sources

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

// bed is a remote with one commit, and the URL to reach it by.
type bed struct {
	*gitbed.Repo
	url    string
	access Access
	first  Commit
}

// newBed makes a remote that must pass git fsck when the test ends.
func newBed(t *testing.T) bed {
	t.Helper()
	repo := gitbed.New(t)
	first := repo.Commit("First", map[string]string{"a.bu": "one\n", "pools/b.bu": "two\n"})
	t.Cleanup(func() { repo.Git("fsck", "--strict") })
	return bed{Repo: repo, url: repo.URL, first: Commit(first)}
}

func overEachTransport(t *testing.T, test func(*testing.T, bed)) {
	t.Run("path", func(t *testing.T) {
		t.Parallel()
		test(t, newBed(t))
	})
	t.Run("http", func(t *testing.T) {
		t.Parallel()
		b := newBed(t)
		b.url = b.ServeHTTP()
		test(t, b)
	})
	t.Run("ssh", func(t *testing.T) {
		t.Parallel()
		b := newBed(t)
		server := b.ServeSSH()
		b.url, b.access = server.URL, accessTo(server)
		test(t, b)
	})
}

// behindProxy serves the remote through handle, which may pass a request on.
func (b bed) behindProxy(t *testing.T, handle func(http.ResponseWriter, *http.Request, http.Handler)) string {
	t.Helper()
	target, err := url.Parse(b.ServeHTTP())
	require.NoError(t, err)
	git := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: target.Scheme, Host: target.Host})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, git) }))
	t.Cleanup(proxy.Close)
	return proxy.URL + target.Path
}

func open(t *testing.T, options Options) *Repository {
	t.Helper()
	r, err := Open(options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, r.Close()) })
	return r
}

func (b bed) open(t *testing.T) *Repository {
	t.Helper()
	return open(t, Options{URL: b.url, Access: b.access, CacheDir: t.TempDir()})
}

func look(t *testing.T, r *Repository) Refs {
	t.Helper()
	refs, err := r.Look(t.Context())
	require.NoError(t, err)
	return refs
}

func latestSnapshot(t *testing.T, r *Repository) Snapshot {
	t.Helper()
	look(t, r)
	snapshot, err := r.Snapshot(t.Context(), "main", "")
	require.NoError(t, err)
	return snapshot
}

func readFile(t *testing.T, tree fs.FS, name string) string {
	t.Helper()
	content, err := fs.ReadFile(tree, name)
	require.NoError(t, err)
	return string(content)
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
	require.NoError(t, os.WriteFile(name, []byte(content), 0o644))
	return name
}

func setNote(t *testing.T, r *Repository, name string, commit Commit, text string) error {
	return r.UpdateNotes(t.Context(), name, func(Notes) (NoteUpdate, error) {
		return NoteUpdate{Latest: commit, Set: map[Commit][]byte{commit: []byte(text)}}, nil
	})
}

func noteOn(t *testing.T, r *Repository, name string, commit Commit) string {
	t.Helper()
	notes, err := r.Notes(t.Context(), name)
	require.NoError(t, err)
	note, err := notes.Read(commit)
	require.NoError(t, err)
	return string(note)
}

// madeUpCommit returns IDs that all fall into one fan-out folder.
func madeUpCommit(n int) Commit { return Commit(fmt.Sprintf("ab%038x", n)) }

// race starts count functions at once and waits for them.
func race(count int, run func(int)) {
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() { run(i) })
	}
	group.Wait()
}
