package unitfile

import "strings"

const (
	// QuadletDir is where podman looks for the quadlets of an administrator.
	QuadletDir = "/etc/containers/systemd"
	// RootlessQuadletDir has the quadlets that are for all users, and below it a folder for each UID.
	RootlessQuadletDir = QuadletDir + "/users"
	// HomeQuadletDir is where a user's own quadlets are, below the home.
	HomeQuadletDir = "/.config/containers/systemd"
)

// InSystemQuadletDir reports whether a path is among the administrator's quadlets that the system's systemd runs.
func InSystemQuadletDir(path string) bool {
	return strings.HasPrefix(path, QuadletDir+"/") && !InRootlessQuadletDir(path)
}

// InRootlessQuadletDir reports whether a path is among the quadlets that the systemd of a user runs.
func InRootlessQuadletDir(path string) bool {
	return strings.HasPrefix(path, RootlessQuadletDir+"/") || strings.Contains(path, HomeQuadletDir+"/")
}
