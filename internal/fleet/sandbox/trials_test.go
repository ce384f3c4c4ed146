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
	f := &Fleet{dir: t.TempDir()}
	file := filepath.Join(f.dir, trialsFile)
	require.NoError(t, os.WriteFile(file, frozen, 0o600))

	trials, err := f.readTrials()
	require.NoError(t, err)
	want := trial{Node: "n1", UID: "17a3", Config: "rendered-a-cc4cd19cbb5be317", Revision: "9f86", Retry: 1798541234}
	assert.Equal(t, []trial{want}, trials)

	require.NoError(t, os.WriteFile(file, []byte(`{"formatVersion":2,"trials":{}}`), 0o600))
	_, err = f.readTrials()
	assert.ErrorContains(t, err, "newer Simmer")
}
