package testbed

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// Debian is the release that this machine runs, from which the test machines are built too.
type Debian struct {
	Suite string
	// sources is the file that lists its mirrors.
	sources string
}

// ThisDebian fails unless this user is root on Debian.
func ThisDebian() (Debian, error) {
	if os.Geteuid() != 0 {
		return Debian{}, errors.New("this user is not root")
	}
	const printSuite = `. /etc/os-release && test "$ID" = debian && printf %s "$VERSION_CODENAME"`
	suite, err := Output(exec.Command("sh", "-c", printSuite))
	if err != nil {
		return Debian{}, errors.New("this system is not Debian")
	}
	for _, sources := range []string{"/etc/apt/sources.list.d/debian.sources", "/etc/apt/sources.list"} {
		if _, err := os.Stat(sources); err == nil {
			return Debian{Suite: suite, sources: sources}, nil
		}
	}
	return Debian{}, errors.New("apt has neither debian.sources nor sources.list")
}

// Bootstrap makes a new Debian tree with those packages. It needs the package mmdebstrap.
func (d Debian) Bootstrap(tree string, packages []string) error {
	_, err := Output(Contained("mmdebstrap", "--mode=root", "--variant=apt", "--include="+strings.Join(packages, ","),
		"--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=path-exclude=/usr/share/locale/*", d.Suite, tree, d.sources))
	return err
}

// Contained returns a command that runs in namespaces of its own, so that it leaves nothing mounted and
// nothing running, even if this process is killed.
func Contained(args ...string) *exec.Cmd {
	cmd := exec.Command("unshare", append([]string{"--mount", "--pid", "--kill-child", "--mount-proc"}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// AptInstall installs Debian packages on this machine, unless it has them all.
func AptInstall(packages ...string) error {
	query := exec.Command("dpkg-query", append([]string{"--show", "--showformat=${db:Status-Status} "}, packages...)...)
	if states, _ := Output(query); states == strings.Repeat("installed ", len(packages)) {
		return nil
	}
	// Several test packages can get here at once, and "apt-get update" does not wait for another.
	cache, err := CacheDir()
	if err != nil {
		return err
	}
	// An unrelated source that cannot be reached fails the update, but not the installation.
	const script = `apt-get update; apt-get install --yes --no-install-recommends -o DPkg::Lock::Timeout=300 "$@"`
	install := exec.Command("flock", append([]string{cache + "/apt.lock", "sh", "-c", script, "sh"}, packages...)...)
	install.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
	_, err = Output(install)
	return err
}
