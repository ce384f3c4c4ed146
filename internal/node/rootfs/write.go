package rootfs

import (
	"errors"
	"io"
	"os"
	"path"
)

// Op is a sort of change.
type Op string

// The changes. Only the first three need free space.
const (
	OpCreate    Op = "create"
	OpWrite     Op = "write"
	OpLink      Op = "link"
	OpRename    Op = "rename"
	OpRemove    Op = "remove"
	OpAccess    Op = "set access of"
	OpOverwrite Op = "overwrite"
	OpSync      Op = "sync"
)

var errShared = errors.New("the file has gained another name")

func (f *FS) before(op Op, name string) error {
	if f.Before == nil {
		return nil
	}
	return pathError(string(op), name, f.Before(op))
}

func (f *FS) change(op Op, name string, do func(dir int, base string) error) error {
	if err := f.before(op, name); err != nil {
		return err
	}
	return f.at(string(op), name, do)
}

// Create makes a new file with what fill writes, and syncs it.
func (f *FS) Create(name string, access Access, fill func(io.Writer) error) error {
	if err := f.before(OpCreate, name); err != nil {
		return err
	}
	file, err := f.open(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := f.before(OpWrite, name); err != nil {
		return err
	}
	if err := fill(file); err != nil {
		return err
	}
	if err := setAccess(file, access); err != nil {
		return err
	}
	return file.Sync()
}

// Put creates or replaces a file in one step, by way of NAME.tmp.
func (f *FS) Put(name string, access Access, fill func(io.Writer) error) error {
	temporary := name + ".tmp"
	if err := f.RemoveAll(temporary); err != nil {
		return err
	}
	if err := f.Create(temporary, access, fill); err != nil {
		return errors.Join(err, f.RemoveAll(temporary))
	}
	if err := f.Rename(temporary, name); err != nil {
		return err
	}
	return f.Sync(path.Dir(name))
}

// PutLabeled creates or replaces a path in one durable step, with its SELinux label. The path is made at
// staged, which is in the same directory, by create. Then label is called with that directory and the staged name.
func (f *FS) PutLabeled(name, staged string, create func() error, label func(dir *os.File, base string) error) error {
	dir, err := f.OpenDir(path.Dir(name))
	if err != nil {
		return err
	}
	defer dir.Close()

	err = f.RemoveAll(staged)
	if err == nil {
		err = create()
	}
	if err == nil {
		err = label(dir, path.Base(staged))
	}
	if err == nil {
		err = f.Rename(staged, name)
	}
	if err != nil {
		return errors.Join(err, f.RemoveAll(staged))
	}
	return dir.Sync()
}

// Overwrite writes over the start of a file in place, and syncs it.
func (f *FS) Overwrite(name string, data []byte) error {
	if err := f.before(OpOverwrite, name); err != nil {
		return err
	}
	file, err := f.open(name, os.O_WRONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.Sync()
}

// Mkdir makes a new directory.
func (f *FS) Mkdir(name string, access Access) error {
	err := f.change(OpCreate, name, func(dir int, base string) error { return mkdirAt(dir, base, access) })
	if err != nil {
		return err
	}
	return f.SetAccess(name, access)
}

// MkdirAll makes a directory and its parents where they are missing.
func (f *FS) MkdirAll(name string, access Access) error {
	if info, err := f.Stat(name); err != nil || info.Kind == Directory {
		return err
	}
	if name == "/" {
		// The root's own parents are not made: a sandbox node that was deleted or moved must not come back.
		return os.Mkdir(f.Root, 0o755)
	}
	if err := f.MkdirAll(path.Dir(name), access); err != nil {
		return err
	}
	if err := f.Mkdir(name, access); err != nil {
		return err
	}
	return f.Sync(path.Dir(name))
}

// Symlink makes a new symbolic link.
func (f *FS) Symlink(name, target string, access Access) error {
	return f.change(OpCreate, name, func(dir int, base string) error { return symlinkAt(dir, base, target, access) })
}

// Link gives a file, or a symbolic link itself, another name.
func (f *FS) Link(from, to string) error { return f.between(OpLink, from, to, linkAt) }

// Rename moves from over to.
func (f *FS) Rename(from, to string) error { return f.between(OpRename, from, to, renameAt) }

func (f *FS) between(op Op, from, to string, do func(int, string, int, string) error) error {
	return f.change(op, to, func(toDir int, toBase string) error {
		fromDir, err := f.walk(path.Dir(from))
		if err != nil {
			return err
		}
		defer closeDirectory(fromDir)
		return do(fromDir, path.Base(from), toDir, toBase)
	})
}

// Unlink removes what is not a directory.
func (f *FS) Unlink(name string) error {
	return f.change(OpRemove, name, unlinkAt)
}

// Rmdir removes an empty directory.
func (f *FS) Rmdir(name string) error {
	return f.change(OpRemove, name, rmdirAt)
}

// RemoveAll removes a path, if it is there, with all that it holds.
func (f *FS) RemoveAll(name string) error {
	info, err := f.Stat(name)
	if err != nil || info.Kind == Absent {
		return err
	}
	if info.Kind != Directory {
		return f.Unlink(name)
	}
	children, err := f.List(name)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := f.RemoveAll(path.Join(name, child)); err != nil {
			return err
		}
	}
	return f.Rmdir(name)
}

// SetAccess changes a directory or a file in place. It refuses a file with
// several names: the other could be one that its owner has no right to.
func (f *FS) SetAccess(name string, access Access) error {
	if err := f.before(OpAccess, name); err != nil {
		return err
	}
	file, err := f.open(name, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := setAccess(file, access); err != nil {
		return err
	}
	return file.Sync()
}

func setAccess(file *os.File, access Access) error {
	info, err := describeOpen(file)
	if err != nil {
		return err
	}
	if info.Kind != Directory && info.Names > 1 {
		return pathError(string(OpAccess), file.Name(), errShared)
	}
	// A chown clears set-ID bits and capabilities: it comes first, and only if needed.
	if access.UID >= 0 && (access.UID != info.UID || access.GID != info.GID) {
		if err := file.Chown(access.UID, access.GID); err != nil {
			return err
		}
	}
	return pathError("chmod", file.Name(), chmod(file, access))
}

// Sync makes a directory's entries durable, if the directory is there.
func (f *FS) Sync(name string) error {
	if err := f.before(OpSync, name); err != nil {
		return err
	}
	dir, err := f.OpenDir(name)
	if IsAbsent(err) {
		return nil
	}
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
