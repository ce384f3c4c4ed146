//go:build linux

package cluster

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/testbed"
)

// buffer can be read while a process writes to it.
type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

type process struct {
	t              testing.TB
	command        *exec.Cmd
	stdout, stderr buffer
	exited         chan struct{}
}

// start runs the binary in the background, until the test ends at the latest.
func start(t testing.TB, environment []string, args ...string) *process {
	t.Helper()
	return startProgram(t, testbed.BuildSimmer(t), environment, args...)
}

func startProgram(t testing.TB, program string, environment []string, args ...string) *process {
	t.Helper()
	p := &process{t: t, command: exec.CommandContext(t.Context(), program, args...), exited: make(chan struct{})}
	p.command.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "SIMMER_") || strings.HasPrefix(v, "NODE_NAME=") || strings.HasPrefix(v, "POD_NAME=")
	}), environment...)
	p.command.Stdout, p.command.Stderr, p.command.WaitDelay = &p.stdout, &p.stderr, patience
	require.NoError(t, p.command.Start())
	go func() {
		_ = p.command.Wait() // The status says what matters.
		close(p.exited)
	}()
	t.Cleanup(func() {
		if <-p.exited; t.Failed() {
			t.Logf("%v\n%s", args[:3], p.output())
		}
	})
	return p
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) wait(status int) *process {
	p.t.Helper()
	await(p.t, p.command.Args[1]+" to exit", func() bool { return !p.running() })
	require.Equal(p.t, status, p.command.ProcessState.ExitCode(), p.output())
	return p
}

func (p *process) signal(signal syscall.Signal) {
	p.t.Helper()
	require.NoError(p.t, p.command.Process.Signal(signal))
}

// terminate requires a clean stop on SIGTERM.
func (p *process) terminate() {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	p.wait(0)
}

func (p *process) kill() {
	_ = p.command.Process.Kill() // It may have exited by itself.
	<-p.exited
}

func (p *process) output() string { return p.stdout.String() + p.stderr.String() }

func (p *process) awaitOutput(text string) {
	p.t.Helper()
	await(p.t, "the output "+text, func() bool { return strings.Contains(p.output(), text) })
}
