package testbed

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// waitTimeout bounds each wait for a Process.
const waitTimeout = 3 * time.Minute

// Buffer can be read while it is written to.
type Buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

// Process is a program that runs in the background, and is killed when the test ends.
// If the test has failed, the program's output is logged.
type Process struct {
	Stdout, Stderr Buffer

	t       testing.TB
	command *exec.Cmd
	exited  chan struct{}
}

// StartSimmer starts the binary of BuildSimmer.
func StartSimmer(t testing.TB, environment []string, args ...string) *Process {
	t.Helper()
	return Start(t, BuildSimmer(t), environment, args...)
}

// Start starts a program with more variables. It does not inherit those of the test's that Simmer would read.
func Start(t testing.TB, program string, environment []string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, command: exec.CommandContext(t.Context(), program, args...), exited: make(chan struct{})}
	p.command.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool {
		isOurs := func(prefix string) bool { return strings.HasPrefix(v, prefix) }
		return slices.ContainsFunc([]string{"SIMMER_", "SOPS_", "NODE_NAME=", "POD_NAME="}, isOurs)
	}), environment...)
	p.command.Stdout = &p.Stdout
	p.command.Stderr = &p.Stderr
	p.command.WaitDelay = waitTimeout
	require.NoError(t, p.command.Start())
	go func() {
		_ = p.command.Wait() // The status says what matters.
		close(p.exited)
	}()
	t.Cleanup(func() {
		<-p.exited
		if t.Failed() {
			t.Logf("%v\n%s", args[:min(len(args), 3)], p.Output())
		}
	})
	return p
}

// PID is the process's ID.
func (p *Process) PID() int { return p.command.Process.Pid }

// Running is false once the process has exited.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Status waits for the exit status, which is -1 for a signal.
func (p *Process) Status() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(waitTimeout):
		require.FailNow(p.t, "the process has not exited", "%v", p.command.Args[1:])
	}
	return p.command.ProcessState.ExitCode()
}

// Wait requires the process to exit with that status.
func (p *Process) Wait(status int) *Process {
	p.t.Helper()
	exited := p.Status()
	require.Equal(p.t, status, exited, "%v\n%s", p.command.Args[1:], p.Output())
	return p
}

// Signal sends a signal, and requires that the process was still running.
func (p *Process) Signal(signal syscall.Signal) {
	p.t.Helper()
	require.NoError(p.t, p.command.Process.Signal(signal))
}

// Terminate requires a clean stop on SIGTERM.
func (p *Process) Terminate() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	p.Wait(0)
}

// Kill returns when the process is gone.
func (p *Process) Kill() {
	_ = p.command.Process.Kill() // It may have exited by itself.
	<-p.exited
}

// Output is stdout, and then stderr.
func (p *Process) Output() string { return p.Stdout.String() + p.Stderr.String() }

// AwaitOutput waits until the output holds a text.
func (p *Process) AwaitOutput(text string) {
	p.t.Helper()
	for deadline := time.Now().Add(waitTimeout); !strings.Contains(p.Output(), text); time.Sleep(20 * time.Millisecond) {
		require.True(p.t, time.Now().Before(deadline), "waiting for the output %s", text)
	}
}

// WriteProgram writes an executable script. A child process does the writing: if this process had the file open
// while another test forked, running the script would fail with "text file busy".
func WriteProgram(t testing.TB, name, script string) {
	t.Helper()
	write := exec.CommandContext(t.Context(), "sh", "-c", `cat >"$0" && chmod +x "$0"`, name)
	write.Stdin = strings.NewReader(script)
	require.NoError(t, write.Run())
}
