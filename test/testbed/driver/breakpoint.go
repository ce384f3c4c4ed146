//go:build unix

package driver

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Breakpoint stops a sandbox node after it has written its files, just before its next action. The node
// reads its file "fail" at that moment, so the breakpoint makes that file a named pipe.
type Breakpoint struct {
	t    testing.TB
	path string
	pipe *os.File
}

// BreakBeforeAction sets a breakpoint that is good for one action.
func (n *SandboxNodes) BreakBeforeAction(node string) *Breakpoint {
	n.t.Helper()
	b := &Breakpoint{t: n.t, path: filepath.Join(n.Dir, node, "fail")}
	require.NoError(n.t, syscall.Mkfifo(b.path, 0o600))
	return b
}

// AwaitHit waits until the node has stopped at the breakpoint.
func (b *Breakpoint) AwaitHit() {
	b.t.Helper()
	Await(b.t, "the node to come to its action", func() bool {
		b.pipe, _ = os.OpenFile(b.path, os.O_WRONLY|syscall.O_NONBLOCK, 0) // It fails until there is a reader.
		return b.pipe != nil
	})
	require.NoError(b.t, os.Remove(b.path))
}

// Continue lets the node go on.
func (b *Breakpoint) Continue() {
	b.t.Helper()
	require.NoError(b.t, b.pipe.Close())
}

// Fail lets the node go on, and makes its action fail if that is the one given.
func (b *Breakpoint) Fail(action string) {
	b.t.Helper()
	_, err := b.pipe.WriteString(action)
	require.NoError(b.t, errors.Join(err, b.pipe.Close()))
}
