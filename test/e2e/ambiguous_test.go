package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

// printedPools returns the two files that validate offers where no Pool says what is meant.
func printedPools(t *testing.T, s *sandbox) (forOne, forSeveral string) {
	offers := strings.Split(simmer(t, 1, "validate", s.Work).Stdout.String(), "# pools.yaml")
	require.Len(t, offers, 3)
	return "#" + offers[1], "#" + offers[2]
}

func TestTwoMachinesNeverGetEachOthersFiles(t *testing.T) {
	s := newSandbox(t, "nas", "router")
	s.Commit("Start", files{"nas/butane.yaml": driver.FCOS("/etc/exports", "nas"), "router/butane.yaml": driver.FCOS("/etc/routes", "router")})
	before := s.Snapshot()
	s.Once(1)
	assert.Equal(t, before, s.Snapshot())
	assert.Contains(t, s.Note("main").Reason, "simmer validate")

	_, forSeveral := printedPools(t, s)
	s.Commit("Declare the pools", files{"pools.yaml": forSeveral})
	s.Once(0)
	assert.Equal(t, "nas", s.File("nas", "/etc/exports"))
	assert.Equal(t, "router", s.File("router", "/etc/routes"))
	assert.Empty(t, s.File("nas", "/etc/routes"))
	assert.Empty(t, s.File("router", "/etc/exports"))
}

func TestDeclaringTheImpliedPoolDisturbsNoNode(t *testing.T) {
	s := newSandbox(t, "w1")
	s.Commit("Start", files{"a.bu": driver.FCOS("/etc/a", "a"), "b.bu": driver.FCOS("/etc/b", "b")})
	s.Once(0)
	actions := s.Actions("w1")

	s.WorkGit("rm", "b.bu")
	s.Commit("Move a config", files{"more/b.bu": driver.FCOS("/etc/b", "b")})
	s.Once(1)
	forOne, _ := printedPools(t, s)
	s.Commit("Declare the pool", files{"pools.yaml": forOne})
	s.Once(0)
	assert.Equal(t, actions, s.Actions("w1"))
	assert.Equal(t, "b", s.File("w1", "/etc/b"))
}

func TestStrictFailsOnADecimalModeInAMachineConfig(t *testing.T) {
	s := newSandbox(t)
	const machineConfig = `apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata: {name: a, labels: {machineconfiguration.openshift.io/role: worker}}
spec: {config: {ignition: {version: 3.2.0}, storage: {files: [{path: /etc/a, mode: MODE}]}}}
`
	s.Edit("a.yaml", strings.Replace(machineConfig, "MODE", "440", 1))
	assert.Contains(t, simmer(t, 1, "validate", s.Work, "--strict").Stdout.String(), "for 0440, write 288")
	s.Edit("a.yaml", strings.Replace(machineConfig, "MODE", "420", 1))
	simmer(t, 0, "validate", s.Work, "--strict")
}

func TestASecretSavedOnWindowsReachesTheNodeAsMeant(t *testing.T) {
	s := newSandbox(t, "w1")
	s.Commit("Start", files{"a.bu": driver.FCOS("/etc/a", "<${join}>"), "pool.yaml": driver.Pool("p", "configs: [a.bu]", "secrets: [join]")})
	secrets := t.TempDir()
	driver.WriteFile(t, filepath.Join(secrets, "join"), "\xff\xfeo\x00k\x00\r\x00\n\x00\r\x00\n\x00")
	s.Once(0, "--secrets-dir", secrets)
	assert.Equal(t, "<ok>", s.File("w1", "/etc/a"))
}
