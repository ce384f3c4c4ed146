package sources

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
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
	packs := packSet{dir: osfs.New(repo.URL)}
	defer packs.close()
	for _, byOffset := range []string{"true", "false"} {
		repo.Git("-c", "repack.useDeltaBaseOffset="+byOffset, "repack", "-adfq")
		packs.listed = false
		deltas := 0
		for line := range strings.Lines(repo.Git("cat-file", "--batch-all-objects", "--batch-check=%(objectname) %(objectsize) %(deltabase)")) {
			fields := strings.Fields(line)
			hash := plumbing.NewHash(fields[0])
			size, err := packs.size(hash)
			require.NoError(t, err)
			assert.Equal(t, fields[1], fmt.Sprint(size))
			object, err := packs.read(hash)
			require.NoError(t, err)
			assert.Equal(t, hash, plumbing.ComputeHash(object.kind, object.content))
			if !plumbing.NewHash(fields[2]).IsZero() {
				deltas++
			}
		}
		assert.Positive(t, deltas)
		assert.Len(t, packs.packs, 1)
	}
	_, err := packs.read(plumbing.ZeroHash)
	assert.ErrorIs(t, err, plumbing.ErrObjectNotFound)
}

func TestPackIndexFindsOffsetsPastTwoGiB(t *testing.T) {
	offsets := map[plumbing.Hash]int64{{0, 1}: 12, {7, 1}: 1 << 31, {7, 2}: 99, {7, 4}: 5 << 32, {255}: 1<<31 - 1}
	var writer idxfile.Writer
	require.NoError(t, writer.OnHeader(uint32(len(offsets))))
	for hash, offset := range offsets {
		writer.Add(hash, uint64(offset), 0)
	}
	require.NoError(t, writer.OnFooter(plumbing.ZeroHash))
	entries, err := writer.Index()
	require.NoError(t, err)
	var file bytes.Buffer
	_, err = idxfile.NewEncoder(&file).Encode(entries)
	require.NoError(t, err)

	index, err := openPackIndex(bytes.NewReader(file.Bytes()))
	require.NoError(t, err)
	for _, hash := range []plumbing.Hash{{0, 1}, {7, 1}, {7, 2}, {7, 3}, {7, 4}, {8}, {255}} {
		offset, found, err := index.find(hash)
		require.NoError(t, err)
		assert.Equal(t, offsets[hash], offset)
		assert.Equal(t, offsets[hash] != 0, found)
	}
}
