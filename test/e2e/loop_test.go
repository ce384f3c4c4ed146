package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
)

// order lists the starts and ends that a run logged.
func order(p *testbed.Process) []string {
	return regexp.MustCompile(`\w+: (starting|updated)`).FindAllString(p.Stderr.String(), -1)
}

// onChrony returns a world whose nodes are on a chrony config with a Restart rule.
func onChrony(t *testing.T, nodes ...string) *world {
	w := newWorld(t, nodes...)
	w.Commit("Start", files{chronyFile: chrony("a"), "policy.yaml": chronyRule})
	w.once(0)
	w.forgetActions()
	return w
}

func TestChronyRebootsAndThenOnlyRestarts(t *testing.T) {
	nodes := []string{"w1", "w2", "w3"}
	w := newWorld(t, nodes...)
	w.put("other", "node.yaml", "labels: {}\n")
	w.Commit("Add chrony", files{chronyFile: chrony("a")})
	w.once(0)
	w.forgetActions()

	w.Commit("Change chrony", files{chronyFile: chrony("b")})
	assert.Equal(t, []string{"w1: starting", "w1: updated", "w2: starting", "w2: updated", "w3: starting", "w3: updated"}, order(w.once(0)))
	assert.Equal(t, disruption.LevelReboot, w.committedPlan().Disruption)

	w.Commit("Add a rule", files{"policy.yaml": chronyRule})
	w.once(0)
	commit := w.Commit("Change chrony again", files{chronyFile: chrony("c")})
	w.once(0)
	for _, node := range nodes {
		assert.Equal(t, []string{"Reboot", restart}, w.actions(node))
		assert.Equal(t, "server c\n", w.file(node, "/etc/chrony.conf"))
	}
	assert.NoDirExists(t, filepath.Join(w.nodes, "other", "root"))

	planned := w.committedPlan()
	assert.Equal(t, commit, planned.Commit)
	group := planned.Pools[0].Groups[0]
	assert.Equal(t, nodes, group.Nodes)
	assert.Equal(t, []disruption.Action{{Type: disruption.Restart, Unit: "chronyd.service"}}, group.Actions)
	assert.Equal(t, []plan.Change{{
		Kind: "file", Name: "/etc/chrony.conf", Op: "modified", Source: chronyFile + ":9", Rule: "policy.yaml:7",
		Disruption: disruption.LevelRestart, Reason: policy.ByRule, Lines: &plan.LineCount{Added: 1, Removed: 1},
	}}, group.Changes)
	assert.Equal(t, commit, w.Git("log", "-1", "--format=%(trailers:key=Source,valueonly)", "simmer/plans/default"))
	assert.Equal(t, "3", w.Git("rev-list", "--count", "simmer/plans/default"), "progress recommits no plan")
	assert.Contains(t, w.Git("show", "simmer/plans/default:README.md"), "## Restart")
	assert.Contains(t, w.Git("log", "-1", "--notes=simmer/*", "main"), "Notes (simmer/default):\n    state: Succeeded\n")
	assert.Equal(t, w.Git("rev-parse", "simmer/plans/default"), w.note(commit).Plan)
	assert.Equal(t, commit, w.Git("rev-parse", "main"))
	assert.Empty(t, w.Git("fsck", "--strict", "--no-dangling"))
}

func TestSecondRunChangesNothing(t *testing.T) {
	w := onChrony(t, "w1", "w2")
	refs, disk := w.refs(), w.disk()
	w.once(0)
	w.cache = t.TempDir()
	w.once(0)
	assert.Equal(t, refs, w.refs())

	plans := w.Git("rev-parse", "simmer/plans/default")
	commit := w.Commit("Explain", files{"README.md": "Hello\n"})
	w.once(0)
	assert.Equal(t, plan.Succeeded, w.note(commit).State)
	assert.Equal(t, plan.Succeeded, w.note(commit+"~1").State)
	assert.Equal(t, plans, w.Git("rev-parse", "simmer/plans/default"))
	assert.Equal(t, disk, w.disk())
}

func TestPausedCommitsShareOneAction(t *testing.T) {
	w := onChrony(t, "w1", "w2", "w3")
	first, disk := w.Git("rev-parse", "main"), w.disk()
	w.remote("pause", "--reason", "year-end freeze")
	w.once(0)
	assert.Equal(t, plan.Paused, w.note(first).State)
	var commits []string
	for _, server := range []string{"b", "c", "d"} {
		commit := w.Commit("Use "+server, files{chronyFile: chrony(server)})
		w.once(0)
		assert.Equal(t, plan.Paused, w.note(commit).State)
		assert.Contains(t, w.note(commit).Reason, "year-end freeze")
		assert.Equal(t, commit, w.committedPlan().Commit, "planning goes on")
		commits = append(commits, commit)
	}
	assert.Equal(t, disk, w.disk())
	assert.Contains(t, w.remote("status").Stdout.String(), "year-end freeze")

	w.remote("resume")
	w.cache = t.TempDir()
	w.once(0)
	for _, node := range []string{"w1", "w2", "w3"} {
		assert.Equal(t, []string{restart}, w.actions(node))
	}
	for commit, state := range map[string]plan.State{first: plan.Succeeded, commits[0]: plan.Superseded, commits[1]: plan.Superseded, commits[2]: plan.Succeeded} {
		assert.Equal(t, state, w.note(commit).State)
	}
}

