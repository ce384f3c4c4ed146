//go:build linux

package nspawn

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed"
)

// Files in the machine.
const (
	// NextCmdline holds what the next boot shows as /proc/cmdline.
	NextCmdline = "/var/lib/testbed/next-cmdline"
	// RPMOstreeLog gets a line for each call to the stand-in for rpm-ostree: its arguments.
	RPMOstreeLog = "/var/lib/testbed/rpm-ostree.log"
)

const (
	// waitTimeout bounds every wait and command, so that a hang fails its own test.
	waitTimeout  = 2 * time.Minute
	pollInterval = 20 * time.Millisecond
)

// Options describe a machine.
type Options struct {
	// Name is its hostname; "node" if empty.
	Name  string
	Binds []Bind
	// Files, by path, are there before the first boot. Those under /usr stand for the
	// OS's own. One that starts with "#!" has mode 0755, any other 0644.
	Files map[string]string
	// Packages are Debian packages to add to the OS. Each new list builds an image of its own.
	Packages []string
	// Network is the path of a network namespace to join, and to keep across reboots.
	Network string
	// RunsContainers allows what a container runtime needs, such as setting up networks.
	RunsContainers bool
	// Podman adds podman with its quadlet generators, BusyboxTar, sudo, and a systemd for each user who lingers.
	// Containers, rootless ones too, use the machine's network. Root's can name a bridge, which has no NAT or DNS.
	Podman bool
}

// Bind shows a file or directory of this machine at Target in the test machine.
type Bind struct {
	Source, Target string
	ReadOnly       bool
}

// Machine is a running test machine. It boots again by itself after a reboot.
type Machine struct {
	t           testing.TB
	name        string
	image, root string
	binds       []Bind
	cgroups     []string

	network        string
	runsContainers bool

	// off is closed when the machine will not boot again; failure then says why.
	off     chan struct{}
	failure error

	mu   sync.Mutex
	boot *boot
}

// Start boots a new machine, waits until it is up, and removes it when the test ends.
func Start(t testing.TB, options Options) *Machine {
	t.Helper()
	testbed.SkipInShort(t, "a machine with systemd")
	if options.Podman {
		options = withPodman(t, options)
	}
	m := &Machine{
		t: t, name: cmp.Or(options.Name, "node"), image: image(t, options.Packages), binds: options.Binds,
		network: options.Network, runsContainers: options.RunsContainers, off: make(chan struct{}), boot: &boot{},
	}
	var err error
	m.cgroups, err = cgroups("simmer-test-" + rand.Text())
	if err == nil {
		parent := filepath.Dir(m.cgroups[0])
		_, err = testbed.Output(exec.Command("unshare", "--mount", "--net", "--pid", "--fork", "test", "-w", parent))
	}
	if err != nil {
		testbed.Unavailable(t, "the test machine needs to make namespaces and control groups: "+err.Error())
	}
	// Unlike t.TempDir, this has no commas or colons, which mount options cannot hold.
	dir, err := os.MkdirTemp("", "simmer-nspawn-")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	m.root = filepath.Join(dir, "root")
	require.NoError(t, m.copyImage(options.Files))

	ctx, stop := context.WithCancel(context.Background())
	go m.supervise(ctx)
	t.Cleanup(func() {
		if t.Failed() {
			m.logJournal()
		}
		stop()
		<-m.off
		require.NoError(t, m.failure)
	})
	m.WaitBoot(1)
	if options.Podman {
		m.packBusybox()
	}
	return m
}

// copyImage copies all but /usr. The copy's own /usr is laid over the image's at each boot.
func (m *Machine) copyImage(files map[string]string) error {
	const script = `umask 022; mkdir -p "$2/usr/lib"; cd "$1"
		find . -mindepth 1 -maxdepth 1 ! -name usr -exec cp -a --reflink=auto -t "$2" {} +
		cp -a --parents usr/lib/os-release usr/local "$2"
		echo "$3" >"$2/etc/hostname"`
	if _, err := testbed.Output(exec.Command("sh", "-euc", script, "sh", m.image, m.root, m.name)); err != nil {
		return err
	}
	root, err := os.OpenRoot(m.root)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, content := range files {
		name := path.Join(".", name)
		mode := fs.FileMode(0o644)
		if strings.HasPrefix(content, "#!") {
			mode = 0o755
		}
		if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		if err := root.WriteFile(name, []byte(content), mode); err != nil {
			return err
		}
	}
	return nil
}

func (m *Machine) logJournal() {
	if b := m.current(); !b.isOver() {
		journal, _ := m.run(b, nil, "journalctl", "--no-pager", "--lines=80", "--output=short-precise")
		m.t.Logf("the end of the journal of %s:\n%s", m.name, journal)
	}
}

func (m *Machine) current() *boot {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.boot
}

