//go:build linux

package vm

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
	"github.com/simmer-gitops/simmer/test/testbed/gitbed"
	"github.com/simmer-gitops/simmer/test/testbed/vm"
)

const (
	hostName  = "attic"
	gitPort   = 80
	filesPort = 8000
	// butane begins each config.
	butane = "variant: fcos\nversion: 1.6.0\n"
)

type files = map[string]string

// host is the virtual machine, with the repository that it was made from.
type host struct {
	*vm.Machine
	// The driver reads the notes of the host's own Simmer, and runs no loop.
	*driver.Driver
	t *testing.T
	// repoURL is the repository as the machine reaches it.
	repoURL string
	coreKey gitbed.SSHKey
}

// provision commits the configs in testdata, and has Ignition boot a machine from what `simmer render` makes of them.
func provision(t *testing.T) *host {
	image := vm.BuildImage(t)
	h := &host{t: t, Driver: driver.New(t, gitbed.New(t), hostName), coreKey: gitbed.NewSSHKey(t, "ed25519")}
	h.CustomAwait = h.awaitSlowly
	require.NoError(t, os.CopyFS(h.Work, os.DirFS("testdata")))
	h.Commit("Start", files{"core.pub": h.coreKey.Public})

	forge, err := url.Parse(h.ServeHTTP())
	require.NoError(t, err)
	h.repoURL = "http://" + vm.ServerAddress + forge.Path
	rendered := h.Simmer("render", h.Work, "--pool", "hosts", "--node", hostName).Wait(0)
	h.Machine = image.Start(t, vm.Options{
		Ignition: rendered.Stdout.String(),
		Forwards: map[int]string{
			gitPort:         forge.Host,
			filesPort:       serveFiles(t),
			vm.RegistryPort: serveImages(t, image.Busybox),
		},
	})
	require.NoError(t, h.AwaitBoot(1))
	t.Cleanup(h.logJournalIfFailed)
	return h
}

func (h *host) logJournalIfFailed() {
	if h.t.Failed() {
		journal, err := h.Run("journalctl --no-pager --no-hostname --lines=80 --unit=simmer* --unit=web --unit=ssh; journalctl --boot --dmesg --grep=avc | tail")
		h.t.Logf("the end of the journal:\n%s%v", journal, err)
	}
}

// awaitSlowly leaves the processor to the machine.
func (h *host) awaitSlowly(what string, done func() bool) {
	h.t.Helper()
	for deadline := time.Now().Add(vm.Timeout); !done(); time.Sleep(time.Second) {
		require.True(h.t, time.Now().Before(deadline), "waiting for %s", what)
	}
}

// sh runs a script as root, and returns its output without the last newline.
func (h *host) sh(script string) string {
	h.t.Helper()
	stdout, err := h.Run(script)
	require.NoError(h.t, err, stdout)
	return strings.TrimSuffix(stdout, "\n")
}

// shAs logs in as a user, and runs a script.
func (h *host) shAs(user string, key gitbed.SSHKey, script string) string {
	h.t.Helper()
	client, err := h.Login(user, key.File)
	require.NoError(h.t, err)
	defer client.Close()
	session, err := client.NewSession()
	require.NoError(h.t, err)
	output, err := session.CombinedOutput(script)
	require.NoError(h.t, err, string(output))
	return strings.TrimSuffix(string(output), "\n")
}

// page asks the container's web server.
func (h *host) page(path string) string {
	h.t.Helper()
	return h.sh("busybox wget -q -O - http://127.0.0.1:8080/" + path)
}

// invocations tells whether units have been restarted: it is the same for as long as they have not.
func (h *host) invocations(units ...string) string {
	h.t.Helper()
	return h.sh("systemctl show --property=Id,ActiveState,InvocationID " + strings.Join(units, " "))
}

// replace edits a file of the working tree.
func (h *host) replace(name, old, replacement string) {
	h.t.Helper()
	contents := driver.ReadFile(h.t, filepath.Join(h.Work, name))
	require.Contains(h.t, contents, old)
	h.Edit(name, strings.Replace(contents, old, replacement, 1))
}

// awaitEnd waits until the host has dealt with a commit, and requires that it ended in that state.
func (h *host) awaitEnd(commit string, state plan.State) plan.Status {
	h.t.Helper()
	var note plan.Status
	h.Await("the end of the rollout", func() bool {
		last := note.Reason
		note = h.Note(commit)
		if note.Reason != last {
			h.t.Logf("%s: %s", note.State, note.Reason)
		}
		return note.State == plan.Succeeded || note.State == plan.Failed
	})
	require.Equal(h.t, state, note.State, "%+v", note)
	return note
}
