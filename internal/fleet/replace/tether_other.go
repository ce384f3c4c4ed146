//go:build !linux

package replace

import "os/exec"

// tether leaves it at the default, by which a timeout kills the program alone.
func tether(*exec.Cmd) {}
