//go:build linux

package openshift

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/testbed"
)

type process struct {
	w       *world
	command *exec.Cmd
	// stdout and stderr may be read once it has exited.
	stdout, stderr bytes.Buffer
	exited         chan struct{}
}

// start runs the binary until the test ends at the latest. As in a pod, a restarted controller leads at once.
func (w *world) start(args ...string) *process {
	w.t.Helper()
	p := &process{w: w, command: exec.CommandContext(w.t.Context(), testbed.BuildSimmer(w.t), args...), exited: make(chan struct{})}
	p.command.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SIMMER_") }), "POD_NAME="+w.name)
	p.command.Stdout, p.command.Stderr, p.command.WaitDelay = &p.stdout, &p.stderr, patience
	require.NoError(w.t, p.command.Start())
	go func() {
		_ = p.command.Wait() // The status says what matters.
		close(p.exited)
	}()
	w.t.Cleanup(func() {
		if <-p.exited; w.t.Failed() {
			w.t.Logf("%s\n%s", args[0], p.output())
		}
	})
	return p
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *process) wait(status int) *process {
	p.w.t.Helper()
	p.w.await(p.command.Args[1]+" to exit", p.hasExited)
	require.Equal(p.w.t, status, p.command.ProcessState.ExitCode(), p.output())
	return p
}

func (p *process) kill() {
	_ = p.command.Process.Kill() // It may have exited by itself.
	<-p.exited
}

func (p *process) output() string { return p.stdout.String() + p.stderr.String() }