// await returns the running boot once it is ready.
func (m *Machine) await(what string, ready func(*boot) bool) (*boot, error) {
	deadline := time.After(waitTimeout)
	for {
		if b := m.current(); !b.isOver() && ready(b) {
			return b, nil
		}
		select {
		case <-m.off:
			return nil, fmt.Errorf("%s is off: %w", m.name, cmp.Or(m.failure, context.Canceled))
		case <-deadline:
			return nil, fmt.Errorf("%s: waited %s for %s", m.name, waitTimeout, what)
		case <-time.After(pollInterval):
		}
	}
}

func (m *Machine) running() (*boot, error) {
	return m.await("a boot", func(*boot) bool { return true })
}

// Boots counts the boots that have begun. The first is 1.
func (m *Machine) Boots() int { return m.current().number }

// WaitBoot waits until that boot, or a later one, has started all its units.
func (m *Machine) WaitBoot(number int) {
	m.t.Helper()
	_, err := m.await(fmt.Sprint("boot ", number), func(b *boot) bool {
		if b.number < number {
			return false
		}
		state, _ := m.run(b, nil, "systemctl", "is-system-running")
		return state == "running\n" || state == "degraded\n"
	})
	require.NoError(m.t, err)
}

// BootID is the ID of the running boot.
func (m *Machine) BootID() string {
	m.t.Helper()
	return strings.TrimSpace(m.ReadFile("/proc/sys/kernel/random/boot_id"))
}

// Reboot shuts the machine down in order, and waits for the next boot.
func (m *Machine) Reboot() {
	m.t.Helper()
	next := m.Boots() + 1
	// The shutdown can kill the command that asked for it.
	_, _ = m.Run("systemctl", "start", "--no-block", "--job-mode=replace-irreversibly", "reboot.target")
	m.WaitBoot(next)
}

// PowerCut kills all the machine's processes at once, and waits for the next boot.
// Unlike a real one, it keeps what was written but not yet synced.
func (m *Machine) PowerCut() {
	m.t.Helper()
	b, err := m.running()
	require.NoError(m.t, err)
	m.mu.Lock()
	b.cut = true
	m.mu.Unlock()
	// With its first process, the kernel kills a whole PID namespace. It may be rebooting already.
	_ = b.init.Kill()
	m.WaitBoot(b.number + 1)
}

// Run runs a command as root in the machine, and returns its standard output.
// The error holds its standard error. Between two boots it waits for the next
// to begin; a command that a reboot cuts short fails.
func (m *Machine) Run(args ...string) (string, error) { return m.pipe(nil, args...) }

// MustRun is Run, but fails the test on an error.
func (m *Machine) MustRun(args ...string) string {
	m.t.Helper()
	stdout, err := m.Run(args...)
	require.NoError(m.t, err, stdout)
	return stdout
}

// AsUser returns a command line for Run that runs a command as a user, with the variables by which systemctl --user
// and podman find that user's systemd. Unlike a login, it does not start that systemd.
func AsUser(user string, args ...string) []string {
	const script = `user=$1; shift; export HOME=$(getent passwd "$user" | cut -d: -f6)
		export XDG_RUNTIME_DIR=/run/user/$(id -u "$user")
		exec setpriv --reuid="$user" --regid="$(id -g "$user")" --init-groups -- "$@"`
	return append([]string{"sh", "-euc", script, "sh", user}, args...)
}

func (m *Machine) pipe(stdin io.Reader, args ...string) (string, error) {
	b, err := m.running()
	if err != nil {
		return "", err
	}
	return m.run(b, stdin, args...)
}

func (m *Machine) run(b *boot, stdin io.Reader, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
	defer cancel()
	cmd := b.command(ctx, args...)
	cmd.Stdin = stdin
	stdout, err := testbed.Output(cmd)
	if err != nil {
		err = fmt.Errorf("%q on %s: %w", args, m.name, err)
	}
	return stdout, err
}

// ReadFile returns a file of the machine.
func (m *Machine) ReadFile(name string) string {
	m.t.Helper()
	return m.MustRun("cat", "--", name)
}

// WriteFile replaces a file of the machine, and makes its directories.
func (m *Machine) WriteFile(name, content string, mode fs.FileMode) {
	m.t.Helper()
	_, err := m.pipe(strings.NewReader(content), "sh", "-euc",
		`umask 022; mkdir -p "${1%/*}/"; cat >"$1.new"; chmod "$2" "$1.new"; mv -T "$1.new" "$1"`,
		"sh", name, fmt.Sprintf("%o", mode.Perm()))
	require.NoError(m.t, err)
}

// Install copies a program into /usr/local/bin, and returns its path there.
func (m *Machine) Install(binary string) string {
	m.t.Helper()
	content, err := os.ReadFile(binary)
	require.NoError(m.t, err)
	installed := path.Join("/usr/local/bin", filepath.Base(binary))
	m.WriteFile(installed, string(content), 0o755)
	return installed
}
