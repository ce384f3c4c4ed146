package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

// providerScript wraps the example provider. It runs the hooks that a test has put beside it, and after
// each call writes down the sandbox's nodes and those that serve: counts change at no other moment.
const providerScript = `#!/bin/sh
set -eu
cd "$(dirname "$0")"
export NODES=%q
hook() { if [ -f "$1" ]; then . "./$1"; fi; }
echo "$1 ${SIMMER_REQUEST_ID:-$2}" >>calls
hook "before-$1" "$2"
(
	flock 9
	%q "$@" >"answer.$$"
	all=0 serving=0
	for node in "$NODES"/*/; do
		if [ -d "$node" ]; then all=$((all + 1)); fi
		if [ -f "$node/root/etc/app.conf" ] && [ ! -f "$node/down" ]; then serving=$((serving + 1)); fi
	done
	echo "$all $serving" >>counts
) 9>lock
hook "after-$1" "$2"
cat "answer.$$"
`

// cloud is a sandbox whose nodes a provider makes.
type cloud struct {
	*sandbox
	dir  string
	size int
	old  []string
}

// newCloud returns a pool of that size on its first commit, with more lines of spec.
func newCloud(t *testing.T, size int, spec ...string) *cloud {
	return cloudOn(newSandbox(t), size, spec...)
}

// cloudOn is newCloud in a sandbox that has no nodes yet.
func cloudOn(s *sandbox, size int, spec ...string) *cloud {
	t := s.t
	testbed.SkipInShort(t, "a provider, which uses flock")
	if _, err := exec.LookPath("flock"); err != nil {
		testbed.Unavailable(t, "the test provider needs flock")
	}
	c := &cloud{sandbox: s, dir: t.TempDir(), size: size}
	for i := range size {
		c.old = append(c.old, fmt.Sprintf("old-%d", i+1))
		c.Put(c.old[i], "node.yaml", workerLabel)
	}
	example, err := filepath.Abs("../../examples/providers/sandbox.sh")
	require.NoError(t, err)
	testbed.WriteProgram(t, c.provider(), fmt.Sprintf(providerScript, c.Dir, example))
	c.Commit("Start", files{"pool.yaml": driver.Pool("worker", "configs: [a.bu]"), "a.bu": onDisk("ext4")})
	c.sandbox.Once(0)
	c.Commit("Allow replacement", files{"pool.yaml": driver.Pool("worker", append(spec, "configs: [a.bu]", "firstBootChanges: Replace")...)})
	return c
}

// onDisk is a config with a data disk of that format.
func onDisk(format string) string {
	return driver.FCOS("/etc/app.conf", "1") + "  filesystems:\n  - {device: /dev/vdb, format: " + format + ", wipe_filesystem: true}\n"
}

func (c *cloud) reformat() string { return c.Commit("Reformat", files{"a.bu": onDisk("xfs")}) }

func (c *cloud) provider() string { return filepath.Join(c.dir, "provider") }

func (c *cloud) Once(status int, more ...string) *testbed.Process {
	c.t.Helper()
	return c.sandbox.Once(status, append(more, "--provider", "exec:"+c.provider())...)
}

// hook has the provider run a script, in which $2 is the pool or the node, at a moment such as "after-create".
func (c *cloud) hook(moment, script string) {
	driver.WriteFile(c.t, filepath.Join(c.dir, moment), script)
}

// hookOnce is hook for the next call only.
func (c *cloud) hookOnce(moment, script string) { c.hook(moment, "rm -f "+moment+"\n"+script) }

func (c *cloud) lines(name string) []string {
	return driver.Lines(driver.ReadFile(c.t, filepath.Join(c.dir, name)))
}

// calls returns the different request IDs or nodes that the provider was given for a verb.
func (c *cloud) calls(verb string) (subjects []string) {
	for _, line := range c.lines("calls") {
		if subject, found := strings.CutPrefix(line, verb+" "); found {
			subjects = append(subjects, subject)
		}
	}
	slices.Sort(subjects)
	return slices.Compact(subjects)
}

func (c *cloud) present() (names []string) {
	entries, err := os.ReadDir(c.Dir)
	require.NoError(c.t, err)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names
}

// extremes returns the most nodes that there ever were, and the fewest that served.
func (c *cloud) extremes() (most, fewest int) {
	most, fewest = c.size, c.size
	for _, line := range c.lines("counts") {
		var all, serving int
		_, err := fmt.Sscan(line, &all, &serving)
		require.NoError(c.t, err)
		most, fewest = max(most, all), min(fewest, serving)
	}
	return most, fewest
}

// requireReplaced requires a pool of its old size and of new nodes, made from a config with that text.
func (c *cloud) requireReplaced(text string) {
	c.t.Helper()
	require.Len(c.t, c.present(), c.size)
	for _, name := range c.present() {
		require.NotContains(c.t, c.old, name)
		require.Contains(c.t, driver.ReadFile(c.t, filepath.Join(c.Dir, name, "config.ign")), text)
		require.NotEmpty(c.t, c.File(name, "/etc/app.conf"))
		require.Empty(c.t, c.Actions(name))
	}
}
