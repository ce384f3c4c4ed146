package hostinstall

import (
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// runtimeUnitDir has the drop-ins that last until the next boot. The package unitfile does not look there.
const runtimeUnitDir = "/run/systemd/system"

// dropInSetting returns the key of the first setting by which a drop-in can give simmer.service other flags than its
// two files do, or "". The value is left out, since it can hold a secret.
func (h *Host) dropInSetting() (string, error) {
	for _, dir := range []string{unitfile.Dir, runtimeUnitDir} {
		// With no text of its own, the unit is only its drop-ins. Those can be there before it is.
		dropIns, err := unitfile.Generated(unitTree{host: h, dir: dir}, node.SimmerUnit, "")
		if err != nil {
			return "", err
		}
		for key, value := range dropIns.Settings("Service") {
			if canSetFlags(key, value) {
				return key, nil
			}
		}
	}
	return "", nil
}

func canSetFlags(key, value string) bool {
	switch key {
	case "ExecStart", "EnvironmentFile":
		return true
	case "Environment", "PassEnvironment", "UnsetEnvironment":
		return strings.Contains(value, "SIMMER_")
	}
	return false
}

// unitTree is a host's files as a unitfile.Tree, with dir in the place of unitfile.Dir.
type unitTree struct {
	host *Host
	dir  string
}

func (t unitTree) path(name string) string { return strings.Replace(name, unitfile.Dir, t.dir, 1) }

func (t unitTree) Target(name string) (string, error) {
	_, info, err := t.host.stat(t.path(name))
	return info.Target, err
}

func (t unitTree) Text(name string) (text string, found bool, err error) {
	resolved, err := rootfs.Follow(t.host.fs, t.path(name))
	if err != nil {
		return "", false, err
	}
	file, err := t.host.read(resolved)
	return string(file.data), file.kind == rootfs.File, err
}

func (t unitTree) Names(dir string) ([]string, error) { return t.host.list(t.path(dir)) }
