package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// printedPools returns the two files that validate offers where no Pool says what is meant.
func printedPools(t *testing.T, w *world) (forOne, forSeveral string) {
	offers := strings.Split(simmer(t, 1, "validate", w.Work).Stdout.String(), "# pools.yaml")
	require.Len(t, offers, 3)
	return "#" + offers[1], "#" + offers[2]
}

func TestTwoMachinesNeverGetEachOthersFiles(t *testing.T) {
	w := newWorld(t, "nas", "router")
	w.Commit("Start", files{"nas/butane.yaml": fcos("/etc/exports", "nas"), "router/butane.yaml": fcos("/etc/routes", "router")})
	before := w.disk()
	w.once(1)
	assert.Equal(t, before, w.disk())
	assert.Contains(t, w.note("main").Reason, "simmer validate")

	_, forSeveral := printedPools(t, w)
	w.Commit("Declare the pools", files{"pools.yaml": forSeveral})
	w.once(0)
	assert.Equal(t, "nas", w.file("nas", "/etc/exports"))
	assert.Equal(t, "router", w.file("router", "/etc/routes"))
	assert.Empty(t, w.file("nas", "/etc/routes"))
	assert.Empty(t, w.file("router", "/etc/exports"))
}

func TestDeclaringTheImpliedPoolDisturbsNoNode(t *testing.T) {
	w := newWorld(t, "w1")
	w.Commit("Start", files{"a.bu": fcos("/etc/a", "a"), "b.bu": fcos("/etc/b", "b")})
	w.once(0)
	actions := w.actions("w1")

	w.WorkGit("rm", "b.bu")
	w.Commit("Move a config", files{"more/b.bu": fcos("/etc/b", "b")})
	w.once(1)
	forOne, _ := printedPools(t, w)
	w.Commit("Declare the pool", files{"pools.yaml": forOne})
	w.once(0)
	assert.Equal(t, actions, w.actions("w1"))
	assert.Equal(t, "b", w.file("w1", "/etc/b"))
}

func TestStrictFailsOnADecimalModeInAMachineConfig(t *testing.T) {
	w := newWorld(t)
	const machineConfig = `apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata: {name: a, labels: {machineconfiguration.openshift.io/role: worker}}
spec: {config: {ignition: {version: 3.2.0}, storage: {files: [{path: /etc/a, mode: MODE}]}}}
`
	w.edit("a.yaml", strings.Replace(machineConfig, "MODE", "440", 1))
	assert.Contains(t, simmer(t, 1, "validate", w.Work, "--strict").Stdout.String(), "for 0440, write 288")
	w.edit("a.yaml", strings.Replace(machineConfig, "MODE", "420", 1))
	simmer(t, 0, "validate", w.Work, "--strict")
}

func TestASecretSavedOnWindowsReachesTheNodeAsMeant(t *testing.T) {
	w := newWorld(t, "w1")
	w.Commit("Start", files{"a.bu": fcos("/etc/a", "<${join}>"), "pool.yaml": pool("p", "configs: [a.bu]", "secrets: [join]")})
	secrets := t.TempDir()
	writeFile(t, filepath.Join(secrets, "join"), "\xff\xfeo\x00k\x00\r\x00\n\x00\r\x00\n\x00")
	w.once(0, "--secrets-dir", secrets)
	assert.Equal(t, "<ok>", w.file("w1", "/etc/a"))
}
