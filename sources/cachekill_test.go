package sources

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/go-git/go-billy/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed"
)

var errKilled = errors.New("killed")

// killedFS stops renaming and removing files after some steps, which leaves the disk as a kill would.
type killedFS struct {
	billy.Filesystem
	stepsLeft int
}

func (k *killedFS) step(do func() error) error {
	k.stepsLeft--
	if k.stepsLeft < 0 {
		return errKilled
	}
	return do()
}

func (k *killedFS) Rename(from, to string) error {
	return k.step(func() error { return k.Filesystem.Rename(from, to) })
}

func (k *killedFS) Remove(name string) error {
	return k.step(func() error { return k.Filesystem.Remove(name) })
}

func TestReadOnlyRefsSurviveAKillAtAnyStep(t *testing.T) {
	testbed.SkipInShort(t, "hundreds of copies of a cache")
	t.Parallel()
	// With the fetch, these leave the cache one pack short of a merge.
	const notes = maxSmallPacks - 1
	b, original := newBed(t), t.TempDir()
	r := open(t, Options{URL: b.url, CacheDir: original, ReadOnly: true})
	latestSnapshot(t, r)
	for i := range notes {
		require.NoError(t, setNote(t, r, "default", madeUpCommit(i), strconv.Itoa(i)))
	}
	require.NoError(t, r.Close())
	// The remote is out of reach from here on.
	require.NoError(t, os.Rename(b.URL, b.URL+".away"))
	defer func() { require.NoError(t, os.Rename(b.URL+".away", b.URL)) }()

	for name, rewrite := range map[string]func(*testing.T, *Repository) error{
		"merge": func(t *testing.T, r *Repository) error { return setNote(t, r, "default", b.first, "one more") },
		"prune": func(t *testing.T, r *Repository) error {
			return r.cache.keepOnly(t.Context(), []Commit{b.first, r.cache.ref(notesPrefix + "default")})
		},
	} {
		t.Run(name, func(t *testing.T) {
			for steps, finished := 0, false; !finished; steps++ {
				options := Options{URL: b.url, CacheDir: t.TempDir(), ReadOnly: true}
				require.NoError(t, os.CopyFS(options.CacheDir, os.DirFS(original)))
				killed := open(t, options)
				disk := &killedFS{Filesystem: killed.cache.dir, stepsLeft: steps}
				killed.cache.dir = disk
				err := rewrite(t, killed)
				require.NoError(t, killed.Close())
				finished = disk.stepsLeft >= 0
				if finished {
					require.NoError(t, err)
					assert.Less(t, len(filesLike(t, options.CacheDir, packDir, "*.pack")), notes)
				}

				restarted := open(t, options)
				for i := range notes {
					require.Equal(t, strconv.Itoa(i), noteOn(t, restarted, "default", madeUpCommit(i)), "after %d steps", steps)
				}
				assert.NoDirExists(t, filepath.Join(options.CacheDir, prunedPackDir))
				b.WorkGit("--git-dir", options.CacheDir, "fsck", "--strict")
				require.NoError(t, restarted.Close())
			}
		})
	}
}
