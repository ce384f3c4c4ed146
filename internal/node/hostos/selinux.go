//go:build linux

package hostos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	labelAttribute = "security.selinux"
	// noLabel is the policy's word for a path that restorecon leaves alone.
	noLabel = "<<none>>"
)

// Label asks the policy about the final path: restorecon would go by the staged one.
func (h *host) Label(ctx context.Context, dir *os.File, staged, final string) error {
	enforce, err := h.read("/sys/fs/selinux/enforce")
	if err != nil || enforce == "" {
		return err
	}
	// The kernel offers that file even where no policy is installed.
	if configured, err := h.exists("/etc/selinux/config"); err != nil || !configured {
		return err
	}
	kind, err := selinuxKind(dir, staged)
	if err != nil {
		return fmt.Errorf("labelling %s: %w", final, err)
	}
	label, err := h.run(ctx, tool{args: []string{"matchpathcon", "-n", "-N", "-m", kind, "--", final}})
	if errors.Is(err, errNoProgram) && strings.TrimSpace(enforce) == "0" {
		h.log.Warn("not labelling a file: SELinux is permissive, and matchpathcon is missing", "path", final)
		return nil
	}
	if err != nil {
		return fmt.Errorf("finding the SELinux label of %s: %w", final, err)
	}
	label = strings.TrimSpace(label)
	if label == noLabel {
		return nil
	}
	// Going through the descriptor follows no link, neither on the way nor at the end.
	err = unix.Lsetxattr(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), staged), labelAttribute, []byte(label+"\x00"), 0)
	// Some file systems, as FAT, have one label for all their files.
	if err != nil && !errors.Is(err, unix.ENOTSUP) {
		return fmt.Errorf("labelling %s as %s: %w", final, label, err)
	}
	return nil
}

// selinuxKind is matchpathcon's name for the type of an entry.
func selinuxKind(dir *os.File, name string) (string, error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(int(dir.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return "", err
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return "dir", nil
	case unix.S_IFLNK:
		return "lnk_file", nil
	default:
		return "file", nil
	}
}
