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
	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

func onlyRepairResetsAChangedPassword(t *testing.T, in *installation) {
	const node = "password-1"
	in.adopted(node)
	in.Start()
	pushKey := func(key string) string {
		in.storage = "passwd:\n  users:\n  - {name: ops, password_hash: $6$salt$first, ssh_authorized_keys: [" + key + "]}\n"
		commit := in.push()
		in.AwaitNote(commit, plan.Succeeded)
		return commit
	}
	pushKey("one")
	accounts := func() string { return in.Get(node, "simulated.json") }
	changed := filepath.Join(in.Dir, node, "changed.json")
	require.NoError(t, os.WriteFile(changed, []byte(strings.Replace(accounts(), "$first", "$own", 1)), 0o600))
	require.NoError(t, os.Rename(changed, filepath.Join(in.Dir, node, "simulated.json")))

	in.AwaitNote(pushKey("two"), plan.Succeeded, "password hash", "simmer repair --node "+node)
	assert.Equal(t, "two\n", in.File(node, "/home/ops/.ssh/authorized_keys.d/ignition"))
	assert.Contains(t, accounts(), "$own")
	assert.Equal(t, "password hash", in.object(node).Status.Differences[0].Own)

	in.Remote("repair", "--pool", "worker")
	driver.Await(t, "the password to be reset", func() bool { return strings.Contains(accounts(), "$first") })
}
