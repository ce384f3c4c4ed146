//go:build linux

package vm

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed"
)

// recipe turns a Debian tree into the image; image.sh is its entry point.
//
//go:embed image.sh customize.sh all:os
var recipe embed.FS

const (
	hostPackages  = "qemu-system-x86 mmdebstrap ostree e2fsprogs attr socat openssh-client"
	guestPackages = "systemd systemd-sysv udev dbus dbus-user-session libpam-systemd openssh-server sudo " +
		"linux-image-cloud-amd64 dracut ostree ostree-boot kmod iproute2 procps e2fsprogs uidmap busybox-static runc " +
		"selinux-policy-default selinux-utils policycoreutils zstd bubblewrap ca-certificates"
)

// Image is what a machine starts from.
type Image struct {
	// dir holds disk.img, vmlinuz, initramfs.img, and root's SSH key.
	dir string
	// Busybox is the path of a static busybox, from which a test can make container images.
	Busybox string
}

// BuildImage returns the image, and builds what no earlier run has. That takes about four minutes on a new machine.
func BuildImage(t testing.TB) Image {
	t.Helper()
	testbed.SkipInShort(t, "a virtual machine")
	debian, err := testbed.ThisDebian()
	if err != nil || runtime.GOARCH != "amd64" {
		testbed.Unavailable(t, "the virtual machine needs root on Debian, on an x86-64 processor")
	}
	if err := testbed.AptInstall(strings.Fields(hostPackages)...); err != nil {
		t.Log(err)
		testbed.Unavailable(t, "the virtual machine needs the packages "+hostPackages+", and apt could not install them")
	}
	ignition := testbed.Ignition(t)
	podman := testbed.Podman(t)

	// The Debian tree is cached by itself, so that a change to the recipe does not download it again.
	base, err := testbed.Cached("vm-debian", debian.Suite+guestPackages, func(dir string) error {
		t.Log("installing Debian for the virtual machine in", dir)
		return debian.Bootstrap(dir, strings.Fields(guestPackages))
	})
	require.NoError(t, err)
	digest, err := digestOf(recipe)
	require.NoError(t, err)
	dir, err := testbed.Cached("vm", digest+base+ignition+podman, func(dir string) error {
		t.Log("building the virtual machine's disk in", dir)
		if err := os.CopyFS(dir, recipe); err != nil {
			return err
		}
		build := testbed.Contained("sh", "image.sh", base, ignition, podman)
		build.Dir = dir
		_, err := testbed.Output(build)
		return err
	})
	require.NoError(t, err)
	return Image{dir: dir, Busybox: filepath.Join(base, "usr/bin/busybox")}
}

func (i Image) path(name string) string { return filepath.Join(i.dir, name) }

// digestOf changes with the name or the contents of any file.
func digestOf(files fs.FS) (string, error) {
	digest := sha256.New()
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		contents, err := fs.ReadFile(files, name)
		fmt.Fprintf(digest, "%q %q\n", name, contents)
		return err
	})
	return string(digest.Sum(nil)), err
}
