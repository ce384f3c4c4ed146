package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/reconciler/plan"
)

// failOnFirst pushes a change that the first of three nodes fails.
func failOnFirst(t *testing.T) (*world, string) {
	w := onChrony(t, "w1", "w2", "w3")
	w.put("w1", "fail", restart+"\n")
	commit := w.Commit("Change", files{chronyFile: chrony("bad")})
	w.once(1)
	return w, commit
}

func TestFailureIsUndoneAndHaltsThePool(t *testing.T) {
	w, commit := failOnFirst(t)
	note := w.note(commit)
	assert.Equal(t, plan.Failed, note.State)
	assert.Contains(t, note.Reason, "w1 failed")
	require.Len(t, note.Pools[0].Attention, 1)
	assert.Contains(t, note.Pools[0].Attention[0].Reason, "chronyd.service")
	assert.Equal(t, "server a\n", w.file("w1", "/etc/chrony.conf"))
	assert.Empty(t, w.actions("w2"))

	refs, disk := w.refs(), w.disk()
	w.once(1)
	assert.Equal(t, disk, w.disk(), "the next tick does not try again")
	assert.Equal(t, refs, w.refs())

	w.forgetActions()
	w.WorkGit("revert", "--no-edit", "HEAD")
	w.WorkGit("push", "origin", "HEAD:main")
	w.once(0)
	assert.Equal(t, plan.Succeeded, w.note("main").State)
	assert.Empty(t, append(w.actions("w1"), w.actions("w2")...))
}

func TestRetryTriesOnceMore(t *testing.T) {
	w, commit := failOnFirst(t)
	w.remote("retry", "--pool", "worker")
	assert.Equal(t, []string{"w1: starting"}, order(w.once(1)))

	w.put("w1", "fail", "")
	w.once(1)
	w.remote("retry", "--pool", "worker")
	w.once(0)
	assert.Equal(t, plan.Succeeded, w.note(commit).State)
	assert.Equal(t, []string{restart}, w.actions("w3"))
}

func TestNextConfigGoesToTheFailedNodeFirst(t *testing.T) {
	w := onChrony(t, "w1", "w2", "w3")
	w.put("w2", "fail", restart+"\n")
	w.Commit("Change", files{chronyFile: chrony("bad")})
	w.once(1)
	w.put("w2", "fail", "")
	w.Commit("Mend", files{chronyFile: chrony("good")})
	assert.Equal(t, []string{"w2: starting", "w2: updated"}, order(w.once(0))[:2])
}

func TestAdoption(t *testing.T) {
	w := newWorld(t, "differs", "matches")
	w.put("differs", "root/etc/x", "bytes of the node")
	w.put("matches", "root/etc/x", "1")
	commit := w.Commit("Start", files{"x.bu": fcos("/etc/x", "1")})

	w.once(0, "--adopt", "hold")
	assert.Equal(t, plan.Waiting, w.note(commit).State)
	assert.Contains(t, w.note(commit).Reason, "differs waits: first seen, and differs from its config in /etc/x")
	assert.Equal(t, []string{"matches"}, w.committedPlan().Pools[0].Recording)
	assert.NotContains(t, w.Git("log", "--all", "--patch"), "bytes of the node")
	assert.Contains(t, simmer(t, 0, "plan", w.Work, "--fleet", "sandbox:"+w.nodes, "--adopt", "hold").Stdout.String(), "differs on the node: contents")

	w.once(0, "--adopt", "keep")
	w.once(0)
	assert.Equal(t, plan.Succeeded, w.note(commit).State)
	assert.Equal(t, "bytes of the node", w.file("differs", "/etc/x"))
	assert.Empty(t, append(w.actions("differs"), w.actions("matches")...))

	w.Commit("Change", files{"x.bu": fcos("/etc/x", "2")})
	w.once(0)
	assert.Equal(t, "2", w.file("differs", "/etc/x"))
}

