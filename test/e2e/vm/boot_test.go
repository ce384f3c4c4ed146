//go:build linux

package vm

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed/driver"
)

// manyFiles is a config of so many files that a machine can be stopped while it renames them into place.
func manyFiles(contents string) files {
	var pathsAndContents []string
	for i := range 80 {
		pathsAndContents = append(pathsAndContents, fmt.Sprintf("/etc/many/%03d", i), contents+"\n")
	}
	return files{"many.bu": driver.FCOS(pathsAndContents...)}
}

// freezeWhileWriting waits for the first of the many files to be replaced, and stops Simmer at once.
// It runs ahead of all other processes, and starts none while it waits.
const freezeWhileWriting = `pid=$(systemctl show --value --property=MainPID simmer.service)
chrt --fifo --pid 50 $$
read -r old </etc/many/000
exec 3<> <(:)
while read -r now </etc/many/000 && [ "$now" = "$old" ]; do read -r -t 0.005 -u 3 || true; done
kill -STOP $pid`

// cutPowerWhileWriting cuts the power twice: once when the half-written change has reached the disk, and once when it
// is in the kernel's cache.
func cutPowerWhileWriting(h *host) {
	h.setGuardTimeout("10m")
	h.awaitEnd(h.Commit("Add many files", manyFiles("0")), plan.Succeeded)
	for round, flush := range []string{"sync", "true"} {
		old := fmt.Sprint(round)
		next := fmt.Sprint(round + 1)
		commit := h.Commit("Change many files", manyFiles(next))
		h.sh(freezeWhileWriting)
		require.Equal(h.t, old+"\n"+next, h.sh(flush+"; sort -u /etc/many/*"), "the change must be half written")
		require.NoError(h.t, h.PowerCut())

		assert.Contains(h.t, []string{old, next}, h.sh("cat /run/witness"), "what a service found at boot")
		h.awaitEnd(commit, plan.Succeeded)
		assert.Equal(h.t, next, h.sh("sort -u /etc/many/*"))
	}
	h.awaitEnd(h.Commit("Remove many files", files{"many.bu": ""}), plan.Succeeded)
}

// stageArgumentAndBootBack relies on each deployment having an /etc of its own, while Simmer's state is in /var.
func stageArgumentAndBootBack(h *host) {
	h.setGuardTimeout("10m")
	boots := h.Boots()
	commit := h.Commit("Add a kernel argument", files{"kernel.bu": butane + "kernel_arguments: {should_exist: [loglevel=3]}\n"})
	note := h.awaitEnd(commit, plan.Succeeded)
	assert.Equal(h.t, boots+1, h.Boots())
	assert.Contains(h.t, strings.Fields(h.sh("cat /proc/cmdline")), "loglevel=3")
	assert.Contains(h.t, h.sh("ostree admin status"), "(rollback)")
	assert.Equal(h.t, "1", h.sh("stat --format=%h /etc/banner.net"), "ostree copies a hard link")
	assert.Zero(h.t, note.Pools[0].Drifted)

	const legacy = "systemctl is-active legacy.service || true; ls /etc/legacy.conf /etc/systemd/system/legacy.service 2>/dev/null || true"
	h.replace("pool.yaml", "  soak:", "  drift: Report\n  soak:")
	commit = h.Commit("Remove a file and a unit", files{"legacy.bu": ""})
	h.awaitEnd(commit, plan.Succeeded)
	require.Equal(h.t, "inactive", h.sh(legacy))

	require.NoError(h.t, h.BootPreviousDeployment())
	require.Equal(h.t, "active\n/etc/legacy.conf\n/etc/systemd/system/legacy.service", h.sh(legacy))
	h.Await("drift", func() bool {
		note = h.Note(commit)
		return note.Pools[0].Drifted == 1
	})
	drift := fmt.Sprint(note.Pools[0].Attention)
	h.t.Log("the note:", drift)
	for _, revived := range []string{"/etc/legacy.conf", "legacy.service", "kernel"} {
		assert.Contains(h.t, drift, revived)
	}

	boots = h.Boots()
	h.Remote("repair", "--pool", "hosts")
	require.NoError(h.t, h.AwaitBoot(boots+1))
	h.Await("the repair", func() bool {
		note = h.Note(commit)
		return note.State == plan.Succeeded && note.Pools[0].Drifted == 0
	})
	assert.Equal(h.t, "inactive", h.sh(legacy))
	assert.Contains(h.t, strings.Fields(h.sh("cat /proc/cmdline")), "loglevel=3")
}
