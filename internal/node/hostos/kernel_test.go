//go:build linux

package hostos

import (
	"maps"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/test/testbed/nspawn"
)

// busyOnce is in front of rpm-ostree, and turns down the first change.
const busyOnce = `#!/bin/sh
if [ $# -gt 1 ] && mkdir /run/was-busy 2>/dev/null; then
	echo 'error: Transaction in progress: deploy --lock-finalization' >&2
	exit 1
fi
exec /usr/bin/rpm-ostree "$@"
`

// objecting is in front of rpm-ostree, and quotes each change as it turns it down.
const objecting = `#!/bin/sh
if [ $# -gt 1 ]; then
	echo "error: Ambiguous edit: $*" >&2
	exit 1
fi
exec /usr/bin/rpm-ostree "$@"
`

func TestRPMOstreesErrorHoldsNoArgument(t *testing.T) {
	onMachine(t, map[string]string{nspawn.NextCmdline: "rw token=marker1\n", "/usr/local/bin/rpm-ostree": objecting}, func(h *host) {
		err := h.SetArguments(t.Context(), []string{"token=marker1"}, []string{"netroot=iscsi:user:marker2@host"})
		require.ErrorContains(t, err, "rpm-ostree: exit status 1: error: Ambiguous edit")
		assert.NotContains(t, err.Error(), "marker")
	})
}

func TestRPMOstree(t *testing.T) {
	onMachine(t, map[string]string{
		nspawn.NextCmdline:          `rw console=tty0 quiet nosmt=force quiet note="a b"` + "\n",
		"/usr/local/bin/rpm-ostree": busyOnce,
	}, func(h *host) {
		ctx := t.Context()
		booted := []string{"rw", "console=tty0", "quiet", "nosmt=force", "quiet", `note="a b"`}
		assert.Equal(t, booted, must(h.StagedArguments(ctx)))

		require.NoError(t, h.SetArguments(ctx, []string{"absent"}, nil))
		require.NoError(t, h.SetArguments(ctx, []string{"quiet", "nosmt", "console=tty0"}, []string{"console=ttyS0", "console=tty0", "--reboot"}))
		assert.Equal(t,
			"kargs --delete=console=tty0 --delete=quiet --delete=quiet --append=console=ttyS0 --append=console=tty0 --append=--reboot",
			sh(t, "grep -vx kargs "+nspawn.RPMOstreeLog))
		assert.Equal(t, []string{"rw", "nosmt=force", `note="a b"`, "console=ttyS0", "console=tty0", "--reboot"}, must(h.StagedArguments(ctx)))
		assert.Equal(t, booted, must(h.RunningArguments(ctx)))

		sh(t, "rm /run/ostree-booted")
		_, err := h.StagedArguments(ctx)
		assert.ErrorIs(t, err, errNoBootLoader)
	})
}

func onFlatcar(t *testing.T, files map[string]string) *host {
	all := map[string]string{"/etc/os-release": "ID=flatcar\n"}
	maps.Copy(all, files)
	return inFolder(t, all)
}

func TestFlatcarGrub(t *testing.T) {
	const shipped = `# Flatcar GRUB settings
set oem_id="qemu"
set linux_append="flatcar.autologin"
if [ "$grub_platform" = pc ]; then
  set linux_append="$linux_append quiet"
fi
`
	for _, file := range []string{"/oem/grub.cfg", "/usr/share/oem/grub.cfg"} {
		h, ctx := onFlatcar(t, map[string]string{file: shipped}), t.Context()
		require.NoError(t, h.SetArguments(ctx, nil, []string{"quiet", "console=ttyS1"}))
		assert.Equal(t, shipped+`set linux_append="$linux_append quiet console=ttyS1"`+"\n", must(h.read(file)))
		assert.Equal(t, []string{"flatcar.autologin", "quiet", "console=ttyS1"}, must(h.StagedArguments(ctx)))

		for _, unsafe := range []string{`a="b c"`, "a=$b", `a\`, "a\nreboot"} {
			assert.ErrorContains(t, h.SetArguments(ctx, []string{"quiet"}, []string{unsafe}), "cannot hold")
		}
		require.NoError(t, h.SetArguments(ctx, []string{"quiet"}, []string{"quiet"}))
		assert.Equal(t, []string{"flatcar.autologin", "console=ttyS1", "quiet"}, must(h.StagedArguments(ctx)))

		require.NoError(t, h.SetArguments(ctx, []string{"quiet", "console=ttyS1"}, nil))
		assert.Equal(t, shipped, must(h.read(file)))
		assert.Equal(t, os.FileMode(0o600), must(os.Stat(h.fs.Root+file)).Mode())

		require.NoError(t, h.SetArguments(ctx, []string{"flatcar.autologin"}, nil))
		assert.Empty(t, must(h.StagedArguments(ctx)))
	}
}

func TestFlatcarWithoutGrubConfig(t *testing.T) {
	h := onFlatcar(t, map[string]string{"/oem/oem-release": ""})
	require.NoError(t, h.SetArguments(t.Context(), nil, []string{"quiet"}))
	assert.Equal(t, `set linux_append="$linux_append quiet"`+"\n", must(h.read("/oem/grub.cfg")))
	assert.Equal(t, []string{"grub.cfg", "oem-release"}, must(h.fs.List("/oem")))

	_, err := onFlatcar(t, nil).StagedArguments(t.Context())
	assert.ErrorContains(t, err, "OEM partition")
}

func TestGrubArgumentsFollowAssignments(t *testing.T) {
	assert.Equal(t, []string{"c", "b", "d"}, grubArguments(`set linux_append="a"
set linux_append="b" # forgets a
set linux_append="c ${linux_append} d"`))
}
