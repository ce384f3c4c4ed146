//go:build linux

package vm

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/test/testbed"
)

const entriesDir = "/boot/loader/entries/"

var (
	// entryName matches ostree's boot entries, which it numbers from the oldest deployment up.
	entryName    = regexp.MustCompile(`ostree-\d-testbed\.conf`)
	entryOptions = regexp.MustCompile(`(?m)^options (.*)$`)
)

// bootArguments does a boot loader's job: it reads the kernel arguments of a deployment from the disk.
// The newest deployment has the index 0. All of them have the same kernel.
func bootArguments(disk string, index int) (string, error) {
	// After a power cut, part of the file system is still in its journal, which debugfs does not read.
	if _, err := testbed.Output(exec.Command("e2fsck", "-p", "-E", "journal_only", disk)); err != nil {
		return "", fmt.Errorf("replaying the disk's journal: %w", err)
	}
	listing, err := testbed.Output(exec.Command("debugfs", "-R", "ls "+entriesDir, disk))
	if err != nil {
		return "", err
	}
	entries := entryName.FindAllString(listing, -1)
	slices.Sort(entries)
	slices.Reverse(entries)
	if index >= len(entries) {
		return "", fmt.Errorf("there is no deployment %d; %s holds: %s", index, entriesDir, strings.TrimSpace(listing))
	}
	entry, err := testbed.Output(exec.Command("debugfs", "-R", "cat "+entriesDir+entries[index], disk))
	if err != nil {
		return "", err
	}
	options := entryOptions.FindStringSubmatch(entry)
	if options == nil {
		return "", fmt.Errorf("the boot entry %s has no options:\n%s", entries[index], entry)
	}
	return options[1], nil
}
