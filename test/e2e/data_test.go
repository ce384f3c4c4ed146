package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
)

const (
	fcosHeader = "variant: fcos\nversion: 1.6.0\n"
	// quietAccounts lets drift of accounts and of /etc/subuid be repaired without a request.
	quietAccounts = `apiVersion: simmer.dev/v1
kind: DisruptionPolicy
metadata: {name: quiet}
spec:
  files: [{path: /etc/subuid, actions: [{type: None}]}]
`
)

func subuidOf(fragments string) string {
	return fcosHeader + "storage:\n  files:\n  - {path: /etc/subuid, append: [" + fragments + "]}\n"
}

func opsWith(fields string) string {
	return fcosHeader + "passwd:\n  users:\n  - {name: ops, password_hash: $6$salt$first, " + fields + "}\n"
}

func TestDroppedEntryLeavesAServicesDatabase(t *testing.T) {
	const size = 300 << 20
	w := newWorld(t, "w1")
	w.Commit("Start", files{"a.bu": fcos("/etc/a", "1"), "db.bu": fcosHeader + "storage:\n  files:\n  - {path: /var/lib/app/app.db, mode: 0600}\n"})
	w.once(0)
	database := filepath.Join(w.nodes, "w1/root/var/lib/app/app.db")
	require.NoError(t, os.Truncate(database, size))
	filled, err := os.Stat(database)
	require.NoError(t, err)
	runAndCheck := func() string {
		log := w.once(0).Stderr.String()
		now, err := os.Stat(database)
		require.NoError(t, err)
		assert.True(t, os.SameFile(filled, now))
		assert.EqualValues(t, size, now.Size())
		assert.Equal(t, filled.Mode(), now.Mode())
		return log
	}

	dropped := w.Commit("Drop", files{"db.bu": ""})
	assert.Contains(t, runAndCheck(), "keeping a file that holds bytes which the config never gave")
	w.revert(dropped)
	runAndCheck()
	w.put("w1", "root/etc/a", "edited")
	w.Commit("Change", files{"a.bu": fcos("/etc/a", "2")})
	runAndCheck()
}

func TestAppendedFragmentsAmongOthersLines(t *testing.T) {
	w := newWorld(t, "adopted", "new")
	w.put("adopted", "root/etc/subuid", "root:1\ncore:2\nann:9\nops:3\nbob:8\n")
	w.put("new", "root/etc/subuid", "root:1\n")
	w.Commit("Start", files{"policy.yaml": quietAccounts, "a.bu": subuidOf(`{inline: "core:2\n"}, {inline: "ops:3\n"}`)})
	w.once(0)
	assert.Equal(t, "root:1\ncore:2\nann:9\nops:3\nbob:8\n", w.file("adopted", "/etc/subuid"))

	w.put("new", "root/etc/subuid", "root:7\nops:3\nbob:8\n")
	w.once(0)
	assert.Equal(t, "root:7\ncore:2\nops:3\nbob:8\n", w.file("new", "/etc/subuid"))

	w.Commit("Drop", files{"a.bu": fcos("/etc/a", "1")})
	w.once(0)
	assert.Equal(t, "root:1\nann:9\nbob:8\n", w.file("adopted", "/etc/subuid"))
	assert.Equal(t, "root:7\nbob:8\n", w.file("new", "/etc/subuid"))
}

func TestOnlyRepairResetsAChangedPassword(t *testing.T) {
	w := newWorld(t, "w1")
	w.Commit("Start", files{"ops.bu": opsWith("ssh_authorized_keys: [one]")})
	w.once(0)
	accounts := func() string { return w.read(filepath.Join(w.nodes, "w1/simulated.json")) }
	w.put("w1", "simulated.json", strings.Replace(accounts(), "$first", "$own", 1))
	const keys = "/home/ops/.ssh/authorized_keys.d/ignition"
	w.put("w1", "root"+keys, "other\n")

	w.once(0)
	w.once(0)
	assert.Equal(t, "one\n", w.file("w1", keys))
	assert.Regexp(t, "w1: Drifted.*ops.*password hash.*simmer repair --pool default", w.remote("status").Stdout.String())
	w.Commit("Change the key", files{"ops.bu": opsWith("ssh_authorized_keys: [two]")})
	w.once(0)
	assert.Equal(t, "two\n", w.file("w1", keys))
	assert.Contains(t, accounts(), "$own")

	w.remote("repair", "--pool", "default")
	w.once(0)
	assert.Contains(t, accounts(), "$first")
	assert.Zero(t, w.note("main").Pools[0].Drifted)
}

