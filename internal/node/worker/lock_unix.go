//go:build unix

package worker

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
)

// LockDir claims a machine for this process, by a lock on an existing folder, so that no file is written.
func LockDir(dir string) (io.Closer, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if err == nil {
		return folder, nil
	}
	folder.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("%s is %w; stop that one first", dir, ErrLocked)
	}
	return nil, fmt.Errorf("locking %s: %w", dir, err)
}
