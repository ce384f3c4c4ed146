package node

import "strings"

// QuadletDir is where podman looks for the quadlets of an administrator.
const QuadletDir = "/etc/containers/systemd"

// RootlessQuadletDir has the quadlets that are for all users, and below it a folder for each UID.
const RootlessQuadletDir = QuadletDir + "/users"

// HomeQuadletDir is where a user's own quadlets are, below the home.
const HomeQuadletDir = "/.config/containers/systemd"

// SimmerUnit is the service that runs Simmer on a host.
const SimmerUnit = "simmer.service"

// IsSimmerUnit reports whether a unit is SimmerUnit or one of its helpers, such as simmer-guard.service.
func IsSimmerUnit(unit string) bool {
	return strings.HasPrefix(unit, "simmer") && strings.HasSuffix(unit, ".service")
}

// IsUnitFile reports whether systemd reads a path as part of a system unit or a quadlet.
func IsUnitFile(path string) bool {
	return strings.Contains(path, "/systemd/system/") || strings.HasPrefix(path+"/", QuadletDir+"/")
}

// IsRootlessQuadlet reports whether a path is in a folder of quadlets that the systemd of a user reads.
func IsRootlessQuadlet(path string) bool {
	return strings.HasPrefix(path, RootlessQuadletDir+"/") || strings.Contains(path, HomeQuadletDir+"/")
}
