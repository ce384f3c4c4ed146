package driver

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// SandboxNodes is a folder with a folder for each node, as `--fleet sandbox:DIR` and `agent --sandbox` use them.
type SandboxNodes struct {
	Dir string

	t testing.TB
}

// NewSandboxNodes returns a sandbox with no nodes, which is removed when the test ends.
func NewSandboxNodes(t testing.TB) *SandboxNodes { return &SandboxNodes{Dir: t.TempDir(), t: t} }

// Put writes a file in a node's folder, such as "node.yaml", "fail" or "root/etc/motd".
func (n *SandboxNodes) Put(node, name, contents string) {
	n.t.Helper()
	WriteFile(n.t, filepath.Join(n.Dir, node, name), contents)
}

// Get reads a file in a node's folder, or gives "" if there is none.
func (n *SandboxNodes) Get(node, name string) string {
	n.t.Helper()
	return ReadFile(n.t, filepath.Join(n.Dir, node, name))
}

// File reads a file by its path on a node, or gives "" if there is none.
func (n *SandboxNodes) File(node, path string) string {
	n.t.Helper()
	return n.Get(node, filepath.Join("root", path))
}

// Actions returns the actions that a node has run, in order.
func (n *SandboxNodes) Actions(node string) []string {
	n.t.Helper()
	return Lines(n.Get(node, "actions.log"))
}

// RequireActions requires each of the nodes to have run just these actions.
func (n *SandboxNodes) RequireActions(actions []string, nodes ...string) {
	n.t.Helper()
	for _, node := range nodes {
		require.Equal(n.t, strings.Join(actions, "\n"), strings.Join(n.Actions(node), "\n"), node)
	}
}

// ForgetActions empties the logs of some nodes, or else of all, so that a test sees only what follows its set-up.
func (n *SandboxNodes) ForgetActions(nodes ...string) {
	n.t.Helper()
	logs, err := filepath.Glob(filepath.Join(n.Dir, "*", "actions.log"))
	require.NoError(n.t, err)
	for _, log := range logs {
		if len(nodes) == 0 || slices.Contains(nodes, filepath.Base(filepath.Dir(log))) {
			require.NoError(n.t, os.Remove(log))
		}
	}
}

// Snapshot describes everything below a path of the sandbox, down to times of change, so that two
// snapshots differ after any write. With no path it describes the whole sandbox.
func (n *SandboxNodes) Snapshot(path ...string) map[string]string {
	n.t.Helper()
	snapshot := map[string]string{}
	top := filepath.Join(n.Dir, filepath.Join(path...))
	require.NoError(n.t, filepath.Walk(top, func(name string, info fs.FileInfo, err error) error {
		if err == nil {
			snapshot[name] = fmt.Sprint(info.Mode(), info.Size(), info.ModTime())
		}
		return err
	}))
	return snapshot
}

// WriteFile writes a file with the mode 0644, whatever the umask is, and makes its folders.
func WriteFile(t testing.TB, name, contents string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
	require.NoError(t, os.WriteFile(name, []byte(contents), 0o644))
	require.NoError(t, os.Chmod(name, 0o644))
}

// ReadFile gives "" for a file that does not exist.
func ReadFile(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if !errors.Is(err, fs.ErrNotExist) {
		require.NoError(t, err)
	}
	return string(data)
}

// Lines returns the lines of a text that are not empty.
func Lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}
