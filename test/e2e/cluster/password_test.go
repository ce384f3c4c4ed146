//go:build linux

package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
)

func onlyRepairResetsAChangedPassword(t *testing.T, w *world) {
	const node = "password-1"
	w.adopted(node)
	w.run()
	pushKey := func(key string) string {
		w.storage = "passwd:\n  users:\n  - {name: ops, password_hash: $6$salt$first, ssh_authorized_keys: [" + key + "]}\n"
		commit := w.push()
		w.awaitNote(commit, plan.Succeeded)
		return commit
	}
	pushKey("one")
	accounts := func() string { return w.read(node, "simulated.json") }
	changed := filepath.Join(w.dir, node, "changed.json")
	require.NoError(t, os.WriteFile(changed, []byte(strings.Replace(accounts(), "$first", "$own", 1)), 0o600))
	require.NoError(t, os.Rename(changed, filepath.Join(w.dir, node, "simulated.json")))

	w.awaitNote(pushKey("two"), plan.Succeeded, "password hash", "simmer repair --pool worker")
	assert.Equal(t, "two\n", w.file(node, "/home/ops/.ssh/authorized_keys.d/ignition"))
	assert.Contains(t, accounts(), "$own")
	assert.Equal(t, "password hash", w.object(node).Status.Differences[0].Own)

	w.remote("repair", "--pool", "worker")
	await(t, "the password to be reset", func() bool { return strings.Contains(accounts(), "$first") })
}
