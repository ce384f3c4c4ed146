package replace

import (
	"context"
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

// runTethered runs a program in a process group that is killed at the timeout, and when this process
// dies: the next one repeats the call, and two must not run at once.
func runTethered(ctx context.Context, command *exec.Cmd) error {
	// The group has to be tethered before the program can fork, and so has to exist before the program.
	// Any process can found it, and keeps it in being until it is waited for.
	founder := exec.CommandContext(ctx, "/proc/self/exe", "--help")
	founder.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := founder.Start(); err != nil {
		return fmt.Errorf("making its process group: %w", err)
	}
	_ = founder.Process.Kill()
	defer func() { _ = founder.Wait() }()
	group := founder.Process.Pid

	release, err := tether(group)
	if err != nil {
		return fmt.Errorf("tying its process group to this process: %w", err)
	}
	defer release()
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	command.Cancel = func() error {
		// The program itself may have left the group.
		return errors.Join(syscall.Kill(-group, syscall.SIGKILL), command.Process.Kill())
	}
	return command.Run()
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
		_, _ = unix.Close(ends[0]), unix.Close(ends[1])
	}
	if err := errors.Join(set(unix.F_SETOWN, -group), set(unix.F_SETSIG, int(unix.SIGKILL)), set(unix.F_SETFL, unix.O_ASYNC)); err != nil {
		release()
		return nil, err
	}
	return release, nil
}
