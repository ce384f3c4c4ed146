//go:build linux

package agent

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
)

func TestKeyring(t *testing.T) {
	root := filepath.Join(t.TempDir(), "root")
	file := filepath.Join(root, KeyringFile)
	open := func(node string) *keyring {
		k, err := openKeyring(root, node)
		require.NoError(t, err)
		return k
	}
	first := open("w1")
	require.NoError(t, first.remember(nodeconfig.Refs{"revision": "ref"}))
	assert.Equal(t, first.key.Public(), open("w1").key.Public())
	assert.Equal(t, first.refs, open("w1").refs)
	for name, mode := range map[string]os.FileMode{file: 0o600, filepath.Dir(file): 0o700} {
		info, err := os.Stat(name)
		require.NoError(t, err)
		assert.Equal(t, mode, info.Mode().Perm(), name)
	}

	clone := open("w2")
	assert.NotEqual(t, first.key.Public(), clone.key.Public(), "a copy of a disk shares no key")
	require.NoError(t, os.WriteFile(file, []byte("{"), 0o600))
	assert.NotEqual(t, clone.key.Public(), open("w2").key.Public())

	frozen, err := os.ReadFile("testdata/keyring-v1.json")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(file, frozen, 0o600))
	// The pair is the X25519 test vector of RFC 7748.
	assert.EqualValues(t, "hSDwCYkwp1R0i33ctD73Wg2/Og0mOBr066SpjqqbTmo=", open("w1").key.Public())
	assert.Equal(t, nodeconfig.Refs{"5c1e": "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"}, open("w1").refs)

	require.NoError(t, os.WriteFile(file, []byte(`{"version": 2}`), 0o600))
	_, err = openKeyring(root, "w1")
	assert.ErrorContains(t, err, "a newer Simmer")
}
