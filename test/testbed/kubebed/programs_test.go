//go:build linux

package kubebed

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed"
)

func TestHalfAnInstallationIsNeverUsed(t *testing.T) {
	testbed.SkipInShort(t, "GNU's sync")
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "programs")
	install := func(script string) error {
		return installOnce(dir, exec.Command("sh", "-euc", `mkdir -p "$1"; cd "$1"; `+script, "sh", dir))
	}
	require.ErrorContains(t, install("touch half; echo no space >&2; exit 1"), "no space")
	require.NoError(t, install("touch whole"))
	require.NoError(t, install("touch again"))
	assert.NoFileExists(t, filepath.Join(dir, "half"))
	assert.FileExists(t, filepath.Join(dir, "whole"))
	assert.NoFileExists(t, filepath.Join(dir, "again"))
}
