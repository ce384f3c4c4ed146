//go:build linux

package hostos

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/node/machine"
)

func TestDeployments(t *testing.T) {
	const deploy = "/sysroot/ostree/deploy/fedora-coreos/deploy/"
	h := inFolder(t, map[string]string{
		deploy + "abc.0/etc/motd":  "",
		deploy + "abc.0.origin":    "",
		deploy + "abc.1/etc/motd":  "",
		deploy + "abc.10/etc/motd": "",
		stagedDeployment:           "target\x00\x00name\x00\x00\x00\x00abc.10\x00\x00s",
	})
	require.NoError(t, os.Symlink("sysroot/ostree", h.fs.Root+"/ostree"))
	require.NoError(t, os.Symlink(deploy+"abc.0/etc", h.fs.Root+"/etc"))
	assert.Zero(t, must(h.Deployments(t.Context())), "the machine has not booted from ostree")

	require.NoError(t, os.WriteFile(h.fs.Root+ostreeBooted, nil, 0o600))
	deployments := must(h.Deployments(t.Context()))
	assert.True(t, deployments.SeparateEtc)
	assert.True(t, strings.HasPrefix(deployments.Booted, "abc.0@"), deployments.Booted)
	require.Len(t, deployments.Others, 1)
	assert.True(t, strings.HasPrefix(deployments.Others[0], "abc.1@"), deployments.Others)
}

func TestUpdateLockedSince(t *testing.T) {
	// GLib serializes {'target': <{'name': <'abc.0'>}>, 'locked': <VALUE>, 'kargs': <['rw', 'locked']>} so.
	staged := func(value string) string {
		return "target\x00\x00name\x00\x00\x00\x00abc.0\x00\x00s\x05\x11\x00a{sv}\x07\x00\x00\x00\x00\x00\x00\x00" +
			"locked\x00\x00" + value + "\x00b\x07\x00\x00\x00\x00kargs\x00\x00\x00rw\x00locked\x00\x03\n\x00as\x06!4P"
	}
	at := time.Date(2026, 3, 2, 8, 15, 0, 0, time.UTC)
	for name, test := range map[string]struct {
		files map[string]string
		want  time.Time
	}{
		"nothing is staged": {},
		"unlocked":          {files: map[string]string{stagedDeployment: staged("\x00")}},
		"locked":            {map[string]string{stagedDeployment: staged("\x01")}, at},
		"locked by a file":  {map[string]string{stagedDeployment: staged("\x00"), stagedLock: ""}, at},
	} {
		h := inFolder(t, test.files)
		for file := range test.files {
			require.NoError(t, os.Chtimes(h.fs.Root+file, at, at))
		}
		assert.Equal(t, test.want, must(h.UpdateLockedSince(t.Context())), name)
	}
}

// stagingUpdate is in front of rpm-ostree. It turns down the first change, for a transaction that leaves an update locked.
const stagingUpdate = `#!/bin/sh
if [ "$*" = "cleanup --pending" ]; then
	exec rm /run/ostree/staged-deployment-locked
elif [ $# -gt 1 ] && mkdir /run/ostree 2>/dev/null; then
	touch /run/ostree/staged-deployment-locked
	echo 'error: Transaction in progress: deploy --lock-finalization' >&2
	exit 1
fi
exec /usr/bin/rpm-ostree "$@"
`

func TestArgumentsDoNotUnlockAnUpdate(t *testing.T) {
	onMachine(t, map[string]string{"/usr/local/bin/rpm-ostree": stagingUpdate}, func(h *host) {
		ctx := t.Context()
		require.ErrorIs(t, h.SetArguments(ctx, nil, []string{"quiet"}), machine.ErrUpdateLocked)
		assert.NotContains(t, must(h.StagedArguments(ctx)), "quiet")

		require.NoError(t, h.DiscardLockedUpdate(ctx))
		require.NoError(t, h.SetArguments(ctx, nil, []string{"quiet"}))
		assert.Contains(t, must(h.StagedArguments(ctx)), "quiet")
	})
}
