//go:build linux

package testbed

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHalfAnInstallationIsNeverUsed(t *testing.T) {
	SkipInShort(t, "GNU's sync")
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	install := func(script string) (string, error) {
		return Cached("programs", "recipe", func(dir string) error {
			_, err := Output(exec.Command("sh", "-euc", `mkdir -p "$1"; cd "$1"; `+script, "sh", dir))
			return err
		})
	}
	_, err := install("touch half; echo no space >&2; exit 1")
	require.ErrorContains(t, err, "no space")
	_, err = install("touch whole")
	require.NoError(t, err)
	dir, err := install("touch again")
	require.NoError(t, err)
	assert.NoFileExists(t, filepath.Join(dir, "half"))
	assert.FileExists(t, filepath.Join(dir, "whole"))
	assert.NoFileExists(t, filepath.Join(dir, "again"))
}
