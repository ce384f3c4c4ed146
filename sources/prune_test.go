package sources

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

// noise does not compress.
func noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

func packBytes(t testing.TB, r *Repository) (total int64) {
	t.Helper()
	packs, err := r.cache.packs.list()
	require.NoError(t, err)
	for _, pack := range packs {
		total += pack.size
	}
	return total
}

func TestForcePushesLeaveNoGarbage(t *testing.T) {
	testbed.SkipInShort(t, "many large pushes")
	t.Parallel()
	const size = 400 << 10
	b, dir := newBed(t), t.TempDir()
	options := Options{URL: b.url, CacheDir: dir, ReadOnly: true}
	onDisk, inMemory := open(t, options), open(t, Options{URL: b.url})
	require.NoError(t, setNote(t, onDisk, "default", b.first, "only in the cache"))
	var commits []string
	for i := range byte(10) {
		b.WorkGit("reset", "--quiet", "--hard", string(b.first))
		b.Git("update-ref", "refs/heads/main", string(b.first))
		commits = append(commits, b.Commit("Again", map[string]string{"big": noise(i, size)}))
		for _, r := range []*Repository{onDisk, inMemory} {
			assert.True(t, noise(i, size) == readFile(t, latestSnapshot(t, r).Tree, "big"))
			assert.Less(t, packBytes(t, r), int64(3*size+pruneSlack))
		}
	}
	require.False(t, onDisk.cache.has(Commit(commits[0])))
	kept := onDisk.cache.marker.KeptBytes
	require.NoError(t, onDisk.Close())
	b.Git("--git-dir", dir, "fsck", "--strict")

	onDisk = open(t, options)
	assert.Equal(t, kept, onDisk.cache.marker.KeptBytes)
	assert.Equal(t, "only in the cache", noteOn(t, onDisk, "default", b.first))
	b.Git("update-ref", "refs/heads/main", commits[0])
	assert.True(t, noise(0, size) == readFile(t, latestSnapshot(t, onDisk).Tree, "big"))
}

func TestForcePushFetchesNoHistoryAgain(t *testing.T) {
	overEachTransport(t, func(t *testing.T, b bed) {
		const size = 100 << 10
		b.Commit("Big", map[string]string{"big": noise(0, size)})
		for i := range 5 {
			b.Commit(strconv.Itoa(i), nil)
		}
		r := b.open(t)
		latestSnapshot(t, r)
		b.WorkGit("reset", "--quiet", "--hard", "HEAD~3")
		b.Git("update-ref", "refs/heads/main", "main~3")
		b.Git("gc", "--quiet", "--prune=now")
		b.Commit("Instead", nil)
		assert.NotEmpty(t, latestSnapshot(t, r).RewrittenFrom)
		assert.Less(t, packBytes(t, r), int64(2*size))
	})
}

// BenchmarkFetches follows a branch of 50 files of 2 KiB. Each commit replaces
// one of them, and every second commit is a force push.
func BenchmarkFetches(b *testing.B) {
	repo := gitbed.New(b)
	var stream strings.Builder
	for i := range 50 + b.N {
		content := fmt.Sprint(i, noise(byte(i), 2048))
		fmt.Fprintf(&stream, "commit refs/heads/main\nmark :%d\ncommitter T <t@example.com> %d +0000\ndata 0\n", i+1, i+1)
		if i > 50 && i%2 == 1 {
			fmt.Fprintf(&stream, "from :%d\n", i-1)
		}
		fmt.Fprintf(&stream, "M 644 inline %d.bu\ndata %d\n%s\nget-mark :%d\n", i%50, len(content), content, i+1)
	}
	importer := exec.Command("git", "--git-dir", repo.URL, "fast-import", "--quiet")
	importer.Stdin = strings.NewReader(stream.String())
	commits, err := importer.Output()
	require.NoError(b, err)
	r, err := Open(Options{URL: repo.URL, CacheDir: b.TempDir()})
	require.NoError(b, err)
	defer r.Close()

	b.ResetTimer()
	for _, commit := range strings.Fields(string(commits))[50:] {
		require.NoError(b, os.WriteFile(filepath.Join(repo.URL, "refs", "heads", "main"), []byte(commit), 0o644))
		_, err := r.Look(b.Context())
		require.NoError(b, err)
		_, err = r.Snapshot(b.Context(), "main", "")
		require.NoError(b, err)
	}
	packs, err := r.cache.packs.list()
	require.NoError(b, err)
	b.ReportMetric(float64(len(packs)), "packs")
	b.ReportMetric(float64(packBytes(b, r))/(1<<20), "MiB")
}
