package testbed

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// BuildFaultySimmer builds a simmer with one text replaced in one source file, to show that a test can fail.
func BuildFaultySimmer(t testing.TB, file, sound, faulty string) string {
	t.Helper()
	SkipInShort(t, "a second build of Simmer")
	source, err := filepath.Abs(file)
	require.NoError(t, err)
	text, err := os.ReadFile(source)
	require.NoError(t, err)
	require.Contains(t, string(text), sound)

	dir := t.TempDir()
	changed := filepath.Join(dir, filepath.Base(file))
	require.NoError(t, os.WriteFile(changed, []byte(strings.ReplaceAll(string(text), sound, faulty)), 0o600))
	replacements, err := json.Marshal(map[string]map[string]string{"Replace": {source: changed}})
	require.NoError(t, err)
	overlay := filepath.Join(dir, "overlay.json")
	require.NoError(t, os.WriteFile(overlay, replacements, 0o600))

	program := filepath.Join(dir, "simmer")
	goMod, err := goModPath()
	require.NoError(t, err)
	require.NoError(t, goBuild(filepath.Dir(goMod), program, "-overlay", overlay))
	return program
}
