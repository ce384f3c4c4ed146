package worker

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// ErrLocked means that another process holds the machine.
var ErrLocked = errors.New("locked by another simmer process")

// HostLockDir is the folder that the holder of a real machine keeps open and locked.
const HostLockDir = "/run/simmer"

// LockHost claims the real machine whose "/" is at root. The host fleet, the agent, the guard
// and the early-boot unit all take this lock, so only one of them changes the machine at a time.
func LockHost(root string) (io.Closer, error) {
	dir := filepath.Join(root, HostLockDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return LockDir(dir)
}
