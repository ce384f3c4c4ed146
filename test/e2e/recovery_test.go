package e2e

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

// failOnFirst pushes a change that the first of three nodes fails.
func failOnFirst(t *testing.T) (*sandbox, string) {
	s := onChrony(t, "w1", "w2", "w3")
	s.Put("w1", "fail", restart+"\n")
	commit := s.Commit("Change", files{chronyFile: chrony("bad")})
	s.Once(1)
	return s, commit
}

func TestFailureIsUndoneAndHaltsThePool(t *testing.T) {
	s, commit := failOnFirst(t)
	note := s.Note(commit)
	assert.Equal(t, plan.Failed, note.State)
	assert.Contains(t, note.Reason, "w1 failed")
	require.Len(t, note.Pools[0].Attention, 1)
	assert.Contains(t, note.Pools[0].Attention[0].Reason, "chronyd.service")
	assert.Equal(t, "server a\n", s.File("w1", "/etc/chrony.conf"))
	assert.Empty(t, s.Actions("w2"))

	refs, disk := s.Refs(), s.Snapshot()
	s.Once(1)
	assert.Equal(t, disk, s.Snapshot(), "the next tick does not try again")
	assert.Equal(t, refs, s.Refs())

	s.ForgetActions()
	s.Revert("HEAD")
	s.Once(0)
	assert.Equal(t, plan.Succeeded, s.Note("main").State)
	assert.Empty(t, append(s.Actions("w1"), s.Actions("w2")...))
}

func TestRetryTriesOnceMore(t *testing.T) {
	s, commit := failOnFirst(t)
	s.Remote("retry", "--pool", "worker")
	assert.Equal(t, []string{"w1: starting"}, order(s.Once(1)))

	s.Put("w1", "fail", "")
	s.Once(1)
	s.Remote("retry", "--pool", "worker")
	s.Once(0)
	assert.Equal(t, plan.Succeeded, s.Note(commit).State)
	assert.Equal(t, []string{restart}, s.Actions("w3"))
}

func TestNextConfigGoesToTheFailedNodeFirst(t *testing.T) {
	s := onChrony(t, "w1", "w2", "w3")
	s.Put("w2", "fail", restart+"\n")
	s.Commit("Change", files{chronyFile: chrony("bad")})
	s.Once(1)
	s.Put("w2", "fail", "")
	s.Commit("Mend", files{chronyFile: chrony("good")})
	assert.Equal(t, []string{"w2: starting", "w2: updated"}, order(s.Once(0))[:2])
}

func TestAdoption(t *testing.T) {
	s := newSandbox(t, "differs", "matches")
	s.Put("differs", "root/etc/x", "bytes of the node")
	s.Put("matches", "root/etc/x", "1")
	commit := s.Commit("Start", files{"x.bu": driver.FCOS("/etc/x", "1")})

	s.Once(0, "--adopt", "hold")
	assert.Equal(t, plan.Waiting, s.Note(commit).State)
	assert.Contains(t, s.Note(commit).Reason, "differs waits: first seen, and differs from its config in /etc/x")
	assert.Equal(t, []string{"matches"}, s.CommittedPlan().Pools[0].Recording)
	assert.NotContains(t, s.Git("log", "--all", "--patch"), "bytes of the node")
	assert.Contains(t, simmer(t, 0, "plan", s.Work, "--fleet", "sandbox:"+s.Dir, "--adopt", "hold").Stdout.String(), "differs on the node: contents")

	s.Once(0, "--adopt", "keep")
	s.Once(0)
	assert.Equal(t, plan.Succeeded, s.Note(commit).State)
	assert.Equal(t, "bytes of the node", s.File("differs", "/etc/x"))
	assert.Empty(t, append(s.Actions("differs"), s.Actions("matches")...))

	s.Commit("Change", files{"x.bu": driver.FCOS("/etc/x", "2")})
	s.Once(0)
	assert.Equal(t, "2", s.File("differs", "/etc/x"))
}

