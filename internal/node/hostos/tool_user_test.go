//go:build linux

package hostos

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/load/envfile"
	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

func TestTheVariablesOfAUsersToolAreInAPrivateFile(t *testing.T) {
	run := machine.ToolRun{User: &machine.User{UID: 1000}, Env: []string{"HTTPS_PROXY=old", `HTTPS_PROXY=a "marker"`}}
	for _, setting := range userToolSettings("/usr/bin/podman", run) {
		assert.NotContains(t, setting.Value.String(), "marker", setting.Name)
	}

	root := t.TempDir()
	require.NoError(t, os.Mkdir(root+"/run", 0o755))
	h := &host{fs: &rootfs.FS{Root: root}}
	require.NoError(t, h.writeUserToolEnv(run.Env))
	assert.Equal(t, os.FileMode(0o600), must(os.Stat(root+userToolEnv)).Mode())
	assert.Equal(t, map[string]string{"HTTPS_PROXY": `a "marker"`}, envfile.Parse(string(must(os.ReadFile(root+userToolEnv)))))
}
