// Package rootfs works on the files below a root directory as if chrooted there.
//
// Resolve is the only thing that follows symbolic links. Everything else takes
// a resolved path and opens it a component at a time with O_NOFOLLOW, so a link
// that is swapped in later is an error, and leads neither out of the root nor to
// another place inside it.
package rootfs

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
)

// FS is the tree below Root.
type FS struct {
	Root string
	// Before, if set, is called before each change, and can refuse it.
	Before func(Op) error
}

// Kind is what a path holds.
type Kind string

// The kinds. A Special is a device, socket or pipe.
const (
	Absent    Kind = ""
	File      Kind = "file"
	Directory Kind = "directory"
	Symlink   Kind = "link"
	Special   Kind = "special"
)

// Access is a mode and owners. An owner of -1 is not set.
type Access struct {
	Mode int `json:"mode"`
	UID  int `json:"uid"`
	GID  int `json:"gid"`
}

// ModeOnly is an Access that leaves the owners as they are.
func ModeOnly(mode int) Access { return Access{Mode: mode, UID: -1, GID: -1} }

// Info describes a path. The zero value is an absent one.
type Info struct {
	Kind Kind
	Access
	// Target is where a symbolic link points.
	Target string
	// Names counts the hard links to a file.
	Names int
	Stamp Stamp
}

// Stamp changes whenever a file does, as far as the clock can tell.
type Stamp struct {
	Device, Inode      uint64
	Size, Mtime, Ctime int64
}

// SameFile reports whether both stamps are of one existing file.
func (s Stamp) SameFile(other Stamp) bool {
	return s.Inode != 0 && s.Device == other.Device && s.Inode == other.Inode
}

var errNotRegular = errors.New("not a regular file")

// IsAbsent reports whether err says that a path, or one of its directories, is not there.
func IsAbsent(err error) bool {
	return errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP)
}

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

// retry repeats a call that a signal interrupted.
func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}

func (f *FS) walk(dir string) (int, error) {
	fd, err := openAt(workingDirectory, f.Root, onlyDirectory)
	if err != nil {
		return 0, err
	}
	for name := range strings.SplitSeq(path.Clean("/"+dir), "/") {
		if name == "" {
			continue
		}
		next, err := openAt(fd, name, onlyDirectory|noFollow)
		closeDirectory(fd)
		if err != nil {
			return 0, err
		}
		fd = next
	}
	return fd, nil
}

// at calls do with the directory that holds name, and its last component.
func (f *FS) at(op, name string, do func(dir int, base string) error) error {
	parent, base := path.Split(path.Clean("/" + name))
	if base == "" {
		base = "."
	}
	dir, err := f.walk(parent)
	if err != nil {
		return pathError(op, name, err)
	}
	defer closeDirectory(dir)
	return pathError(op, name, retry(func() error { return do(dir, base) }))
}

func (f *FS) open(name string, flags int) (file *os.File, err error) {
	err = f.at("open", name, func(dir int, base string) error {
		fd, err := openAt(dir, base, flags|noFollow|noWait)
		if err == nil {
			file = os.NewFile(uintptr(fd), name)
		}
		return err
	})
	return file, err
}

// Stat describes a path. One that is not there is no error.
func (f *FS) Stat(name string) (Info, error) {
	var info Info
	err := f.at("stat", name, func(dir int, base string) (err error) {
		info, err = statAt(dir, base)
		return err
	})
	if IsAbsent(err) {
		return Info{}, nil
	}
	return info, err
}

// Open opens a regular file for reading.
func (f *FS) Open(name string) (*os.File, error) {
	file, err := f.open(name, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	info, err := describeOpen(file)
	if err == nil && info.Kind != File {
		err = pathError("open", name, errNotRegular)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// OpenDir opens a directory.
func (f *FS) OpenDir(name string) (*os.File, error) { return f.open(name, onlyDirectory) }

// ReadFile returns the bytes of a regular file.
func (f *FS) ReadFile(name string) ([]byte, error) {
	file, err := f.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := describeOpen(file)
	if err != nil {
		return nil, err
	}
	// With room for all of it, a file takes one read.
	data := bytes.NewBuffer(make([]byte, 0, min(info.Stamp.Size, 1<<20)+bytes.MinRead))
	_, err = data.ReadFrom(file)
	return data.Bytes(), err
}

// List returns the sorted names in a directory; none if there is no directory.
func (f *FS) List(name string) ([]string, error) {
	dir, err := f.OpenDir(name)
	if IsAbsent(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

// Writable fails if entries cannot be made in a directory.
func (f *FS) Writable(name string) error {
	return f.at("write in", name, writableAt)
}

// SameMount reports whether a rename can lead from one directory to the other.
func (f *FS) SameMount(first, second string) (bool, error) {
	a, errA := f.Stat(first)
	b, errB := f.Stat(second)
	if err := errors.Join(errA, errB); err != nil || a.Stamp.Device != b.Stamp.Device {
		return false, err
	}
	// Bind mounts share a device. Linux compares the mounts before it looks at
	// the names, and no system renames ".".
	err := f.at("rename", first+"/x", func(from int, _ string) error {
		return f.at("rename", second+"/x", func(to int, _ string) error { return renameAt(from, ".", to, ".") })
	})
	return !errors.Is(err, syscall.EXDEV), nil
}

// CheckMount fails if a path is on a mount that is read-only.
func (f *FS) CheckMount(name string) error {
	if err := f.Writable(name); errors.Is(err, syscall.EROFS) {
		return err
	}
	return nil
}
