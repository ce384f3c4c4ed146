package replace

import (
	"os/exec"
	"syscall"
)

// tether has a timeout kill the program's children too, and the program die with this process:
// the next one repeats the call, and two must not run at once.
func tether(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
}
