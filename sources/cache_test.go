package sources

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func filesLike(t *testing.T, parts ...string) []string {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(parts...))
	require.NoError(t, err)
	return names
}

func TestCacheIsLockedWhileOpen(t *testing.T) {
	options := Options{URL: newBed(t).url, CacheDir: filepath.Join(t.TempDir(), "new", "cache")}
	first := open(t, options)
	_, err := Open(options)
	require.ErrorContains(t, err, "in use by another Simmer process")
	require.NoError(t, first.Close())
	_, err = first.Snapshot(t.Context(), "main", "")
	require.ErrorIs(t, err, errClosed)
	open(t, options)
}

func TestALockThatIsAboutToGoIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		dying, err := lockCache(dir)
		require.NoError(t, err)
		time.AfterFunc(time.Second, func() { assert.NoError(t, dying.Close()) })
		next, err := lockCache(dir)
		require.NoError(t, err)
		assert.True(t, next.Locked())
		require.NoError(t, next.Close())
	})
}

func TestCacheFilesCanBeSynced(t *testing.T) {
	pack, err := newBed(t).open(t).cache.newPack()
	require.NoError(t, err)
	defer pack.discard()
	assert.Implements(t, (*interface{ Sync() error })(nil), pack.file)
}

func TestCacheLeavesOtherFilesAlone(t *testing.T) {
	b := newBed(t)
	for _, dir := range []string{b.URL, b.Work} {
		_, err := Open(Options{URL: b.url, CacheDir: dir})
		require.ErrorContains(t, err, "choose an empty folder")
		assert.NoFileExists(t, filepath.Join(dir, lockFile))
	}
	dir, newer := t.TempDir(), `{"formatVersion": 2, "remote": {}}`
	writeFile(t, filepath.Join(dir, "simmer-cache.json"), newer)
	_, err := Open(Options{URL: b.url, CacheDir: dir})
	require.ErrorContains(t, err, "format version 2, which a newer Simmer wrote")
	assert.Equal(t, newer, readFile(t, os.DirFS(dir), "simmer-cache.json"))
}

func TestFrozenCacheFormat(t *testing.T) {
	b, dir := newBed(t), t.TempDir()
	second := b.Commit("Second", nil)
	b.Git("repack", "-ad", "--no-write-bitmap-index")
	require.NoError(t, os.CopyFS(filepath.Join(dir, "objects", "pack"), os.DirFS(filepath.Join(b.URL, "objects", "pack"))))
	writeFile(t, filepath.Join(dir, "simmer-cache.json"), fmt.Sprintf(`{"formatVersion":1,"remote":%q}`, b.url))
	writeFile(t, filepath.Join(dir, "packed-refs"), second+" refs/remotes/origin/heads/main\n")
	b.Git("update-ref", "refs/heads/main", string(b.first))
	assert.EqualValues(t, second, latestSnapshot(t, open(t, Options{URL: b.url, CacheDir: dir})).RewrittenFrom)
}

func TestCacheOfAnotherRemoteIsNoForcePush(t *testing.T) {
	one, other, dir := newBed(t), newBed(t), t.TempDir()
	one.Commit("Second", nil)
	r := open(t, Options{URL: one.url, CacheDir: dir})
	latestSnapshot(t, r)
	require.NoError(t, r.Close())
	snapshot := latestSnapshot(t, open(t, Options{URL: other.url, CacheDir: dir}))
	assert.Equal(t, other.first, snapshot.Commit)
	assert.Empty(t, snapshot.RewrittenFrom)
}

func TestDamagedCacheNeedsNoWipe(t *testing.T) {
	for name, damage := range map[string]func(dir, firstPack string) error{
		"killed mid-write": func(dir, _ string) error {
			writeFile(t, filepath.Join(dir, scratchDir, "half"), "PACK")
			return os.WriteFile(filepath.Join(dir, packDir, "pack-"+string(madeUpCommit(1))+indexSuffix), []byte("half"), 0o644)
		},
		"short pack":    func(_, pack string) error { return os.Truncate(pack+packSuffix, 40) },
		"empty index":   func(_, pack string) error { return os.Truncate(pack+indexSuffix, 0) },
		"missing index": func(_, pack string) error { return os.Remove(pack + indexSuffix) },
		"no objects":    func(dir, _ string) error { return os.RemoveAll(filepath.Join(dir, "objects")) },
		"short refs":    func(dir, _ string) error { return os.Truncate(filepath.Join(dir, refsFile), 10) },
		"empty marker":  func(dir, _ string) error { return os.Truncate(filepath.Join(dir, markerFile), 0) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, dir := newBed(t), t.TempDir()
			r := open(t, Options{URL: b.url, CacheDir: dir})
			latestSnapshot(t, r)
			firstPack := strings.TrimSuffix(filesLike(t, dir, packDir, "*.pack")[0], packSuffix)
			b.Commit("Second", map[string]string{"c.bu": "three\n"})
			latestSnapshot(t, r)
			require.NoError(t, r.Close())

			require.NoError(t, damage(dir, firstPack))
			snapshot := latestSnapshot(t, open(t, Options{URL: b.url, CacheDir: dir}))
			assert.Equal(t, "one\n", readFile(t, snapshot.Tree, "a.bu"))
			assert.Empty(t, filesLike(t, dir, scratchDir, "*"))
			assert.Len(t, filesLike(t, dir, packDir, "*.idx"), len(filesLike(t, dir, packDir, "*.pack")))
			b.Git("--git-dir", dir, "fsck", "--strict")
		})
	}
}

func TestPacksDoNotPileUp(t *testing.T) {
	b, onDisk := newBed(t), t.TempDir()
	for _, dir := range []string{onDisk, ""} {
		r := open(t, Options{URL: b.url, CacheDir: dir, ReadOnly: true})
		early := latestSnapshot(t, r)
		const writes = 3 * maxSmallPacks
		for i := range writes {
			require.NoError(t, setNote(t, r, "default", madeUpCommit(i), strconv.Itoa(i)))
		}
		packs, err := r.cache.packs.list()
		require.NoError(t, err)
		assert.LessOrEqual(t, len(packs), maxSmallPacks)
		assert.Equal(t, "two\n", readFile(t, early.Tree, "pools/b.bu"))
		for i := range writes {
			assert.Equal(t, strconv.Itoa(i), noteOn(t, r, "default", madeUpCommit(i)))
		}
	}
	b.Git("--git-dir", onDisk, "fsck", "--strict")
}

func TestMergingStaysCheapOverTheYears(t *testing.T) {
	const writes, size = 100_000, 1000
	packs, rewritten := []storedPack{{"clone", 1 << 30}}, int64(0)
	for i := range writes {
		packs = append(packs, storedPack{strconv.Itoa(i), size})
		if merged := packsToMerge(packs); merged != nil {
			result := storedPack{name: "merged-" + strconv.Itoa(i)}
			for _, pack := range merged {
				result.size += pack.size
			}
			packs = append(slices.DeleteFunc(packs, func(p storedPack) bool { return slices.Contains(merged, p) }), result)
			rewritten += result.size
		}
	}
	assert.LessOrEqual(t, len(packs), maxSmallPacks+1+writes*size/largePackSize)
	assert.Less(t, rewritten, int64(15*writes*size))
}
