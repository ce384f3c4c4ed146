//go:build !unix

package worker

import (
	"fmt"
	"io"
	"runtime"
)

// LockDir fails: no machine can be changed from this system.
func LockDir(dir string) (io.Closer, error) {
	return nil, fmt.Errorf("changing %s needs Linux or macOS, and this is %s", dir, runtime.GOOS)
}
