// Package e2e tests the built binary against real repositories.
package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
)

const (
	// patience outlasts the minute for which a check is tried after a boot.
	patience = 3 * time.Minute
	poll     = 20 * time.Millisecond

	workerLabel = "labels:\n  node-role.kubernetes.io/worker: \"\"\n"
	chronyFile  = "99-worker-chrony.bu"
	restart     = "Restart chronyd.service"
	chronyRule  = `apiVersion: operator.openshift.io/v1
kind: MachineConfiguration
metadata: {name: cluster}
spec:
  nodeDisruptionPolicy:
    files:
    - path: /etc/chrony.conf
      actions: [{type: Restart, restart: {serviceName: chronyd.service}}]
`
)

type files = map[string]string

// chrony is a worker config whose one file, declared on line 9, names a server.
func chrony(server string) string {
	return `variant: openshift
version: 4.20.0
metadata:
  name: 99-worker-chrony
  labels:
    machineconfiguration.openshift.io/role: worker
storage:
  files:
  - path: /etc/chrony.conf
    mode: 0644
    contents:
      inline: |
        server ` + server + "\n"
}

// fcos is a Fedora CoreOS config of files, given as path, contents, path, contents, ...
func fcos(pathsAndContents ...string) string {
	config := "variant: fcos\nversion: 1.6.0\nstorage:\n  files:\n"
	for pair := range slices.Chunk(pathsAndContents, 2) {
		config += fmt.Sprintf("  - path: %s\n    contents: {inline: %q}\n", pair[0], pair[1])
	}
	return config
}

// pool declares a Pool with more lines of spec.
func pool(name string, spec ...string) string {
	return fmt.Sprintf("---\napiVersion: simmer.dev/v1\nkind: Pool\nmetadata: {name: %s}\nspec:\n  %s\n", name, strings.Join(spec, "\n  "))
}

// rule declares a DisruptionPolicy for one path.
func rule(path, action string) string {
	return fmt.Sprintf("---\napiVersion: simmer.dev/v1\nkind: DisruptionPolicy\nmetadata: {name: %q}\nspec:\n  files:\n  - {path: %s, actions: [%s]}\n", path, path, action)
}

const restartApp = "{type: Restart, restart: {serviceName: app.service}}"

// world is a repository, a sandbox and a cache.
type world struct {
	*gitbed.Repo
	t            *testing.T
	nodes, cache string
}

// newWorld makes the test parallel, and gives it worker nodes.
func newWorld(t *testing.T, nodes ...string) *world {
	t.Parallel()
	return (&world{Repo: gitbed.New(t), t: t}).beside(nodes...)
}

// beside returns a world with the same repository, and its own nodes and cache.
func (w *world) beside(nodes ...string) *world {
	other := &world{Repo: w.Repo, t: w.t, nodes: w.t.TempDir(), cache: w.t.TempDir()}
	for _, node := range nodes {
		other.put(node, "node.yaml", workerLabel)
	}
	return other
}

func writeFile(t *testing.T, name, contents string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
	require.NoError(t, os.WriteFile(name, []byte(contents), 0o644))
}

// put writes a file in a node's folder.
func (w *world) put(node, name, contents string) {
	writeFile(w.t, filepath.Join(w.nodes, node, name), contents)
}

// edit writes a file in the working tree.
func (w *world) edit(name, contents string) { writeFile(w.t, filepath.Join(w.Work, name), contents) }

// file reads a file of a node, or gives "" if there is none.
func (w *world) file(node, path string) string {
	return w.read(filepath.Join(w.nodes, node, "root", path))
}

func (w *world) read(name string) string {
	data, err := os.ReadFile(name)
	if !errors.Is(err, fs.ErrNotExist) {
		require.NoError(w.t, err)
	}
	return string(data)
}

func (w *world) actions(node string) []string {
	return strings.FieldsFunc(w.read(filepath.Join(w.nodes, node, "actions.log")), func(r rune) bool { return r == '\n' })
}

// forgetActions empties the logs, so that a test sees only what follows its set-up.
func (w *world) forgetActions() {
	logs, err := filepath.Glob(filepath.Join(w.nodes, "*", "actions.log"))
	require.NoError(w.t, err)
	for _, log := range logs {
		require.NoError(w.t, os.Remove(log))
	}
}

// disk describes everything in the sandbox, down to times of change.
func (w *world) disk() map[string]string {
	state := map[string]string{}
	require.NoError(w.t, filepath.Walk(w.nodes, func(name string, info fs.FileInfo, err error) error {
		if err == nil {
			state[name] = fmt.Sprint(info.Mode(), info.Size(), info.ModTime())
		}
		return err
	}))
	return state
}

func (w *world) refs() string { return w.Git("for-each-ref") }

// noteOf reads a note with stock git. It is zero if there is none.
func (w *world) noteOf(name, commit string) plan.Status {
	status, err := plan.ParseNote([]byte(w.Git("log", "-1", "--format=%N", "--notes=simmer/"+name, commit)))
	require.NoError(w.t, err)
	return status
}

func (w *world) note(commit string) plan.Status { return w.noteOf("default", commit) }

func (w *world) awaitSuccess(commit string) {
	w.t.Helper()
	w.await("the note to say Succeeded", func() bool { return w.note(commit).State == plan.Succeeded })
}

func (w *world) await(what string, done func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(poll) {
		require.True(w.t, time.Now().Before(deadline), "waiting for %s", what)
	}
}

func (w *world) committedPlan() *plan.Plan {
	return parsePlan(w.t, w.Git("show", "simmer/plans/default:plan.json"))
}

func parsePlan(t *testing.T, text string) *plan.Plan {
	t.Helper()
	parsed, err := plan.Parse([]byte(text))
	require.NoError(t, err)
	return parsed
}

func (w *world) runArgs(more ...string) []string {
	return append([]string{"run", "--repo", w.URL, "--fleet", "sandbox:" + w.nodes, "--cache-dir", w.cache}, more...)
}

// once runs the loop once, and requires that exit status.
func (w *world) once(status int, more ...string) *testbed.Process {
	w.t.Helper()
	return simmer(w.t, status, w.runArgs(append(more, "--once")...)...)
}

// remote runs a command that takes --repo, and requires success.
func (w *world) remote(command string, more ...string) *testbed.Process {
	w.t.Helper()
	return simmer(w.t, 0, append([]string{command, "--repo", w.URL}, more...)...)
}

func simmer(t *testing.T, status int, args ...string) *testbed.Process {
	t.Helper()
	return testbed.StartSimmer(t, nil, args...).Wait(status)
}
