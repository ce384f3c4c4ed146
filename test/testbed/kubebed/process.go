//go:build linux

package kubebed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

const logLinesOnFailure = 20

// process is one run of a part of the control plane.
type process struct {
	cmd   *exec.Cmd
	ended chan struct{}
}

// startTied starts a command that the kernel kills if this process ends first.
// done gets the result of waiting for it.
func startTied(cmd *exec.Cmd, done func(error)) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	go func() {
		// The signal is sent when the thread that started the child ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			done(cmd.Wait())
		}
	}()
	return <-started
}

// startProcess appends all that the command prints to a log file.
func startProcess(cmd *exec.Cmd, logFile string) (*process, error) {
	log, err := os.OpenFile(logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	p := &process{cmd: cmd, ended: make(chan struct{})}
	return p, startTied(cmd, func(error) { close(p.ended) })
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // It may have ended by itself.
	<-p.ended
}

// output runs a command and returns its standard output. The error holds its standard error.
func output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	ended := make(chan error)
	err := startTied(cmd, func(err error) { ended <- err })
	if err == nil {
		err = <-ended
	}
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(cmd.Args, " "), err, strings.TrimSpace(stderr.String()))
	}
	return stdout.String(), err
}

// scratchDir makes a directory in memory if it can, where etcd's syncs cost nothing.
// A shell removes it once its input closes, which also happens when the test crashes.
func scratchDir(t testing.TB) string {
	t.Helper()
	const memory, enough = "/dev/shm", 2 << 30
	parent := os.TempDir()
	var stat syscall.Statfs_t
	if syscall.Statfs(memory, &stat) == nil && stat.Bavail*uint64(stat.Bsize) >= enough {
		parent = memory
	}
	dir, err := os.MkdirTemp(parent, "simmer-kube-")
	require.NoError(t, err)

	remover := exec.Command("sh", "-c", `read -r _; rm -rf "$1" || { sleep 1; rm -rf "$1"; }`, "sh", dir)
	remover.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := remover.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, remover.Start())
	t.Cleanup(func() {
		require.NoError(t, input.Close())
		require.NoError(t, remover.Wait())
	})
	return dir
}

func logEnds(t testing.TB, dir string) {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(dir, "*.log"))
	for _, file := range files {
		content, _ := os.ReadFile(file)
		lines := slices.Collect(strings.Lines(string(content)))
		t.Logf("the end of %s:\n%s", filepath.Base(file), strings.Join(lines[max(0, len(lines)-logLinesOnFailure):], ""))
	}
}