func TestDrift(t *testing.T) {
	s := newSandbox(t, "w1")
	commit := s.Commit("Start", files{
		"x.bu":        driver.FCOS("/etc/app.conf", "1", "/etc/boot.conf", "1"),
		"policy.yaml": driver.Rule("/etc/app.conf", driver.RestartApp),
	})
	s.Once(0)
	// A request made before the drift must not pay for a reboot after it.
	s.Remote("repair", "--pool", "default")
	s.Once(0)
	s.ForgetActions()

	s.Put("w1", "root/etc/app.conf", "edited")
	s.Put("w1", "root/etc/boot.conf", "edited")
	s.Once(0)
	assert.Equal(t, []string{"Restart app.service"}, s.Actions("w1"))
	assert.Equal(t, "1", s.File("w1", "/etc/app.conf"))
	assert.Equal(t, "edited", s.File("w1", "/etc/boot.conf"))
	assert.Equal(t, 1, s.Note(commit).Pools[0].Drifted)
	assert.Regexp(t, `w1: Drifted.*/etc/boot.conf.*no rule covers it`, s.Remote("status").Stdout.String())
	assert.Regexp(t, `w1 .* Drifted +/etc/boot.conf`, simmer(t, 0, "status", "--fleet", "sandbox:"+s.Dir).Stdout.String())
	assert.Contains(t, simmer(t, 0, "plan", s.Work, "--fleet", "sandbox:"+s.Dir).Stdout.String(), "Drift on w1: /etc/boot.conf")

	s.Remote("repair", "--pool", "default")
	s.Once(0)
	assert.Equal(t, []string{"Restart app.service", "Reboot"}, s.Actions("w1"))
	assert.Equal(t, "1", s.File("w1", "/etc/boot.conf"))
}

func TestDriftThatKeepsComingBackIsOnlyReported(t *testing.T) {
	s := onChrony(t, "w1")
	for range 5 {
		s.Put("w1", "root/etc/chrony.conf", "edited")
		s.Once(0)
	}
	assert.Len(t, s.Actions("w1"), 3)
	assert.Contains(t, s.Note("main").Pools[0].Attention[0].Reason, "keeps changing it back")
}

func TestRequestToRepairStaysWithItsPool(t *testing.T) {
	s := newSandbox(t, "n1")
	pools := func(inOld, inNew string) string {
		return driver.Pool("old", "configs: [x.bu]", "nodes: ["+inOld+"]") + driver.Pool("new", "configs: [x.bu]", "nodes: ["+inNew+"]")
	}
	s.Commit("Start", files{"x.bu": driver.FCOS("/etc/x", "1"), "pools.yaml": pools("n1", "")})
	s.Remote("repair", "--pool", "new")
	s.Once(0)
	s.Put("n1", "root/etc/x", "edited")
	s.Commit("Move", files{"pools.yaml": pools("", "n1")})
	s.Once(0)
	assert.Equal(t, []string{"Reboot"}, s.Actions("n1"))
}

func TestDamagedRequestsAreNotedAndDeletingThemLiftsNoHalt(t *testing.T) {
	s, commit := failOnFirst(t)
	s.Remote("retry", "--pool", "worker")
	s.Once(1)
	s.Edit("requests.json", "{")
	s.WorkGit("add", "requests.json")
	s.WorkGit("commit", "--message", "Garble")
	s.WorkGit("push", "--force", "origin", "HEAD:refs/heads/simmer/requests")
	s.Once(1)
	assert.Contains(t, s.Note(commit).Reason, "simmer/requests cannot be read")

	s.Git("branch", "--delete", "--force", "simmer/requests")
	assert.Empty(t, order(s.Once(1)))
}

func TestAnotherDefaultBranchIsNotFollowedUnasked(t *testing.T) {
	s := onChrony(t, "w1")
	s.Git("branch", "experiment", "main")
	s.Git("symbolic-ref", "HEAD", "refs/heads/experiment")
	assert.Contains(t, s.Once(1).Stderr.String(), "say which with --branch")
	s.Once(0, "--branch", "experiment")
}

func TestASandboxThatIsMovedAwayDuringAChangeIsNotMadeAgain(t *testing.T) {
	s := onChrony(t, "w1", "w2")
	s.Commit("Soak", files{"pool.yaml": driver.Pool("worker", "configs: ['*.bu']", "soak: {first: 2s}"), chronyFile: chrony("b")})
	loop := s.Start("--schedule", "@every 1s")
	s.Await("the first restart", func() bool { return len(s.Actions("w1")) > 0 })
	away := filepath.Join(t.TempDir(), "away")
	require.NoError(t, os.Rename(s.Dir, away))
	loop.AwaitOutput("the loop cannot go on")
	// If the soak had not ended yet, its end is a write that fails.
	if driver.ReadFile(t, filepath.Join(away, "w2", "actions.log")) == "" && !strings.Contains(loop.Output(), "w1: updated") {
		loop.AwaitOutput("the change cannot go on")
	}
	loop.Terminate()
	assert.NoDirExists(t, s.Dir)

	require.NoError(t, os.Rename(away, s.Dir))
	assert.Contains(t, s.Once(0).Stdout.String(), "2 nodes up to date")
}
