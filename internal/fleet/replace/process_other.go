//go:build !linux

package replace

import (
	"os"
	"os/exec"
)

// scratchFile returns an empty file that only this user can read, and what closes and removes it.
func scratchFile() (*os.File, func(), error) {
	file, err := os.CreateTemp("", "simmer-ignition-")
	if err != nil {
		return nil, nil, err
	}
	// Windows removes no open file.
	kept := os.Remove(file.Name()) != nil
	return file, func() {
		_ = file.Close()
		if kept {
			_ = os.Remove(file.Name())
		}
	}, nil
}

// runTethered leaves it at the default, by which a timeout kills the program alone.
func runTethered(command *exec.Cmd) error { return command.Run() }

// LaunchIfAsked does nothing: only Linux has a launcher.
func LaunchIfAsked([]string) error { return nil }