func TestPauseBranchesMadeByHand(t *testing.T) {
	w := newWorld(t, "a1", "b1")
	commit := w.Commit("Start", files{"x.bu": fcos("/etc/x", "1"), "pools.yaml": pool("a", "configs: [x.bu]", "nodes: [a1]") + pool("b", "configs: [x.bu]", "nodes: [b1]")})
	w.Git("branch", "freeze-a", "main")
	w.once(0, "--paused-branch", "freeze")
	assert.Empty(t, w.actions("a1"))
	assert.Equal(t, []string{"Reboot"}, w.actions("b1"))
	assert.Equal(t, plan.Paused, w.note(commit).State)
	assert.Contains(t, w.remote("pause", "--pool", "c").Stderr.String(), `no reconciler has a pool "c"`)
}

func TestPauseStopsARolloutBetweenNodes(t *testing.T) {
	w := newWorld(t, "w1", "w2")
	commit := w.Commit("Start", files{"x.bu": fcos("/etc/x", "1"), "pool.yaml": pool("p", "configs: [x.bu]")})
	// The pause appears with the first note, when the first node has been chosen.
	w.Hook("post-receive", "#!/bin/sh\nif grep -q refs/notes/; then git branch -f paused main; fi\n")
	w.once(0)
	assert.Equal(t, []string{"Reboot"}, w.actions("w1"))
	assert.Empty(t, w.actions("w2"))
	assert.Equal(t, plan.Paused, w.note(commit).State)
}

func TestBrokenCommitTouchesNoNode(t *testing.T) {
	w := onChrony(t, "w1")
	disk := w.disk()
	broken := w.Commit("Break it", files{chronyFile: strings.Replace(chrony("b"), "mode:", "mod:", 1)})
	assert.Contains(t, w.once(1).Stderr.String(), chronyFile+":10")
	assert.Equal(t, plan.Failed, w.note(broken).State)
	assert.Contains(t, w.note(broken).Reason, chronyFile+":10:5")
	refs := w.refs()
	w.once(1)
	assert.Equal(t, refs, w.refs())
	assert.Equal(t, disk, w.disk())

	w.Commit("Mend it", files{chronyFile: chrony("b")})
	w.once(0)
	assert.Equal(t, plan.Superseded, w.note(broken).State)
	assert.Contains(t, w.note(broken).Reason, chronyFile+":10:5", "the record of the failure stays")
}

func TestNoNodeStartsWithoutAPushedPlan(t *testing.T) {
	w := onChrony(t, "w1")
	disk := w.disk()
	commit := w.Commit("Change", files{chronyFile: chrony("b")})
	restore := w.RejectPushes("refs/heads/simmer/plans/")
	assert.Contains(t, w.once(1).Stderr.String(), "the plan cannot be pushed")
	assert.Equal(t, disk, w.disk())
	assert.Equal(t, plan.Failed, w.note(commit).State)

	restore()
	w.once(0)
	assert.Equal(t, []string{restart}, w.actions("w1"))
}

func TestRejectedNoteFailsNoRollout(t *testing.T) {
	w := onChrony(t, "w1", "w2")
	commit := w.Commit("Change", files{chronyFile: chrony("b")})
	restore := w.RejectPushes("refs/notes/")
	assert.Contains(t, w.once(0).Stderr.String(), "the note could not be pushed")
	assert.Equal(t, []string{restart}, w.actions("w2"))

	restore()
	w.once(0)
	assert.Equal(t, plan.Succeeded, w.note(commit).State)
}

func TestLoopOutlivesRemoteTrouble(t *testing.T) {
	w := newWorld(t, "w1")
	assert.Contains(t, w.once(1).Stderr.String(), "the repository is empty")
	loop := testbed.StartSimmer(t, nil, w.runArgs("--schedule", "@every 1s")...)
	logged := func(text string) { w.await(text, func() bool { return strings.Contains(loop.Stderr.String(), text) }) }
	logged("the repository is empty")

	w.Commit("Start", files{chronyFile: chrony("a")})
	w.awaitSuccess(w.Commit("Change", files{chronyFile: chrony("b")}))

	errorsBefore := strings.Count(loop.Stderr.String(), "error:")
	require.NoError(t, os.Rename(w.URL, w.URL+".away"))
	w.await("an error", func() bool { return strings.Count(loop.Stderr.String(), "error:") > errorsBefore })
	require.NoError(t, os.Rename(w.URL+".away", w.URL))

	w.edit(chronyFile, chrony("rewritten"))
	w.WorkGit("commit", "--all", "--amend", "--message", "Rewritten")
	w.WorkGit("push", "--force", "origin", "HEAD:main")
	w.awaitSuccess(w.Git("rev-parse", "main"))
	logged("force-pushed")
	assert.Equal(t, "server rewritten\n", w.file("w1", "/etc/chrony.conf"))
	loop.Terminate()
}

