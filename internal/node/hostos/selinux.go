//go:build linux

package hostos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

const (
	labelAttribute = "security.selinux"
	// longestLabel leaves room for a context that lists every category.
	longestLabel = 8 << 10
	// noLabel is the policy's word for a path that restorecon leaves alone.
	noLabel = "<<none>>"
)

// Label asks the policy about the final path: restorecon would go by the staged one.
func (h *host) Label(ctx context.Context, dir *os.File, staged, final string) error {
	policy, err := h.selinuxPolicy()
	if err != nil || policy == nil {
		return err
	}
	kind, err := kindAt(dir, staged)
	if err != nil {
		return fmt.Errorf("labelling %s: %w", final, err)
	}
	label, err := policy.customLabel(ctx, final)
	if err == nil && label == "" {
		label, err = policy.defaultLabel(ctx, final, kind)
	}
	if errors.Is(err, errNoProgram) && !policy.enforcing {
		h.log.Warn("not labelling a file: SELinux is permissive, and matchpathcon is missing", "path", final)
		return nil
	}
	if err != nil {
		return fmt.Errorf("finding the SELinux label of %s: %w", final, err)
	}
	return setLabel(dir, staged, final, label)
}

func (h *host) KeepCustomLabel(ctx context.Context, dir *os.File, backup, final string) error {
	policy, err := h.selinuxPolicy()
	if err != nil || policy == nil {
		return err
	}
	label, err := policy.customLabel(ctx, final)
	if err != nil {
		return fmt.Errorf("finding the SELinux label of %s: %w", final, err)
	}
	return setLabel(dir, backup, final, label)
}

// selinuxPolicy is the policy that a machine runs under.
type selinuxPolicy struct {
	*host
	enforcing bool
	// customizable are the types that an administrator or podman sets by hand, and that restorecon leaves.
	customizable []string
}

// selinuxPolicy returns nil if SELinux is off.
func (h *host) selinuxPolicy() (*selinuxPolicy, error) {
	enforce, err := h.read("/sys/fs/selinux/enforce")
	if err != nil || enforce == "" {
		return nil, err
	}
	// The kernel offers that file even where no policy is installed.
	configured, err := h.exists("/etc/selinux/config")
	if err != nil || !configured {
		return nil, err
	}
	config, err := h.read("/etc/selinux/config")
	if err != nil {
		return nil, err
	}
	types, err := h.read(path.Join("/etc/selinux", policyName(config), "contexts/customizable_types"))
	if err != nil {
		return nil, err
	}
	return &selinuxPolicy{host: h, enforcing: strings.TrimSpace(enforce) != "0", customizable: strings.Fields(types)}, nil
}

// policyName reads /etc/selinux/config as libselinux does.
func policyName(config string) string {
	name := "targeted"
	for line := range strings.Lines(config) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		if strings.EqualFold(key, "SELINUXTYPE") {
			name = strings.TrimSpace(value)
		}
	}
	return name
}

// customLabel returns the customizable label of a path or, if there is no such path yet, that of the nearest folder
// above it. It returns "" if the policy's default applies.
func (p *selinuxPolicy) customLabel(ctx context.Context, final string) (string, error) {
	for at := final; at != "/"; at = path.Dir(at) {
		info, err := p.fs.Stat(at)
		if err != nil {
			return "", err
		}
		if info.Kind == rootfs.Absent {
			continue
		}
		label, err := p.labelOf(at)
		if err != nil || !slices.Contains(p.customizable, typeOf(label)) {
			return "", err
		}
		if at == final {
			return label, nil
		}
		// Nobody has customized a folder that the policy labels so, and the policy may have other types below it.
		standard, err := p.defaultLabel(ctx, at, info.Kind)
		if err != nil || typeAndLevel(standard) == typeAndLevel(label) {
			return "", err
		}
		return label, nil
	}
	return "", nil
}

// defaultLabel returns "" for a path that the policy gives no label.
func (p *selinuxPolicy) defaultLabel(ctx context.Context, name string, kind rootfs.Kind) (string, error) {
	var class string
	switch kind {
	case rootfs.Directory:
		class = "dir"
	case rootfs.Symlink:
		class = "lnk_file"
	default:
		class = "file"
	}
	output, err := p.run(ctx, tool{args: []string{"matchpathcon", "-n", "-N", "-m", class, "--", name}})
	label := strings.TrimSpace(output)
	if err != nil || label == noLabel {
		return "", err
	}
	return label, nil
}

// typeAndLevel cuts the user and the role from a label such as "system_u:object_r:container_file_t:s0:c1,c2".
func typeAndLevel(label string) string {
	fields := strings.SplitN(label, ":", 3)
	return fields[len(fields)-1]
}

func typeOf(label string) string {
	name, _, _ := strings.Cut(typeAndLevel(label), ":")
	return name
}

// labelOf returns the label of a resolved path, or "" if it has none.
func (h *host) labelOf(name string) (string, error) {
	dir, err := h.fs.OpenDir(path.Dir(name))
	if err != nil {
		return "", err
	}
	defer dir.Close()
	value := make([]byte, longestLabel)
	size, err := unix.Lgetxattr(throughDescriptor(dir, path.Base(name)), labelAttribute, value)
	if errors.Is(err, unix.ENODATA) || errors.Is(err, unix.ENOTSUP) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return strings.TrimSuffix(string(value[:size]), "\x00"), nil
}

// setLabel does nothing if the label is "".
func setLabel(dir *os.File, name, final, label string) error {
	if label == "" {
		return nil
	}
	err := unix.Lsetxattr(throughDescriptor(dir, name), labelAttribute, []byte(label+"\x00"), 0)
	// Some file systems, as FAT, have one label for all their files.
	if err != nil && !errors.Is(err, unix.ENOTSUP) {
		return fmt.Errorf("labelling %s as %s: %w", final, label, err)
	}
	return nil
}

// throughDescriptor names an entry of an open directory, so that no link is followed on the way to it, whatever has
// been mounted on that directory or renamed since.
func throughDescriptor(dir *os.File, name string) string {
	return fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), name)
}

func kindAt(dir *os.File, name string) (rootfs.Kind, error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(int(dir.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return rootfs.Absent, err
	}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return rootfs.Directory, nil
	case unix.S_IFLNK:
		return rootfs.Symlink, nil
	default:
		return rootfs.File, nil
	}
}
