package sources

import (
	"encoding/hex"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSnapshot(t *testing.T) {
	overEachTransport(t, func(t *testing.T, b bed) {
		// Similar files become deltas, whose size is not the file's.
		long := strings.Repeat("a line of text\n", 20000)
		head := b.Commit("Second\n\nBody", map[string]string{"pools/x/long": long, "pools/x.long": long + "more", "pools/x-y": "z"})
		b.WorkGit("commit", "--allow-empty", "-m", "Elsewhere")
		b.WorkGit("push", "origin", "HEAD:refs/heads/feature/x")
		r := b.open(t)

		snapshot, err := r.Snapshot(t.Context(), "main", "./pools/")
		require.NoError(t, err)
		assert.Equal(t, Snapshot{Commit: Commit(head), Subject: "Second", Tree: snapshot.Tree}, snapshot)
		for name, size := range map[string]int{"x/long": len(long), "x.long": len(long) + 4} {
			info, err := fs.Stat(snapshot.Tree, name)
			require.NoError(t, err)
			assert.EqualValues(t, size, info.Size())
		}
		assert.Equal(t, long+"more", readFile(t, snapshot.Tree, "x.long"))
		race(3, func(int) { assert.NoError(t, fstest.TestFS(snapshot.Tree, "b.bu", "x/long", "x.long", "x-y")) })
		assert.False(t, r.cache.has(Commit(b.Git("rev-parse", "feature/x"))), "only the branch is fetched")

		snapshot, err = r.Snapshot(t.Context(), "main", "nowhere")
		require.ErrorIs(t, err, fs.ErrNotExist)
		assert.EqualValues(t, head, snapshot.Commit)
		_, err = r.Snapshot(t.Context(), "main", "a.bu")
		require.ErrorContains(t, err, "is not a folder")
		_, err = r.Snapshot(t.Context(), "main", "../up")
		require.ErrorContains(t, err, "not a folder inside the repository")
		_, err = r.Snapshot(t.Context(), "master", "")
		require.ErrorContains(t, err, `no branch "master"; it has: feature/x, main`)
	})
}

func TestForcePush(t *testing.T) {
	overEachTransport(t, func(t *testing.T, b bed) {
		options := Options{URL: b.url, Access: b.access, CacheDir: t.TempDir()}
		r := open(t, options)
		latestSnapshot(t, r)
		b.Commit("Second", nil)
		third := b.Commit("Third", nil)
		assert.Empty(t, latestSnapshot(t, r).RewrittenFrom)

		b.Git("update-ref", "refs/heads/main", string(b.first))
		rewound := latestSnapshot(t, r)
		assert.Equal(t, b.first, rewound.Commit)
		assert.EqualValues(t, third, rewound.RewrittenFrom)
		assert.Empty(t, latestSnapshot(t, r).RewrittenFrom)

		require.NoError(t, r.Close())
		b.Git("update-ref", "-d", "refs/heads/main")
		b.Git("prune")
		b.WorkGit("checkout", "--orphan", "fresh")
		b.Commit("Unrelated", map[string]string{"a.bu": "new\n"})
		unrelated := latestSnapshot(t, open(t, options))
		assert.Equal(t, b.first, unrelated.RewrittenFrom)
		assert.Equal(t, "new\n", readFile(t, unrelated.Tree, "a.bu"))
	})
}

func TestBranchMovesBetweenLookAndFetch(t *testing.T) {
	overEachTransport(t, func(t *testing.T, b bed) {
		b.Git("branch", "paused", b.Git("commit-tree", "-m", "Hold", "main^{tree}"))
		r := b.open(t)
		look(t, r)
		second := b.Commit("Second", nil)
		b.Git("branch", "-D", "paused")

		snapshot, err := r.Snapshot(t.Context(), "main", "")
		require.NoError(t, err)
		assert.EqualValues(t, second, snapshot.Commit)
		pauses, err := r.Pauses(t.Context(), "paused")
		require.NoError(t, err)
		assert.Empty(t, pauses)
	})
}

func TestTreeWithOddEntries(t *testing.T) {
	b := newBed(t)
	raw := func(id string) string {
		decoded, err := hex.DecodeString(id)
		require.NoError(t, err)
		return "\x00" + string(decoded)
	}
	store := func(kind, content string) string {
		return b.Git("hash-object", "-w", "--literally", "-t", kind, writeFile(t, filepath.Join(t.TempDir(), "object"), content))
	}
	blob, folder := raw(store("blob", "pools")), raw(b.Git("rev-parse", "main:pools"))
	root := store("tree", strings.Join([]string{
		"100755 run" + blob, "120000 link" + blob, "40000 link" + folder, "40000 pools" + folder,
		"160000 module" + raw(string(madeUpCommit(1))), "100644 caf\xe9" + blob,
		"40000 .." + folder, "40000 ." + folder, "40000 .GIT" + folder, "100644 ../out" + blob,
	}, ""))
	b.Git("branch", "odd", b.Git("commit-tree", "-m", "Odd", root))
	t.Cleanup(func() {
		b.Git("branch", "-D", "odd")
		require.NoError(t, os.Remove(filepath.Join(b.URL, "objects", root[:2], root[2:])))
		b.Git("prune")
	})

	r := b.open(t)
	snapshot, err := r.Snapshot(t.Context(), "odd", "")
	require.NoError(t, err)
	modes := map[string]fs.FileMode{}
	require.NoError(t, fs.WalkDir(snapshot.Tree, ".", func(name string, _ fs.DirEntry, err error) error {
		require.NoError(t, err)
		info, err := fs.Lstat(snapshot.Tree, name)
		require.NoError(t, err)
		modes[name] = info.Mode()
		return nil
	}))
	assert.Equal(t, map[string]fs.FileMode{
		".": fs.ModeDir | 0o755, "pools": fs.ModeDir | 0o755, "pools/b.bu": 0o644, "caf\xe9": 0o644,
		"run": 0o755, "link": fs.ModeSymlink | 0o777, "module": fs.ModeIrregular,
	}, modes)

	target, err := fs.ReadLink(snapshot.Tree, "link")
	require.NoError(t, err)
	assert.Equal(t, "pools", target)
	for name, want := range map[string]error{
		"link": errSymlink, "link/b.bu": errSymlink, "module": errSubmodule, "run/x": fs.ErrNotExist, "../out": fs.ErrInvalid,
	} {
		_, err := snapshot.Tree.Open(name)
		require.ErrorIs(t, err, want, name)
	}
	_, err = r.Snapshot(t.Context(), "odd", "link")
	require.ErrorIs(t, err, errSymlink)
}
