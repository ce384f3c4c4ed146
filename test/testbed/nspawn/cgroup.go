//go:build linux

package nspawn

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// cgroups returns where a machine's control groups go: below this process's own,
// in each hierarchy that systemd uses. Two machines cannot share one.
func cgroups(name string) ([]string, error) {
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	mounts := map[string]string{"": "/sys/fs/cgroup"}
	if _, err := os.Stat("/sys/fs/cgroup/cgroup.controllers"); err != nil {
		mounts = map[string]string{"": "/sys/fs/cgroup/unified", "name=systemd": "/sys/fs/cgroup/systemd"}
	}
	var dirs []string
	for line := range strings.Lines(string(own)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		mount, used := mounts[fields[1]]
		if _, err := os.Stat(filepath.Join(mount, "cgroup.procs")); used && err == nil {
			dirs = append(dirs, filepath.Join(mount, fields[2], name))
		}
	}
	if len(dirs) == 0 {
		return nil, errors.New("neither cgroup2 nor systemd's hierarchy is mounted in /sys/fs/cgroup")
	}
	return dirs, nil
}

// removeCgroup removes a control group that has no processes left, and those below it.
func removeCgroup(root string) error {
	var dirs []string
	err := filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, name)
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, dir := range slices.Backward(dirs) {
		err = errors.Join(err, os.Remove(dir))
	}
	return err
}
