//go:build !unix

package local

import (
	"fmt"
	"io"
	"runtime"
)

// Lock fails: no machine can be changed from this system.
func Lock(dir string) (io.Closer, error) {
	return nil, fmt.Errorf("changing %s needs Linux or macOS, and this is %s", dir, runtime.GOOS)
}
