//go:build linux

package hostos

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

// withStaged calls do in a mount namespace of its own, in which the staged paths are at their places. A program that
// do starts sees the machine as it will be, and nothing else does. The copies are only in memory, and end with the
// namespace, also if this process is killed.
func (h *host) withStaged(staged []machine.StagedPath, do func() error) error {
	return onDisposableThread(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return fmt.Errorf("making a mount namespace: %w", err)
		}
		// Without this the mounts below would show on the machine itself.
		if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
			return fmt.Errorf("making mounts private: %w", err)
		}
		byDir := map[string][]machine.StagedPath{}
		for _, s := range staged {
			byDir[path.Dir(s.Path)] = append(byDir[path.Dir(s.Path)], s)
		}
		// In this order, a new directory is there before what it holds.
		for _, dir := range slices.Sorted(maps.Keys(byDir)) {
			if err := h.cover(dir, byDir[dir]); err != nil {
				return fmt.Errorf("showing the staged files in %s: %w", dir, err)
			}
		}
		return do()
	})
}

// onDisposableThread calls do on a thread that ends with it, so that no other code inherits its namespace.
func onDisposableThread(do func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			result <- do()
			return
		}
		// The main thread never ends. While it is held here, the next goroutine gets another.
		defer runtime.UnlockOSThread()
		result <- onDisposableThread(do)
	}()
	return <-result
}

// cover mounts a tmpfs on a directory, with copies of the staged paths and all that the directory holds besides.
func (h *host) cover(dir string, staged []machine.StagedPath) error {
	if dir == "/" {
		return errors.New("a mount on the root directory would not be seen")
	}
	if info, err := h.fs.Stat(dir); err != nil || info.Kind != rootfs.Directory {
		// The directory goes, and these paths with it.
		return err
	}
	original, err := h.fs.OpenDir(dir)
	if err != nil {
		return err
	}
	defer original.Close()
	entries, err := original.ReadDir(0)
	if err != nil {
		return err
	}
	tmpfs, err := newTmpfs()
	if err != nil {
		return err
	}
	defer tmpfs.Close()
	if err := h.copyStaged(staged, tmpfs); err != nil {
		return err
	}
	const byDescriptors = unix.MOVE_MOUNT_F_EMPTY_PATH | unix.MOVE_MOUNT_T_EMPTY_PATH
	if err := unix.MoveMount(int(tmpfs.Fd()), "", int(original.Fd()), "", byDescriptors); err != nil {
		return fmt.Errorf("mounting a tmpfs: %w", err)
	}
	for _, entry := range entries {
		if slices.ContainsFunc(staged, func(s machine.StagedPath) bool { return path.Base(s.Path) == entry.Name() }) {
			continue
		}
		name := entry.Name()
		err := showOriginal(throughDescriptor(original, name), throughDescriptor(tmpfs, name), entry.Type())
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return copyAccess(throughDescriptor(original, "."), throughDescriptor(tmpfs, "."), nil)
}

// newTmpfs returns the root of a tmpfs that is not mounted anywhere yet.
func newTmpfs() (*os.File, error) {
	config, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("making a tmpfs: %w", err)
	}
	defer func() { _ = unix.Close(config) }()
	if err := unix.FsconfigCreate(config); err != nil {
		return nil, fmt.Errorf("making a tmpfs: %w", err)
	}
	root, err := unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("making a tmpfs: %w", err)
	}
	return os.NewFile(uintptr(root), "tmpfs"), nil
}

func (h *host) copyStaged(staged []machine.StagedPath, tmpfs *os.File) error {
	for _, s := range staged {
		if s.Source == "" {
			continue
		}
		dir, err := h.fs.OpenDir(path.Dir(s.Source))
		if err != nil {
			return err
		}
		source := throughDescriptor(dir, path.Base(s.Source))
		err = copyEntry(source, throughDescriptor(tmpfs, path.Base(s.Path)), s.Access)
		if err = errors.Join(err, dir.Close()); err != nil {
			return err
		}
	}
	return nil
}

// showOriginal binds an entry to another place, with the mounts below it. A link cannot be bound, and is copied.
func showOriginal(source, target string, kind fs.FileMode) error {
	var err error
	switch kind {
	case fs.ModeSymlink:
		return copyEntry(source, target, nil)
	case fs.ModeDir:
		err = os.Mkdir(target, 0o700)
	default:
		err = os.WriteFile(target, nil, 0o600)
	}
	if err != nil {
		return err
	}
	return unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, "")
}

// copyEntry copies a file, a link, or a directory without what it holds.
func copyEntry(source, target string, access *rootfs.Access) error {
	info, err := os.Lstat(source)
	if err != nil {
		return err
	}
	switch info.Mode().Type() {
	case fs.ModeDir:
		err = os.Mkdir(target, 0o700)
	case fs.ModeSymlink:
		var pointsTo string
		pointsTo, err = os.Readlink(source)
		if err == nil {
			err = os.Symlink(pointsTo, target)
		}
	default:
		err = copyFile(source, target)
	}
	if err != nil {
		return err
	}
	return copyAccess(source, target, access)
}

func copyFile(source, target string) error {
	from, err := os.OpenFile(source, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}

// copyAccess gives target the SELinux label of source, and its mode and owners unless access gives others. A confined
// tool can then read the copy if it could read the file.
func copyAccess(source, target string, access *rootfs.Access) error {
	var stat unix.Stat_t
	if err := unix.Lstat(source, &stat); err != nil {
		return err
	}
	if access == nil {
		access = &rootfs.Access{Mode: int(stat.Mode &^ unix.S_IFMT), UID: int(stat.Uid), GID: int(stat.Gid)}
	}
	if err := os.Lchown(target, access.UID, access.GID); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFLNK {
		if err := unix.Chmod(target, uint32(access.Mode)); err != nil {
			return err
		}
	}
	label := make([]byte, longestLabel)
	if size, err := unix.Lgetxattr(source, labelAttribute, label); err == nil {
		// Where no policy is loaded this can fail, and need not work. Elsewhere the tool says if it cannot read.
		_ = unix.Lsetxattr(target, labelAttribute, label[:size], 0)
	}
	return nil
}
