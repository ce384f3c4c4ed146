//go:build linux

package nspawn

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// rebootStatus is how systemd-nspawn exits when its machine reboots.
const rebootStatus = 133

// enterCgroups moves the shell into the control groups before "--", and runs what follows.
const enterCgroups = `while [ "$1" != -- ]; do mkdir -p "$1"; echo $$ >"$1/cgroup.procs"; shift; done; shift; exec "$@"`

// boot is one run of the machine's systemd.
type boot struct {
	number int
	init   *os.Process
	// ended is closed once all its processes are gone.
	ended chan struct{}
	// cut is guarded by the machine's mutex.
	cut bool
}

func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// supervise boots the machine again after each reboot or power cut, until ctx ends.
func (m *Machine) supervise(ctx context.Context) {
	// The signal for a parent's death is sent when the thread that started the child ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(m.off)
	for ctx.Err() == nil && m.failure == nil {
		m.failure = m.runOnce(ctx)
		for _, dir := range m.cgroups {
			m.failure = errors.Join(m.failure, removeCgroup(dir))
		}
	}
}

// runOnce returns nil if the machine ended in a way after which it boots again.
func (m *Machine) runOnce(ctx context.Context) error {
	var console strings.Builder
	cmd := m.nspawn()
	cmd.Stdout, cmd.Stderr = &console, &console
	if err := cmd.Start(); err != nil {
		return err
	}
	b := &boot{ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // The exit status is read below.
		close(b.ended)
	}()
	b.init = awaitInit(cmd.Process.Pid, b.ended)
	if b.init != nil {
		defer context.AfterFunc(ctx, func() { _ = b.init.Kill() })()
		m.mu.Lock()
		b.number = m.boot.number + 1
		m.boot = b
		m.mu.Unlock()
	}
	<-b.ended
	m.mu.Lock()
	defer m.mu.Unlock()
	if b.cut || ctx.Err() != nil || cmd.ProcessState.ExitCode() == rebootStatus {
		return nil
	}
	return fmt.Errorf("systemd-nspawn ended with %s:\n%s", cmd.ProcessState, console.String())
}

func (m *Machine) nspawn() *exec.Cmd {
	args := append([]string{"-euc", enterCgroups, "sh"}, m.cgroups...)
	args = append(args, "--")
	network := "--private-network"
	if m.network != "" {
		// The path can be in /proc, which is another by the time that systemd-nspawn runs.
		args = append(args, "nsenter", "--net="+m.network)
		network = "--network-namespace-path=/proc/self/ns/net"
	}
	args = append(args,
		// A killed systemd-nspawn would leave its machine running, and its mounts in /run/systemd.
		"unshare", "--pid", "--kill-child", "--mount-proc",
		"sh", "-euc", `mkdir -p /run/systemd/nspawn; mount -t tmpfs tmpfs /run/systemd/nspawn; exec "$@"`, "sh",
		"systemd-nspawn", "--directory="+m.root, "--machine="+m.name, "--boot", "--quiet",
		"--register=no", "--keep-unit", "--settings=no", "--console=passive", network,
		"--resolv-conf=off", "--timezone=off", "--link-journal=no",
		"--overlay-ro="+filepath.Join(m.image, "usr")+":"+filepath.Join(m.root, "usr")+":/usr",
		// As on CoreOS, no rename leads from /etc to /var.
		"--bind=+/var:/var")
	if m.runsContainers {
		args = append(args, "--capability=CAP_NET_ADMIN", "--system-call-filter=@keyring bpf")
	}
	for _, bind := range m.binds {
		flag := "--bind="
		if bind.ReadOnly {
			flag = "--bind-ro="
		}
		args = append(args, flag+escapeColons(bind.Source)+":"+escapeColons(bind.Target))
	}
	// Nothing reads the console. With many units, their status lines would fill it, and systemd would wait for ever.
	args = append(args, "systemd.show_status=false")
	cmd := exec.Command("sh", args...)
	cmd.Env = append(os.Environ(), "SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1", "SYSTEMD_NSPAWN_LOCK=0")
	cmd.SysProcAttr = diesWithParent()
	return cmd
}

func escapeColons(name string) string { return strings.NewReplacer(`\`, `\\`, ":", `\:`).Replace(name) }

// awaitInit returns the machine's systemd, or nil if the machine ends first.
func awaitInit(unshare int, ended <-chan struct{}) *os.Process {
	for {
		if pid := child(child(unshare, "systemd-nspawn"), "systemd"); pid != 0 {
			// On Linux this cannot fail, and the handle never comes to mean another process.
			process, _ := os.FindProcess(pid)
			return process
		}
		select {
		case <-ended:
			return nil
		case <-time.After(pollInterval):
		}
	}
}

// child returns the ID of a process's child with that name, or 0.
func child(parent int, name string) int {
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", parent))
	for field := range strings.FieldsSeq(string(children)) {
		if comm, _ := os.ReadFile("/proc/" + field + "/comm"); string(comm) == name+"\n" {
			pid, _ := strconv.Atoi(field)
			return pid
		}
	}
	return 0
}

func (b *boot) isOver() bool {
	return b.init == nil || b.init.Signal(syscall.Signal(0)) != nil
}

// command enters the machine, and gives up the capabilities that reach the shared kernel.
func (b *boot) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "nsenter", append([]string{
		"--target", strconv.Itoa(b.init.Pid), "--mount", "--uts", "--ipc", "--net", "--pid", "--cgroup", "--root", "--wd",
		"/usr/bin/setpriv", "--bounding-set=-sys_time,-sys_module,-sys_rawio,-sys_boot,-syslog", "--",
	}, args...)...)
	cmd.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", "HOME=/root", "LANG=C.UTF-8"}
	cmd.WaitDelay = 10 * time.Second
	return cmd
}
