package machine

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

func TestOnlyVersionsOfAnOSUpdateAreReported(t *testing.T) {
	for announced, shown := range map[string]string{
		"4230.2.1\n": "4230.2.1", "4230.2.1+nightly-20260101": "4230.2.1+nightly-20260101", "": "", "1 token=secret": "", "<b>1</b>": "",
	} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, osUpdateFile), []byte(announced), 0o600))
		report, err := New(Options{Root: filepath.Join(dir, "root"), System: Simulated(dir)}).Report(t.Context(), nil)
		require.NoError(t, err)
		assert.Equal(t, &node.OSStatus{Ready: &node.OSUpdate{To: shown}}, report.OS, announced)
	}
}
