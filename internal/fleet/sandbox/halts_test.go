package sandbox

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFrozenHalts(t *testing.T) {
	frozen, err := os.ReadFile("testdata/halts-v1.json")
	require.NoError(t, err)
	dir := t.TempDir()
	file := filepath.Join(dir, haltsFile)
	require.NoError(t, os.WriteFile(file, frozen, 0o600))

	halts, err := readHalts(dir)
	require.NoError(t, err)
	want := halt{Node: "n1", UID: "17a3", Config: "rendered-a-cc4cd19cbb5be317", Revision: "9f86", Retry: 1798541234}
	assert.Equal(t, []halt{want}, halts)

	require.NoError(t, os.WriteFile(file, []byte(`{"formatVersion":2,"trials":{}}`), 0o600))
	_, err = readHalts(dir)
	assert.ErrorContains(t, err, "newer Simmer")
}
