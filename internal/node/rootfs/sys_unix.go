//go:build unix

package rootfs

import (
	"os"

	"golang.org/x/sys/unix"
)

const (
	workingDirectory = unix.AT_FDCWD

	onlyDirectory = unix.O_DIRECTORY
	noFollow      = unix.O_NOFOLLOW
	// Without noWait, a pipe in a file's place would hang the open.
	noWait = unix.O_NONBLOCK | unix.O_NOCTTY
)

func openAt(dir int, name string, flags int) (fd int, err error) {
	err = retry(func() error {
		fd, err = unix.Openat(dir, name, flags|unix.O_CLOEXEC, 0o600)
		return err
	})
	return fd, err
}

func closeDirectory(fd int) { _ = unix.Close(fd) }

func statAt(dir int, base string) (Info, error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(dir, base, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return Info{}, err
	}
	info := describe(&stat)
	if info.Kind != Symlink {
		return info, nil
	}
	target := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(dir, base, target)
	if err == nil {
		info.Mode = 0
		info.Target = string(target[:n])
	}
	return info, err
}

// widen hides that the fields of a stat differ in type between systems.
func widen[T int32 | uint16 | uint32 | uint64](n T) uint64 { return uint64(n) }

func describe(stat *unix.Stat_t) Info {
	info := Info{
		Kind:   Special,
		Access: Access{Mode: int(stat.Mode & 0o7777), UID: int(stat.Uid), GID: int(stat.Gid)},
		Names:  int(stat.Nlink),
		Stamp:  Stamp{widen(stat.Dev), stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()},
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		info.Kind = File
	case unix.S_IFDIR:
		info.Kind = Directory
	case unix.S_IFLNK:
		info.Kind = Symlink
	}
	return info
}

func describeOpen(file *os.File) (Info, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return Info{}, pathError("stat", file.Name(), err)
	}
	return describe(&stat), nil
}

func writableAt(dir int, base string) error { return unix.Faccessat(dir, base, unix.W_OK, 0) }

func mkdirAt(dir int, base string, access Access) error {
	return unix.Mkdirat(dir, base, uint32(access.Mode&0o777))
}

func symlinkAt(dir int, base, target string, access Access) error {
	if err := unix.Symlinkat(target, dir, base); err != nil {
		return err
	}
	return unix.Fchownat(dir, base, access.UID, access.GID, unix.AT_SYMLINK_NOFOLLOW)
}

func linkAt(fromDir int, fromBase string, toDir int, toBase string) error {
	return unix.Linkat(fromDir, fromBase, toDir, toBase, 0)
}

func renameAt(fromDir int, fromBase string, toDir int, toBase string) error {
	return unix.Renameat(fromDir, fromBase, toDir, toBase)
}

func unlinkAt(dir int, base string) error { return unix.Unlinkat(dir, base, 0) }

func rmdirAt(dir int, base string) error { return unix.Unlinkat(dir, base, unix.AT_REMOVEDIR) }

func chmod(file *os.File, access Access) error {
	return unix.Fchmod(int(file.Fd()), uint32(access.Mode))
}
