// Package tree reads a config repository without ever leaving it.
package tree

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
)

// MaxFiles is the most files and folders that one walk visits.
const MaxFiles = 100_000

// ErrTooManyFiles means that a walk has passed MaxFiles.
var ErrTooManyFiles = fmt.Errorf(
	"there are more than %d files; narrow --path, or name folders in .simmerignore", MaxFiles)

const maxLinks = 40

// ErrEscapes means that a path is, or goes through, a symlink out of the tree.
var ErrEscapes = errors.New("a symlink leads out of the config tree and was not followed; " +
	"commit what it points to in its place, or name it in .simmerignore if no config needs it")

// ErrLoop means that following a path's symlinks never ends.
var ErrLoop = errors.New("its symlinks form a loop; remove one, or name it in .simmerignore if no config needs it")

// Resolve returns the path that name stands for, with no symlink in it. The
// links are followed here, so that fsys is never asked to follow one.
func Resolve(fsys fs.FS, name string) (string, fs.FileInfo, error) {
	if wide, ok := fsys.(widened); ok {
		return wide.resolve(name)
	}
	resolved, info, err := follow(fsys, name)
	if err != nil {
		return "", nil, err
	}
	return resolved, info, nil
}

// follow is Resolve, but if the name does not exist it still returns where that would be.
func follow(fsys fs.FS, name string) (string, fs.FileInfo, error) {
	resolved := "."
	rest := strings.Split(name, "/")
	var reached fs.FileInfo
	for links := 0; len(rest) > 0; {
		next := path.Join(resolved, rest[0])
		rest = rest[1:]
		if !fs.ValidPath(next) {
			return "", nil, ErrEscapes
		}
		// No commit holds .git, and in CI its config can hold a token.
		if strings.EqualFold(path.Base(next), ".git") {
			return "", nil, fs.ErrNotExist
		}
		info, err := fs.Lstat(fsys, next)
		if err != nil {
			return path.Join(next, path.Join(rest...)), nil, plain(err)
		}
		if IsSubmodule(info.Mode()) {
			return "", nil, SubmoduleError{next}
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			resolved, reached = next, info
			continue
		}
		target, err := fs.ReadLink(fsys, next)
		if err != nil {
			return "", nil, plain(err)
		}
		if path.IsAbs(target) {
			return "", nil, ErrEscapes
		}
		links++
		if links > maxLinks {
			return "", nil, ErrLoop
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return resolved, reached, nil
}

// ErrTooLarge means that a file is larger than the caller's limit.
var ErrTooLarge = errors.New("larger than the limit")

// Read returns a regular file's bytes. Past limit it returns the first limit bytes and ErrTooLarge.
// What a git filter has left in a file's place is a FilterError. Its errors do not repeat the name.
func Read(fsys fs.FS, name string, limit int64) ([]byte, error) {
	resolved, info, err := Resolve(fsys, name)
	if err != nil {
		return nil, err
	}
	return ReadResolved(fsys, resolved, info, limit)
}

// ReadResolved is Read for what Resolve has returned.
func ReadResolved(fsys fs.FS, resolved string, info fs.FileInfo, limit int64) ([]byte, error) {
	if !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	file, err := fsys.Open(resolved)
	if err != nil {
		return nil, plain(err)
	}
	defer file.Close()
	// A working tree knows the size of a file only once it has converted it.
	info, err = file.Stat()
	if err != nil {
		return nil, plain(err)
	}
	data := make([]byte, min(info.Size(), limit))
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, plain(err)
	}
	if err := checkUnfiltered(data); err != nil {
		return nil, err
	}
	if info.Size() > limit {
		return data, fmt.Errorf("%w of %d MiB", ErrTooLarge, limit>>20)
	}
	return data, nil
}

// Walk is fs.WalkDir, which follows no symlink, within MaxFiles.
func Walk(fsys fs.FS, root string, visit func(name string, entry fs.DirEntry) error) error {
	visited := 0
	return fs.WalkDir(fsys, root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("%s: %w", name, plain(err))
		}
		visited++
		if visited > MaxFiles {
			return ErrTooManyFiles
		}
		return visit(name, entry)
	})
}

// plain drops the operation and path from an error, so that a commit and a folder give the same message.
func plain(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fs.ErrNotExist
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
