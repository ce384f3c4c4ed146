//go:build linux

package nspawn

import (
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/gofrs/flock"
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
	packages := strings.Join(append([]string{basePackages}, extraPackages...), ",")
	suite, sources, err := debian()
	if err != nil {
		testbed.Unavailable(t, "the test machine needs root on Debian: "+err.Error())
	}
	cache, err := testbed.CacheDir()
	require.NoError(t, err)
	lock := flock.New(filepath.Join(cache, "nspawn.lock"))
	require.NoError(t, lock.Lock())
	defer lock.Close()

	if err := installTools(); err != nil {
		t.Log(err)
		testbed.Unavailable(t, "the test machine needs the packages systemd-container and mmdebstrap, "+
			"and apt could not install them")
	}
	key := sha256.Sum256([]byte(strings.Join([]string{suite, runtime.GOARCH, packages, recipe, rpmOstree}, "\x00")))
	tree := filepath.Join(cache, fmt.Sprintf("nspawn-%x", key[:8]))
	if _, err := os.Stat(tree); err != nil {
		t.Log("building the test machine's image in", tree)
		require.NoError(t, build(tree, suite, sources, packages))
	}
	return tree
}

// debian returns this machine's release and the file that lists its mirrors.
func debian() (suite, sources string, err error) {
	if os.Geteuid() != 0 {
		return "", "", errors.New("this user is not root")
	}
	const printSuite = `. /etc/os-release && test "$ID" = debian && printf %s "$VERSION_CODENAME"`
	suite, err = output(exec.Command("sh", "-c", printSuite))
	if err != nil {
		return "", "", errors.New("this system is not Debian")
	}
	for _, sources := range []string{"/etc/apt/sources.list.d/debian.sources", "/etc/apt/sources.list"} {
		if _, err := os.Stat(sources); err == nil {
			return suite, sources, nil
		}
	}
	return "", "", errors.New("apt has neither debian.sources nor sources.list")
}

func installTools() error {
	_, noNspawn := exec.LookPath("systemd-nspawn")
	_, noBootstrap := exec.LookPath("mmdebstrap")
	if noNspawn == nil && noBootstrap == nil {
		return nil
	}
	// An unrelated source that cannot be reached fails the update, but not the installation.
	_, updateErr := output(exec.Command("apt-get", "update"))
	install := exec.Command("apt-get", "install", "--yes", "--no-install-recommends",
		"-o", "DPkg::Lock::Timeout=300", "systemd-container", "mmdebstrap")
	install.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
	if _, err := output(install); err != nil {
		return errors.Join(updateErr, err)
	}
	return nil
}

// build gives the tree its name only once it is whole and on disk.
func build(tree, suite, sources, packages string) error {
	partial := filepath.Join(filepath.Dir(tree), "nspawn.partial")
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	for _, command := range [][]string{
		// In a namespace of its own, a build that is killed leaves nothing mounted.
		{"unshare", "--mount", "--pid", "--kill-child", "--mount-proc",
			"mmdebstrap", "--mode=root", "--variant=apt", "--include=" + packages,
			"--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=path-exclude=/usr/share/locale/*", suite, partial, sources},
		{"chroot", partial, "/bin/sh", "-euc", recipe, "sh", rpmOstree},
		{"sync", "--file-system", partial},
	} {
		cmd := exec.Command(command[0], command[1:]...)
		cmd.SysProcAttr = diesWithParent()
		if _, err := output(cmd); err != nil {
			return err
		}
	}
	return os.Rename(partial, tree)
}

// output runs a command and returns its standard output. The error holds its standard error.
func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, strings.TrimSpace(stderr.String()))
	}
	return string(stdout), err
}
