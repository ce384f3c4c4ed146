package sources

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

func TestPackSetReadsWhatGitPacks(t *testing.T) {
	repo, text := gitbed.New(t), ""
	for i := range 8 {
		text += fmt.Sprintf("%x\n", noise(byte(i), 300))
		repo.Commit("Grow", map[string]string{"a": text, fmt.Sprint("folder/", i): "b"})
	}
	packs := newPackSet(osfs.New(repo.URL))
	defer packs.close()
	for _, byOffset := range []string{"true", "false"} {
		repo.Git("-c", "repack.useDeltaBaseOffset="+byOffset, "repack", "-adfq")
		packs.upToDate = false
		deltas := 0
		for line := range strings.Lines(repo.Git("cat-file", "--batch-all-objects", "--batch-check=%(objectname) %(objectsize) %(deltabase)")) {
			fields := strings.Fields(line)
			hash := plumbing.NewHash(fields[0])
			size, err := packs.size(hash)
			require.NoError(t, err)
			assert.Equal(t, fields[1], fmt.Sprint(size))
			object, err := packs.read(hash)
			require.NoError(t, err)
			content, err := contentOf(object)
			require.NoError(t, err)
			assert.Equal(t, hash, plumbing.ComputeHash(object.Type(), content))
			if !plumbing.NewHash(fields[2]).IsZero() {
				deltas++
			}
		}
		assert.Positive(t, deltas)
		assert.Len(t, packs.open, 1)
	}
	_, err := packs.read(plumbing.ZeroHash)
	assert.ErrorIs(t, err, plumbing.ErrObjectNotFound)
}

func TestCheckoutReadsThePacksOfGitMaintenance(t *testing.T) {
	b := newBed(t)
	b.WorkGit("maintenance", "run", "--quiet", "--task=loose-objects")
	b.WorkGit("prune-packed")
	require.NotEmpty(t, filesLike(t, b.Work, ".git", packDir, "loose-*.pack"))
	require.Empty(t, filesLike(t, b.Work, ".git", "objects", "??", "*"))
	snapshot, err := openCheckout(t, b.Work).At(b.first)
	require.NoError(t, err)
	assert.Equal(t, "one\n", readFile(t, snapshot.Tree, "a.bu"))
}
