package node

import (
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
)

// SimmerUnit is the service that runs Simmer on a host.
const SimmerUnit = "simmer.service"

// IsSimmerUnit reports whether a unit is SimmerUnit or one of its helpers, such as simmer-guard.service.
func IsSimmerUnit(unit string) bool {
	return strings.HasPrefix(unit, "simmer") && strings.HasSuffix(unit, ".service")
}

// IsUnitFile reports whether systemd reads a path as part of a system unit or a quadlet.
func IsUnitFile(path string) bool {
	return strings.Contains(path, "/systemd/system/") || strings.HasPrefix(path+"/", unitfile.QuadletDir+"/")
}