func TestOverHTTP(t *testing.T) {
	w := newWorld(t, "w1")
	commit := w.Commit("Start", files{"site/" + chronyFile: chrony("a"), "elsewhere/broken.bu": "{"})
	w.once(0, "--repo", w.ServeHTTP(), "--path", "site")
	assert.Equal(t, plan.Succeeded, w.note(commit).State)
	assert.Equal(t, "server a\n", w.file("w1", "/etc/chrony.conf"))
	assert.Contains(t, w.once(1, "--path", "nowhere").Stderr.String(), "nowhere")
	assert.Contains(t, w.once(1, "--branch", "next").Stderr.String(), "main")
}

func TestReadOnlyPushesNothing(t *testing.T) {
	w := newWorld(t, "w1")
	w.Commit("Start", files{chronyFile: chrony("a")})
	refs := w.refs()
	w.once(0, "--read-only")
	assert.Equal(t, []string{"Reboot"}, w.actions("w1"))
	assert.Equal(t, refs, w.refs())
}

func TestRacingReconcilersLoseNoNote(t *testing.T) {
	w := newWorld(t)
	names := []string{"east", "west", "west"}
	worlds := []*world{w.beside("e1", "e2"), w.beside("w1", "w2"), w.beside("w3", "w4")}
	var commits []string
	for _, server := range []string{"a", "b", "c"} {
		commits = append(commits, w.Commit("Use "+server, files{chronyFile: chrony(server)}))
		var racers []*testbed.Process
		for i, other := range worlds {
			racers = append(racers, testbed.StartSimmer(t, nil, other.runArgs("--once", "--name", names[i])...))
		}
		for _, racer := range racers {
			racer.Wait(0)
		}
	}
	for _, name := range names {
		for _, commit := range commits {
			assert.Equal(t, plan.Succeeded, w.noteOf(name, commit).State, name)
		}
	}
	assert.Empty(t, w.Git("fsck", "--strict", "--no-dangling"))
	assert.Regexp(t, `(?s)east: Succeeded.*west: Succeeded`, w.remote("status").Stdout.String())
}

func TestOneProcessForANodeAndForACache(t *testing.T) {
	w := newWorld(t, "w1")
	commit := w.Commit("Start", files{chronyFile: chrony("a")})
	loop := testbed.StartSimmer(t, nil, w.runArgs()...)
	w.awaitSuccess(commit)

	assert.Contains(t, w.once(1, "--cache-dir", t.TempDir()).Stderr.String(), "w1 is locked")
	assert.Contains(t, w.beside("x1").once(1, "--cache-dir", w.cache).Stderr.String(), w.cache)
	simmer(t, 0, "plan", w.Work, "--fleet", "sandbox:"+w.nodes)
	loop.Terminate()
	w.once(0)
}

func TestStopDuringASoakResumesWithNoSecondAction(t *testing.T) {
	w := newWorld(t, "w1", "w2")
	commit := w.Commit("Start", files{"x.bu": fcos("/etc/x", "1"), "pool.yaml": pool("p", "configs: [x.bu]", "soak: {first: 2s}")})
	loop := testbed.StartSimmer(t, nil, w.runArgs()...)
	w.await("the first reboot", func() bool { return len(w.actions("w1")) > 0 })
	loop.Terminate()

	w.once(0)
	assert.Equal(t, []string{"Reboot"}, w.actions("w1"))
	assert.Equal(t, []string{"Reboot"}, w.actions("w2"))
	assert.Equal(t, plan.Succeeded, w.note(commit).State)
}

func TestPoolsGoInOrder(t *testing.T) {
	w := newWorld(t, "a1", "z1")
	w.Commit("Start", files{"x.bu": fcos("/etc/x", "1"), "pools.yaml": pool("main", "configs: [x.bu]", "nodes: [a1]", "after: [pilot]") + pool("pilot", "configs: [x.bu]", "nodes: [z1]")})
	assert.Equal(t, []string{"z1: starting", "z1: updated", "a1: starting", "a1: updated"}, order(w.once(0)))
}

func TestNodeInTwoPoolsIsHeld(t *testing.T) {
	w := newWorld(t, "both", "one")
	commit := w.Commit("Start", files{"x.bu": fcos("/etc/x", "1"), "pools.yaml": pool("a", "configs: [x.bu]") + pool("b", "configs: [x.bu]", "nodes: [both]")})
	w.once(0)
	assert.Empty(t, w.actions("both"))
	assert.Equal(t, []string{"Reboot"}, w.actions("one"))
	assert.Equal(t, plan.Waiting, w.note(commit).State)
	assert.Contains(t, w.note(commit).Reason, "both waits: it is in the pools a and b")
}
