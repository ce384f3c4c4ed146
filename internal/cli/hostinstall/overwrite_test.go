//go:build unix

package hostinstall

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

func secretsFolder(t *testing.T, name, value string) Setting {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, fstest.MapFS{name: {Data: []byte(value)}}))
	return Setting{Flag: "secrets-dir", Variable: "SIMMER_SECRETS_DIR", Kind: Folder, Value: dir}
}

func TestInstallOverwritesOnlyItsOwnCopies(t *testing.T) {
	for name, test := range map[string]struct {
		file, link, target string
		given              Setting
		want               string
	}{
		"a token":             {file: "etc/simmer/token", given: token(t, "new"), want: "/etc/simmer/token is not a copy"},
		"a secret":            {file: "etc/simmer/secrets/a", given: secretsFolder(t, "a", "new"), want: "/etc/simmer/secrets/a is not a copy"},
		"a link to a token":   {"srv/token", "token", "../../srv/token", token(t, "new"), "/etc/simmer/token is not a copy"},
		"a linked folder":     {"srv/secrets/a", "secrets", "../../srv/secrets", secretsFolder(t, "a", "new"), "/etc/simmer/secrets is a link"},
		"adding through link": {"srv/secrets/a", "secrets", "../../srv/secrets", secretsFolder(t, "b", "new"), "/etc/simmer/secrets is a link"},
	} {
		t.Run(name, func(t *testing.T) {
			h, s := coreOS(t)
			require.NoError(t, prepare(t, h, "one", repository("/r")).Apply(t.Context(), 0))
			require.NoError(t, os.CopyFS(h.fs.Root, fstest.MapFS{test.file: {Data: []byte("the only one")}}))
			if test.link != "" {
				require.NoError(t, os.Symlink(test.target, h.fs.Root+settingsDir+"/"+test.link))
			}
			before := snapshot(t, h)
			require.ErrorContains(t, prepare(t, h, "two", test.given).Apply(t.Context(), 0), test.want)
			assert.Equal(t, before, snapshot(t, h))
			assert.True(t, s.running)
		})
	}
}

func TestUninstallDoesNotFollowALinkToAFolder(t *testing.T) {
	h, _ := coreOS(t)
	require.NoError(t, prepare(t, h, "one", repository("/r"), secretsFolder(t, "a", "1")).Apply(t.Context(), 0))
	require.NoError(t, os.Rename(h.fs.Root+"/etc/simmer/secrets", h.fs.Root+"/var/secrets"))
	require.NoError(t, os.Symlink("../../var/secrets", h.fs.Root+"/etc/simmer/secrets"))
	removal, err := h.Uninstall(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"/etc/simmer/secrets"}, removal.KeptSettings)
	assert.True(t, h.exists("/var/secrets/a"))
}

func TestUninstallRemovesAStaleStashAndKeepsSalvagedFiles(t *testing.T) {
	h, s := coreOS(t)
	require.NoError(t, prepare(t, h, "one", repository("/r")).Apply(t.Context(), 0))
	adoption := node.Assignment{To: render.NewConfig("test", nil)}
	require.NoError(t, machine.New(machine.Options{Root: h.fs.Root, System: s}).Apply(t.Context(), adoption))
	const stash, salvaged = "etc/.simmer-stash-a", "var/lib/simmer/salvage/a/originals/b"
	require.NoError(t, os.CopyFS(h.fs.Root, fstest.MapFS{stash + "/0.old": {}, salvaged: {}}))
	_, err := h.Uninstall(t.Context())
	require.NoError(t, err)
	assert.False(t, h.exists(stash))
	assert.True(t, h.exists(salvaged))
}
