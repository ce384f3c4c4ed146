//go:build linux

package kubebed

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

const threadNamespace = "/proc/thread-self/ns/net"

// namespace is a network namespace that has no name, and so cannot outlive this process and its children.
type namespace struct{ *os.File }

func newNamespace() (n namespace, err error) {
	err = onSpareThread(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return err
		}
		n.File, err = os.Open(threadNamespace)
		return err
	})
	return n, err
}

// path names the namespace to other processes.
func (n namespace) path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), n.Fd()) }

// do runs f in the namespace. The sockets that f opens stay there.
func (n namespace) do(f func() error) error {
	return onSpareThread(func() error {
		conn, err := n.SyscallConn()
		if err != nil {
			return err
		}
		if closed := conn.Control(func(fd uintptr) { err = unix.Setns(int(fd), unix.CLONE_NEWNET) }); closed != nil {
			return closed
		}
		if err != nil {
			return err
		}
		return f()
	})
}

func (n namespace) command(program string, args ...string) *exec.Cmd {
	return exec.Command("nsenter", append([]string{"--net=" + n.path(), "--", program}, args...)...)
}

// configure runs commands of ip(8) in the namespace.
func (n namespace) configure(commands ...string) error {
	cmd := n.command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	_, err := output(cmd)
	return err
}

// onSpareThread lets f change its thread's network namespace. No other goroutine
// runs on that thread until it is back in its own.
func onSpareThread(f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		home, err := os.Open(threadNamespace)
		if err == nil {
			defer home.Close()
			err = f()
			// A thread that stays locked ends with its goroutine.
			if unix.Setns(int(home.Fd()), unix.CLONE_NEWNET) == nil {
				runtime.UnlockOSThread()
			}
		}
		result <- err
	}()
	return <-result
}
