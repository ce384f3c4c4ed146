//go:build unix

package host

import (
	"errors"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// onReadOnlyFilesystem looks at the nearest folder above path that exists.
func onReadOnlyFilesystem(path string) bool {
	for {
		parent := filepath.Dir(path)
		if err := unix.Access(parent, unix.W_OK); !errors.Is(err, unix.ENOENT) || parent == path {
			return errors.Is(err, unix.EROFS)
		}
		path = parent
	}
}
