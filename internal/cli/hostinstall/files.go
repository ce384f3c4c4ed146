package hostinstall

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

// contents are what a path holds. The zero value is an absent path.
type contents struct {
	kind rootfs.Kind
	// access is left out for a link, and data is then its target.
	access rootfs.Access
	data   []byte
}

func regularFile(mode int, data []byte) contents {
	return contents{kind: rootfs.File, access: ownedByCaller(mode), data: data}
}

func folder(mode int) contents { return contents{kind: rootfs.Directory, access: ownedByCaller(mode)} }

func symlink(target string) contents { return contents{kind: rootfs.Symlink, data: []byte(target)} }

// ownedByCaller makes root the owner on a real machine, also of a file that a user had put there.
func ownedByCaller(mode int) rootfs.Access {
	return rootfs.Access{Mode: mode, UID: os.Geteuid(), GID: os.Getegid()}
}

func (c contents) equal(other contents) bool {
	return c.holdsSame(other) && c.access == other.access
}

// holdsSame is equal, but for the mode and the owner.
func (c contents) holdsSame(other contents) bool {
	return c.kind == other.kind && bytes.Equal(c.data, other.data)
}

// file is a path with what it should hold.
type file struct {
	path string
	contents
}

// read does not follow a link at the end of the path.
func (h *Host) read(name string) (contents, error) {
	resolved, info, err := h.stat(name)
	if err != nil {
		return contents{}, err
	}
	found := contents{kind: info.Kind, access: info.Access}
	switch info.Kind {
	case rootfs.Symlink:
		return symlink(info.Target), nil
	case rootfs.File:
		found.data, err = h.fs.ReadFile(resolved)
	case rootfs.Absent, rootfs.Directory, rootfs.Special:
	}
	return found, err
}

func (h *Host) stat(name string) (resolved string, info rootfs.Info, err error) {
	resolved, err = rootfs.Resolve(h.fs, name)
	if err != nil {
		return "", info, fmt.Errorf("%s: %w", name, err)
	}
	info, err = h.fs.Stat(resolved)
	return resolved, info, err
}

func (h *Host) exists(name string) bool {
	_, info, err := h.stat(name)
	return err == nil && info.Kind != rootfs.Absent
}

// readText follows links, and gives no text for a file that is absent.
func (h *Host) readText(name string) (string, error) {
	resolved, err := rootfs.Follow(h.fs, name)
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	found, err := h.read(resolved)
	return string(found.data), err
}

// write makes a path hold something in one durable step, with its SELinux label.
func (h *Host) write(ctx context.Context, name string, want contents) error {
	final, info, err := h.stat(name)
	if err != nil {
		return err
	}
	if want.kind == rootfs.Absent {
		return h.remove(final, info.Kind)
	}
	staged := path.Join(path.Dir(final), "."+path.Base(final)+".simmer-new")
	label := func(dir *os.File, base string) error { return h.system.Label(ctx, dir, base, final) }
	if err := h.fs.PutLabeled(final, staged, func() error { return h.create(staged, want) }, label); err != nil {
		return fmt.Errorf("writing %s: %w", name, err)
	}
	return nil
}

func (h *Host) create(name string, want contents) error {
	if want.kind == rootfs.Directory {
		return h.fs.Mkdir(name, want.access)
	}
	if want.kind == rootfs.Symlink {
		return h.fs.Symlink(name, string(want.data), rootfs.ModeOnly(0o777))
	}
	return h.fs.Create(name, want.access, func(w io.Writer) error {
		_, err := w.Write(want.data)
		return err
	})
}

// remove takes a folder only if that is empty.
func (h *Host) remove(resolved string, kind rootfs.Kind) error {
	if kind == rootfs.Absent {
		return nil
	}
	unlink := h.fs.Unlink
	if kind == rootfs.Directory {
		unlink = h.fs.Rmdir
	}
	if err := unlink(resolved); err != nil {
		return err
	}
	return h.fs.Sync(path.Dir(resolved))
}

// removeAll removes a path with all that it holds.
func (h *Host) removeAll(name string) error {
	resolved, _, err := h.stat(name)
	if err != nil {
		return err
	}
	return h.fs.RemoveAll(resolved)
}

// list returns the names in a folder, or none if there is no folder.
func (h *Host) list(dir string) ([]string, error) {
	resolved, err := rootfs.Follow(h.fs, dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return h.fs.List(resolved)
}
