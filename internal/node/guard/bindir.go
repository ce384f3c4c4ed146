package guard

import (
	"path"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

const (
	localBinDir = "/usr/local/bin"
	optBinDir   = "/opt/bin"
)

// BinDir is the folder for Simmer's binaries on a machine. It may have yet to be made.
// It is /usr/local/bin, where SELinux lets systemd execute a file; under many of Fedora's policies, one in /opt/bin is
// var_t, which it may not. Only where /usr/local is read-only, as on Flatcar, is it /opt/bin.
func BinDir(fs *rootfs.FS) string {
	for _, dir := range []string{localBinDir, path.Dir(localBinDir)} {
		if resolved, err := rootfs.Follow(fs, dir); err == nil && fs.Writable(resolved) == nil {
			return localBinDir
		}
	}
	return optBinDir
}
