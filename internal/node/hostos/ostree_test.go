//go:build linux

package hostos

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
