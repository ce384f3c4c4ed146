package replace

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// scratchFile returns an empty file that is on no disk, and what closes it.
func scratchFile() (*os.File, func(), error) {
	const name = "ignition"
	descriptor, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(descriptor), name)
	return file, func() { _ = file.Close() }, nil
}

// launcherName is the first argument of a Simmer that is started to become a provider's program.
const launcherName = "simmer-launcher"

// runTethered runs a program as the leader of a process group that is killed at the timeout, and when this
// process dies: the next one repeats the call, and two must not run at once. The program must not fork
// before its group is tethered, so the process starts as a launcher, which waits at a gate.
func runTethered(command *exec.Cmd) error {
	gate, opener, err := os.Pipe()
	if err != nil {
		return err
	}
	defer gate.Close()
	defer opener.Close()
	command.Args = append([]string{launcherName, command.Path}, command.Args...)
	command.Path = "/proc/self/exe"
	command.ExtraFiles = []*os.File{gate}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	if err := command.Start(); err != nil {
		return err
	}
	release, err := tether(command.Process.Pid)
	if err == nil {
		defer release()
		_, err = opener.Write([]byte{1})
	}
	if err != nil {
		_ = command.Cancel()
		_ = command.Wait()
		return fmt.Errorf("tying its process group to this process: %w", err)
	}
	return command.Wait()
}

// LaunchIfAsked turns a launcher into its program. In any other process it does nothing.
func LaunchIfAsked(args []string) error {
	if len(args) < 3 || args[0] != launcherName {
		return nil
	}
	const firstExtraFile = 3
	gate := os.NewFile(firstExtraFile, "gate")
	_, err := gate.Read(make([]byte, 1))
	if err = errors.Join(err, gate.Close()); err == nil {
		err = syscall.Exec(args[1], args[2:], os.Environ())
	}
	return fmt.Errorf("it cannot be started: %w", err)
}

// tether has the kernel kill a process group if this process dies before it calls release. A parent-death signal
// would spare the program's children. Instead, each end of a pipe is set to send SIGKILL when the other is closed.
func tether(group int) (release func(), err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, err
	}
	set := func(command, value int) (err error) {
		for _, end := range ends {
			_, refused := unix.FcntlInt(uintptr(end), command, value)
			err = errors.Join(err, refused)
		}
		return err
	}
	release = func() {
		_ = set(unix.F_SETFL, 0)
		for _, end := range ends {
			_ = unix.Close(end)
		}
	}
	err = errors.Join(set(unix.F_SETOWN, -group), set(unix.F_SETSIG, int(unix.SIGKILL)), set(unix.F_SETFL, unix.O_ASYNC))
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}