func TestWayOutOfDamagedNodeState(t *testing.T) {
	w := newWorld(t, "w1")
	w.put("w1", "root/etc/b", "from the OS")
	w.Commit("Start", files{"a.bu": fcos("/etc/a", "1", "/etc/b", "ours")})
	w.once(0)
	state := filepath.Join(w.nodes, "w1/root/var/lib/simmer")
	for _, name := range []string{"status.0", "status.1"} {
		require.NoError(t, os.Remove(filepath.Join(state, name)))
		w.Commit("Change", files{"a.bu": fcos("/etc/a", name, "/etc/b", "ours")})
		w.once(0)
		assert.Equal(t, name, w.file("w1", "/etc/a"))
	}

	originals, err := filepath.Glob(filepath.Join(state, "originals/*"))
	require.NoError(t, err)
	require.NoError(t, os.Truncate(originals[0], 4))
	commit := w.Commit("Drop", files{"a.bu": fcos("/etc/a", "1")})
	w.once(1)
	assert.Contains(t, w.note(commit).Pools[0].Attention[0].Reason, "write the file on the node as it should be, and then run `simmer retry`")
	assert.Equal(t, "ours", w.file("w1", "/etc/b"))
	w.put("w1", "root/etc/b", "by hand")
	w.remote("retry", "--pool", "default")
	w.once(0)
	assert.Equal(t, "by hand", w.file("w1", "/etc/b"))
}

func TestHostKeepsWhatItsUsersSet(t *testing.T) {
	w, h := managedHost(t, files{"policy.yaml": quietAccounts})
	h.awaitNote(w.Commit("Add", files{"ops.bu": opsWith("ssh_authorized_keys: [one]"), "ids.bu": subuidOf(`{inline: "app:900000:65536\n"}`)}), plan.Succeeded)
	hash := func() string { return h.MustRun("getent", "shadow", "ops") }
	h.MustRun("usermod", "--password", "$6$salt$own", "ops")
	h.MustRun("useradd", "ann")
	ids := h.ReadFile("/etc/subuid")
	require.Regexp(t, "app:900000:65536\nann:", ids)

	h.awaitNote(w.Commit("Change", files{"ops.bu": opsWith("ssh_authorized_keys: [two]"), "ids.bu": ""}), plan.Succeeded)
	w.await("the drift to be reported", func() bool { return w.noteOf(h.name, "main").Pools[0].Drifted == 1 })
	assert.Contains(t, hash(), "$own")
	assert.Equal(t, strings.Replace(ids, "app:900000:65536\n", "", 1), h.ReadFile("/etc/subuid"))

	w.remote("repair", "--pool", "hosts")
	w.await("the password to be reset", func() bool { return strings.Contains(hash(), "$first") })
}

func TestPlanSaysThatAnEditedFileStays(t *testing.T) {
	w := newWorld(t, "n1", "n2")
	w.Commit("Start", files{"a.bu": fcos("/etc/a", "a", "/etc/b", "b")})
	w.once(0)
	w.put("n2", "root/etc/b", "edited")
	w.Commit("Remove", files{"a.bu": fcos("/etc/a", "a")})
	w.once(0)
	assert.Empty(t, w.file("n1", "/etc/b"))
	assert.Equal(t, "edited", w.file("n2", "/etc/b"))
	warnings := w.committedPlan().Warnings
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "/etc/b leaves the config, but was written to on n2")
}
