//go:build linux

package nspawn

import (
	_ "embed"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed"
)

// recipe turns a new Debian tree into the image.
//
//go:embed image.sh
var recipe string

//go:embed rpm-ostree.sh
var rpmOstree string

const basePackages = "systemd,systemd-sysv,dbus,procps,openssh-server,openssh-client,git," +
	"libnss-extrausers,selinux-utils,policycoreutils"

// image returns the tree that machines are copied from, and builds it if no run has yet.
func image(t testing.TB, extraPackages []string) string {
	t.Helper()
	debian, err := testbed.ThisDebian()
	if err != nil {
		testbed.Unavailable(t, "the test machine needs root on Debian: "+err.Error())
	}
	if err := testbed.AptInstall("systemd-container", "mmdebstrap"); err != nil {
		t.Log(err)
		testbed.Unavailable(t, "the test machine needs the packages systemd-container and mmdebstrap, "+
			"and apt could not install them")
	}
	packages := append([]string{basePackages}, extraPackages...)
	key := strings.Join(append([]string{debian.Suite, recipe, rpmOstree}, packages...), "\x00")
	dir, err := testbed.Cached("nspawn", key, func(dir string) error {
		t.Log("building the test machine's image in", dir)
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		tree := filepath.Join(dir, "root")
		if err := debian.Bootstrap(tree, packages); err != nil {
			return err
		}
		_, err := testbed.Output(testbed.Contained("chroot", tree, "/bin/sh", "-euc", recipe, "sh", rpmOstree))
		return err
	})
	require.NoError(t, err)
	return filepath.Join(dir, "root")
}
