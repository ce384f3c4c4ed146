//go:build linux

package hostos

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

const pollInterval = 100 * time.Millisecond

type host struct {
	*systemd
	fs     *rootfs.FS
	log    *slog.Logger
	distro func() distro
	users  userManagers
}

// New returns the machine at options.Root. It touches nothing until it is used.
func New(options Options) (System, error) { return newHost(options), nil }

func newHost(options Options) *host {
	root := path.Clean(cmp.Or(options.Root, "/"))
	h := &host{
		systemd: newSystemd(root),
		fs:      &rootfs.FS{Root: root},
		log:     cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
	}
	h.distro = sync.OnceValue(h.readDistro)
	return h
}

func (h *host) BootID(context.Context) (string, error) {
	id, err := h.fs.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
}

func (*host) Monotonic() time.Duration {
	var now unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &now); err != nil {
		return 0
	}
	// systemd's timestamps are no finer.
	return time.Duration(now.Nano()).Truncate(time.Microsecond)
}

func (*host) Announce(context.Context, disruption.Action) error { return nil }

// Drain has nothing to do: a fleet that has workloads moves them itself.
func (*host) Drain(context.Context) error { return nil }

func (*host) Privileged() bool { return os.Geteuid() == 0 }

// stat describes a path as the machine sees it, following links, and returns where they lead.
func (h *host) stat(name string) (string, rootfs.Info, error) {
	resolved, err := rootfs.Follow(h.fs, name)
	if errors.Is(err, rootfs.ErrNotDirectory) {
		return name, rootfs.Info{}, nil
	}
	if err != nil {
		return name, rootfs.Info{}, err
	}
	info, err := h.fs.Stat(resolved)
	return resolved, info, err
}

func (h *host) exists(name string) (bool, error) {
	_, info, err := h.stat(name)
	return info.Kind != rootfs.Absent, err
}

// read returns the text of a file, which is empty if there is none.
func (h *host) read(name string) (string, error) {
	resolved, info, err := h.stat(name)
	if err != nil || info.Kind == rootfs.Absent {
		return "", err
	}
	text, err := h.fs.ReadFile(resolved)
	return string(text), err
}

// replace writes a file in one step. One that exists keeps its mode and owners.
func (h *host) replace(ctx context.Context, name, text string) error {
	final, info, err := h.stat(name)
	if err != nil {
		return err
	}
	if info.Kind == rootfs.Absent {
		info.Access = rootfs.ModeOnly(0o644)
	}
	staged := final + ".simmer-new"
	create := func() error {
		return h.fs.Create(staged, info.Access, func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return err
		})
	}
	label := func(dir *os.File, base string) error { return h.Label(ctx, dir, base, final) }
	return h.fs.PutLabeled(final, staged, create, label)
}

// withLine returns text with one more line.
func withLine(text, line string) string {
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text + line + "\n"
}
