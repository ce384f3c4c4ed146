//go:build linux

package vm

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed"
)

const (
	// Address is the machine's own, on eth0.
	Address = "10.0.2.15"
	// ServerAddress is where the machine finds the servers of Options.Forwards.
	ServerAddress = "10.0.2.100"
	// RegistryPort is the port on ServerAddress at which podman accepts a registry without TLS.
	RegistryPort = 5000

	// Timeout bounds each wait and command. A first boot on a busy machine takes several minutes.
	Timeout = 15 * time.Minute
)

// Options describe a machine.
type Options struct {
	// Ignition is the config for its first boot.
	Ignition string
	// Forwards give each port on ServerAddress an address on this machine's loopback, as HOST:PORT.
	Forwards map[int]string
}

// Machine is a running virtual machine. It boots again by itself after a reboot or a power cut.
// Its methods return errors, so that subtests can share it.
type Machine struct {
	image   Image
	options Options
	// dir holds its disk, its Ignition config and the log of its console.
	dir string
	// sshAddress is on loopback.
	sshAddress string

	// off is closed when the machine will not boot again; failure then says why.
	off     chan struct{}
	failure error

	mu   sync.Mutex
	boot *boot
	// nextDeployment is the index of the deployment for the next boot only.
	nextDeployment int
}

// Start begins the first boot of a new machine, and removes the machine when the test ends.
func (i Image) Start(t testing.TB, options Options) *Machine {
	t.Helper()
	// Unlike t.TempDir, this has no commas, which QEMU's options cannot hold.
	dir, err := os.MkdirTemp("", "simmer-vm-")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	m := &Machine{
		image:   i,
		options: options,
		dir:     dir,
		// With an address of its own, no other test can take the port while the machine reboots.
		sshAddress: fmt.Sprintf("127.%d.%d.%d:2222", 1+rand.N(254), rand.N(256), 1+rand.N(254)),
		off:        make(chan struct{}),
		boot:       &boot{},
	}
	_, err = testbed.Output(exec.Command("cp", "--sparse=always", "--reflink=auto", i.path("disk.img"), dir))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(m.path("config.ign"), []byte(options.Ignition), 0o600))

	ctx, stop := context.WithCancel(context.Background())
	go m.supervise(ctx)
	t.Cleanup(func() {
		stop()
		<-m.off
		if t.Failed() {
			t.Logf("the end of the console:\n%s", m.consoleTail())
		}
		require.NoError(t, m.failure)
	})
	return m
}

func (m *Machine) path(name string) string { return filepath.Join(m.dir, name) }

func (m *Machine) consoleTail() string {
	console, _ := os.ReadFile(m.path("console.log"))
	lines := strings.Split(string(console), "\n")
	return strings.Join(lines[max(len(lines)-60, 0):], "\n")
}

// supervise runs QEMU once for each boot, until ctx ends.
func (m *Machine) supervise(ctx context.Context) {
	// The signal for a parent's death is sent when the thread that started the child ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(m.off)
	for number := 1; ctx.Err() == nil && m.failure == nil; number++ {
		m.failure = m.runOnce(ctx, number)
	}
}

// runOnce returns nil if the boot ended in a way after which there is another.
func (m *Machine) runOnce(ctx context.Context, number int) error {
	m.mu.Lock()
	deployment := m.nextDeployment
	m.nextDeployment = 0
	m.mu.Unlock()
	arguments, err := bootArguments(m.path("disk.img"), deployment)
	if err != nil {
		return err
	}
	if number == 1 {
		arguments += " ignition.firstboot"
	}

	powered, cutPower := context.WithCancel(ctx)
	defer cutPower()
	m.mu.Lock()
	m.boot = &boot{number: number, powered: powered, cutPower: cutPower}
	m.mu.Unlock()
	if _, err := testbed.Output(m.qemu(powered, arguments)); err != nil && powered.Err() == nil {
		return fmt.Errorf("QEMU: %w", err)
	}
	return nil
}

// qemu returns the command for one boot. It exits when the machine reboots.
func (m *Machine) qemu(ctx context.Context, arguments string) *exec.Cmd {
	network := "user,id=net,restrict=on,ipv6=off,hostfwd=tcp:" + m.sshAddress + "-" + Address + ":22"
	for port, server := range m.options.Forwards {
		network += fmt.Sprintf(",guestfwd=tcp:%s:%d-cmd:socat - TCP:%s", ServerAddress, port, server)
	}
	// QEMU has one busy thread. As an equal of the other tests' many processes, it would take ten minutes to boot.
	cmd := exec.CommandContext(ctx, "nice", "-n", "-19", "qemu-system-x86_64",
		"-accel", "tcg", "-cpu", "Westmere", "-smp", "1", "-m", "2048", "-nodefaults", "-display", "none", "-no-reboot",
		"-kernel", m.image.path("vmlinuz"), "-initrd", m.image.path("initramfs.img"), "-append", arguments,
		"-fw_cfg", "name=opt/com.coreos/config,file="+m.path("config.ign"),
		// What the machine has written outlives QEMU in this machine's own cache, so it need not be flushed.
		"-drive", "if=virtio,format=raw,cache=unsafe,file="+m.path("disk.img"),
		"-netdev", network, "-device", "virtio-net-pci,netdev=net,romfile=",
		"-device", "virtio-rng-pci",
		"-chardev", "file,id=console,append=on,path="+m.path("console.log"), "-serial", "chardev:console")
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	// The forwarded connections hold its standard error open.
	cmd.WaitDelay = time.Second
	return cmd
}

func (m *Machine) current() *boot {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.boot
}

// Boots counts the boots that have begun. The first is 1.
func (m *Machine) Boots() int { return m.current().number }

// PowerCut stops the machine at once, so that all it has not written to its disk is lost, and waits for the next boot.
func (m *Machine) PowerCut() error {
	b := m.current()
	b.cutPower()
	return m.AwaitBoot(b.number + 1)
}

// BootPreviousDeployment reboots in order, and picks the second entry of the boot menu.
func (m *Machine) BootPreviousDeployment() error {
	m.mu.Lock()
	m.nextDeployment = 1
	next := m.boot.number + 1
	m.mu.Unlock()
	// The shutdown can end the session that asked for it.
	_, _ = m.Run("systemctl reboot --no-block")
	return m.AwaitBoot(next)
}