func TestDrift(t *testing.T) {
	w := newWorld(t, "w1")
	commit := w.Commit("Start", files{"x.bu": fcos("/etc/app.conf", "1", "/etc/boot.conf", "1"), "policy.yaml": rule("/etc/app.conf", restartApp)})
	w.once(0)
	// A request made before the drift must not pay for a reboot after it.
	w.remote("repair", "--pool", "default")
	w.once(0)
	w.forgetActions()

	w.put("w1", "root/etc/app.conf", "edited")
	w.put("w1", "root/etc/boot.conf", "edited")
	w.once(0)
	assert.Equal(t, []string{"Restart app.service"}, w.actions("w1"))
	assert.Equal(t, "1", w.file("w1", "/etc/app.conf"))
	assert.Equal(t, "edited", w.file("w1", "/etc/boot.conf"))
	assert.Equal(t, 1, w.note(commit).Pools[0].Drifted)
	assert.Regexp(t, `w1: Drifted.*/etc/boot.conf.*needs a reboot`, w.remote("status").Stdout.String())
	assert.Regexp(t, `w1 .* Drifted +/etc/boot.conf`, simmer(t, 0, "status", "--fleet", "sandbox:"+w.nodes).Stdout.String())
	assert.Contains(t, simmer(t, 0, "plan", w.Work, "--fleet", "sandbox:"+w.nodes).Stdout.String(), "Drift on w1: /etc/boot.conf")

	w.remote("repair", "--pool", "default")
	w.once(0)
	assert.Equal(t, []string{"Restart app.service", "Reboot"}, w.actions("w1"))
	assert.Equal(t, "1", w.file("w1", "/etc/boot.conf"))
}

func TestDriftThatKeepsComingBackIsOnlyReported(t *testing.T) {
	w := onChrony(t, "w1")
	for range 5 {
		w.put("w1", "root/etc/chrony.conf", "edited")
		w.once(0)
	}
	assert.Len(t, w.actions("w1"), 3)
	assert.Contains(t, w.note("main").Pools[0].Attention[0].Reason, "keeps changing it back")
}

func TestRequestToRepairStaysWithItsPool(t *testing.T) {
	w := newWorld(t, "n1")
	pools := func(inOld, inNew string) string {
		return pool("old", "configs: [x.bu]", "nodes: ["+inOld+"]") + pool("new", "configs: [x.bu]", "nodes: ["+inNew+"]")
	}
	w.Commit("Start", files{"x.bu": fcos("/etc/x", "1"), "pools.yaml": pools("n1", "")})
	w.remote("repair", "--pool", "new")
	w.once(0)
	w.put("n1", "root/etc/x", "edited")
	w.Commit("Move", files{"pools.yaml": pools("", "n1")})
	w.once(0)
	assert.Equal(t, []string{"Reboot"}, w.actions("n1"))
}

func TestDamagedRequestsAreNotedAndDeletingThemLiftsNoHalt(t *testing.T) {
	w, commit := failOnFirst(t)
	w.remote("retry", "--pool", "worker")
	w.once(1)
	w.edit("requests.json", "{")
	w.WorkGit("add", "requests.json")
	w.WorkGit("commit", "--message", "Garble")
	w.WorkGit("push", "--force", "origin", "HEAD:refs/heads/simmer/requests")
	w.once(1)
	assert.Contains(t, w.note(commit).Reason, "simmer/requests cannot be read")

	w.Git("branch", "--delete", "--force", "simmer/requests")
	assert.Empty(t, order(w.once(1)))
}

func TestAnotherDefaultBranchIsNotFollowedUnasked(t *testing.T) {
	w := onChrony(t, "w1")
	w.Git("branch", "experiment", "main")
	w.Git("symbolic-ref", "HEAD", "refs/heads/experiment")
	assert.Contains(t, w.once(1).Stderr.String(), "say which with --branch")
	w.once(0, "--branch", "experiment")
}
