//go:build linux

package hostos

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed/nspawn"
)

// binaryInMachine is where a test machine has this test binary, and how it knows that it is in one.
const binaryInMachine = "/var/lib/testbed/hostos.test"

func isInMachine() bool { return os.Args[0] == binaryInMachine }

func startMachine(t *testing.T, files map[string]string, adjust ...func(*nspawn.Options)) *nspawn.Machine {
	t.Helper()
	binary, err := os.Executable()
	require.NoError(t, err)
	options := nspawn.Options{Files: files, Binds: []nspawn.Bind{{Source: binary, Target: binaryInMachine, ReadOnly: true}}}
	for _, change := range adjust {
		change(&options)
	}
	return nspawn.Start(t, options)
}

// withUserManagers picks the image with podman, which is the one that can run a user's systemd.
func withUserManagers(options *nspawn.Options) { options.Podman = true }

func testCommand(t *testing.T) []string {
	return []string{binaryInMachine, "-test.v", "-test.run=^" + t.Name() + "$"}
}

// inPod hides the machine's own /run and /etc from a command, as from a pod that has the host at /host.
func inPod(command []string) []string {
	const pod = `mkdir /host; mount --rbind / /host; mount -t tmpfs tmpfs /run; mount -t tmpfs tmpfs /etc; exec "$@"`
	return append([]string{"unshare", "--mount", "--propagation=slave", "--pid", "--fork", "--mount-proc", "sh", "-ec", pod, "sh"}, command...)
}

// onMachine runs the calling test again inside a new test machine, and only there calls body.
func onMachine(t *testing.T, files map[string]string, body func(*host), adjust ...func(*nspawn.Options)) {
	t.Helper()
	if isInMachine() {
		body(open(t, "/"))
		return
	}
	t.Parallel()
	require.Contains(t, startMachine(t, files, adjust...).MustRun(testCommand(t)...), "--- PASS: "+t.Name()+" ")
}

func open(t *testing.T, root string) *host {
	h := newHost(Options{Root: root})
	t.Cleanup(func() { require.NoError(t, h.Close()) })
	return h
}

// sh runs a script in the test machine.
func sh(t *testing.T, script string) string {
	t.Helper()
	require.True(t, isInMachine())
	output, err := exec.Command("sh", "-ec", script).CombinedOutput()
	require.NoError(t, err, "%s\n%s", script, output)
	return strings.TrimSpace(string(output))
}

// inFolder is a machine of nothing but files.
func inFolder(t *testing.T, files map[string]string) *host {
	t.Helper()
	root := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(root+name), 0o755))
		require.NoError(t, os.WriteFile(root+name, []byte(text), 0o600))
	}
	return open(t, root)
}

// must is for a look-up that cannot fail unless the test is broken.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
