package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

func TestInitTakesOverARepository(t *testing.T) {
	s := newSandbox(t, "store", "router")
	s.Commit("Start", files{
		"common/base.bu":    driver.FCOS("/etc/chrony.conf", "server ${ntp}"),
		"nas/config.bu":     driver.FCOS("/etc/hostname", "store", "/etc/exports", "${share_password}"),
		"router/router.ign": `{"ignition":{"version":"3.3.0"},"storage":{"files":[{"path":"/etc/hostname","contents":{"source":"data:,router"}}]}}`,
	})
	output := simmer(t, 0, "init", s.Work).Stdout.String()
	assert.Contains(t, output, "fill in the vars of nas: ntp")
	assert.Contains(t, output, "put the secrets of nas (share_password) in --secrets-dir")
	assert.Equal(t, "?? pools.yaml", strings.TrimSpace(s.WorkGit("status", "--porcelain")))

	written := driver.ReadFile(t, filepath.Join(s.Work, "pools.yaml"))
	assert.Contains(t, simmer(t, 1, "init", s.Work).Stderr.String(), "a pool exists already, at pools.yaml:1")
	assert.Equal(t, written, driver.ReadFile(t, filepath.Join(s.Work, "pools.yaml")))

	before := s.Snapshot()
	s.Commit("Push it as it is", files{"pools.yaml": written})
	s.Once(1)
	assert.Equal(t, before, s.Snapshot())

	s.Commit("Fill in the var", files{"pools.yaml": strings.ReplaceAll(written, "ntp:", "ntp: time.example.com")})
	secrets := t.TempDir()
	driver.WriteFile(t, filepath.Join(secrets, "share_password"), "hush")
	s.Once(0, "--secrets-dir", secrets)
	for _, node := range []string{"store", "router"} {
		assert.Equal(t, node, s.File(node, "/etc/hostname"))
		assert.Equal(t, "server time.example.com", s.File(node, "/etc/chrony.conf"))
	}
	assert.Equal(t, "hush", s.File("store", "/etc/exports"))
	assert.Empty(t, s.File("router", "/etc/exports"))
}

func TestInitWritesNothingWhereItCannotHelp(t *testing.T) {
	t.Parallel()
	for want, folder := range map[string]files{
		"pools.yaml exists already": {"a.bu": driver.FCOS("/etc/a", "a"), "pools.yaml": "of: another tool"},
		"correct those files":       {"a.bu": "variant: {"},
		"can use none":              {"old.ign": `{"ignition": {"version": "2.3.0"}}`},
	} {
		dir := t.TempDir()
		for name, text := range folder {
			driver.WriteFile(t, filepath.Join(dir, name), text)
		}
		assert.Contains(t, simmer(t, 1, "init", dir).Stderr.String(), want)
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		for _, entry := range entries {
			assert.Equal(t, folder[entry.Name()], driver.ReadFile(t, filepath.Join(dir, entry.Name())), want)
		}
	}
}

func TestHomeServerExampleIsWhatItsGuideBuilds(t *testing.T) {
	t.Parallel()
	printed := simmer(t, 0, "validate", "../../examples/home-server", "--strict").Stdout.String()
	assert.Contains(t, readPage(t, "../../docs/guides/home-server.md"), "$ simmer validate\n"+printed+"```")
}
