//go:build !linux

package hostos

import (
	"fmt"
	"runtime"
)

// New fails: only Linux machines can be changed.
func New(Options) (System, error) {
	return nil, fmt.Errorf("changing this machine needs Linux with systemd, and this is %s; "+
		"rehearse with --fleet sandbox:DIR", runtime.GOOS)
}
