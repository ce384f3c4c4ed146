package sandbox

import (
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/sys/unix"
)

// uidOf tells a folder from others that had its name, by the time of its birth. It is "" if the file system keeps none.
func uidOf(dir string) (string, error) {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, dir, 0, unix.STATX_BTIME, &stat)
	if errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if err == nil && stat.Mask&unix.STATX_BTIME != 0 {
		return fmt.Sprintf("%d.%09d", stat.Btime.Sec, stat.Btime.Nsec), nil
	}
	return "", nil
}
