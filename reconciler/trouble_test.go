package reconciler

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/reconciler/plan"
)

func TestTroubleThatIsNotTheCommitsIsWaiting(t *testing.T) {
	for name, set := range map[string]func(f *fakeFleet, err error){
		"the fleet cannot be read":  func(f *fakeFleet, err error) { f.observeErr = err },
		"its upkeep cannot be done": func(f *fakeFleet, err error) { f.upkeepErr = err },
	} {
		t.Run(name, func(t *testing.T) {
			l := newLoop(t, "n1")
			set(l.nodes, errors.New("connection refused"))
			assert.ErrorContains(t, l.tick().err, "connection refused")
			l.requireNote(plan.Waiting, "connection refused; Simmer keeps trying")
			require.Error(t, l.published.Trouble)

			set(l.nodes, nil)
			l.settle()
			l.requireNote(plan.Succeeded, "1 node up to date")
			require.NoError(t, l.published.Trouble)
			assert.Equal(t, []string{"Succeeded>Waiting", "Succeeded>Succeeded"}, l.takeEvents(), "no failure, and no recovery")
		})
	}
}

func TestTroubleNeitherLiftsNorRepeatsAFailure(t *testing.T) {
	l := newLoop(t, "n1", "n2")
	l.nodes.node("n1").failsWith = "a check failed"
	l.repo.Commit("Break", config("2", "1"))
	l.settle()
	l.requireNote(plan.Failed, "a check failed")
	l.takeEvents()

	l.nodes.observeErr = errors.New("connection refused")
	l.tick()
	l.restart()
	l.tick()
	l.requireNote(plan.Failed, "a check failed")
	l.nodes.observeErr = nil
	l.settle()
	assert.Empty(t, l.takeEvents())
}

func TestARolloutThatEndsDuringTroubleIsStillAnnounced(t *testing.T) {
	l := newLoop(t, "n1")
	l.repo.Commit("Change", config("2", "1"))
	l.tick()
	l.nodes.observeErr = errors.New("connection refused")
	l.tick()
	l.nodes.observeErr = nil
	l.settle()
	assert.Equal(t, []string{"Succeeded>Progressing", "Progressing>Waiting", "Progressing>Succeeded"}, l.takeEvents())
}

func TestAPlanThatCannotBePushedIsWaitingAndStartsNothing(t *testing.T) {
	l := newLoop(t, "n1")
	l.repo.Commit("Change", config("2", "1"))
	restore := l.repo.RejectPushes("refs/heads/simmer/plans/")
	l.settle()
	l.requireNote(plan.Waiting, "the plan cannot be pushed")
	assert.Empty(t, l.nodes.takeCalls())

	restore()
	l.settle()
	l.requireNote(plan.Succeeded, "1 node")
}

func TestAFaultOfTheCommitFailsItAndEndsDrainsAtOnce(t *testing.T) {
	for reason, spoil := range map[string]func(*loop){
		"a.bu": func(l *loop) { l.repo.Commit("Break", map[string]string{"a.bu": "variant: fcos\nversion: 9\n"}) },
		"this fleet has no such thing": func(l *loop) {
			l.nodes.observeErr = fleet.CommitError{Err: errors.New("this fleet has no such thing")}
		},
	} {
		t.Run(reason, func(t *testing.T) {
			l := newLoop(t, "n1")
			l.startDrain()
			spoil(l)
			l.settle()
			l.requireNote(plan.Failed, reason)
			assert.Equal(t, []string{"withdraw n1"}, l.nodes.takeCalls())
			require.NoError(t, l.published.Trouble, "the loop itself is sound")
		})
	}
}

func TestDrainsOutlastShortTroubleAndNotLong(t *testing.T) {
	for name, begin := range map[string]func(*loop) (end func()){
		"with git": (*loop).cutOffGit,
		"with the fleet's upkeep": func(l *loop) func() {
			l.nodes.upkeepErr = errors.New("the ledger cannot be written")
			return func() { l.nodes.upkeepErr = nil }
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLoop(t, "n1")
			l.startDrain()
			for range 2 {
				end := begin(l)
				l.tick()
				l.pass(troubleGrace / 2)
				l.tick()
				end()
				l.tick()
				l.pass(troubleGrace)
			}
			assert.Empty(t, l.nodes.takeCalls(), "each outage has a grace of its own")

			end := begin(l)
			l.nodes.node("n1").claim.Ready = true
			l.tick()
			assert.Empty(t, l.nodes.takeCalls(), "nothing starts on a view that may be out of date")
			l.pass(troubleGrace)
			l.tick()
			assert.Equal(t, []string{"withdraw n1"}, l.nodes.takeCalls())

			end()
			l.settle()
			assert.Equal(t, []string{"drain n1"}, l.nodes.takeCalls())
		})
	}
}

func TestAnOutageOfGitDoesNotBringBackTheCommitBeforeABrokenOne(t *testing.T) {
	l := newLoop(t, "n1")
	l.repo.Commit("Break", map[string]string{"a.bu": "variant: fcos\nversion: 9\n"})
	l.tick()
	defer l.cutOffGit()()
	l.tick()
	assert.Nil(t, l.nodes.goal.Repository)
}

func TestTheErrorOfGitIsReportedOnceIfTheFleetMeetsItToo(t *testing.T) {
	l := newLoop(t, "n1")
	defer l.cutOffGit()()
	l.nodes.observeErr = errors.New("the roster is out of reach, in other words")
	err := l.tick().err
	require.ErrorContains(t, err, "cannot read")
	assert.NotContains(t, err.Error(), "other words")
}

func TestOneNodeThatCannotBeStartedHoldsNoOther(t *testing.T) {
	l := newLoop(t, "n1", "n2", "n3")
	l.nodes.node("n1").writeErr = errors.New("the write was refused")
	l.repo.Commit("Change", config("2", "1"))
	l.settle()
	assert.Equal(t, []string{"start n2", "start n3"}, l.nodes.takeCalls())
	l.requireNote(plan.Waiting, "n1 waits: its change cannot be started: the write was refused")
	require.NoError(t, l.published.Trouble)
	l.takeEvents()

	l.pass(retryDelay)
	l.settle()
	assert.Empty(t, l.takeEvents(), "the note does not flip with each try")

	l.nodes.node("n1").writeErr = nil
	l.pass(retryDelay)
	l.settle()
	l.requireNote(plan.Succeeded, "3 nodes")
	require.NoError(t, l.tick().err)
}

func TestOneFailedWriteCostsNoDrain(t *testing.T) {
	l := newLoop(t, "n1", "n2", "n3")
	l.startDrain()
	l.nodes.node("n1").claim.Ready = true
	l.settle()
	require.Equal(t, []string{"start n1", "drain n2", "drain n3"}, l.nodes.takeCalls())

	l.nodes.node("n2").claim.Ready = true
	l.nodes.node("n2").writeErr = errors.New("the write timed out")
	l.nodes.upkeepErr = fleet.TargetError{Target: "n1", Err: errors.New("its record cannot be written")}
	wake := l.tick().wake
	assert.False(t, wake.IsZero(), "the loop wakes for the next try")
	l.pass(2 * troubleGrace)
	l.tick()
	assert.Empty(t, l.nodes.takeCalls())

	l.nodes.node("n2").writeErr = nil
	l.pass(retryDelay)
	l.settle()
	assert.Equal(t, []string{"start n2"}, l.nodes.takeCalls())
}

func TestAFleetThatStartsNoNodeIsWaiting(t *testing.T) {
	l := newLoop(t, "n1", "n2", "n3", "n4", "n5")
	for _, n := range l.nodes.nodes {
		n.writeErr = errors.New("connection refused")
	}
	l.repo.Commit("Change", config("2", "1"))
	l.tick()
	l.requireNote(plan.Waiting, "connection refused")
	require.Error(t, l.published.Trouble)
}

func TestAStartThatIsRejectedForWhatTheCommitHoldsFailsIt(t *testing.T) {
	l := newLoop(t, "n1")
	l.nodes.node("n1").writeErr = fleet.CommitError{Err: errors.New("a webhook objects")}
	l.repo.Commit("Change", config("2", "1"))
	l.tick()
	l.requireNote(plan.Failed, "a webhook objects; push a fix or a revert")

	l.nodes.node("n1").writeErr = nil
	l.repo.Commit("Fix", config("3", "1"))
	l.settle()
	l.requireNote(plan.Succeeded, "1 node")
}

func TestAPauseEndsADrainWhateverTheTrouble(t *testing.T) {
	for name, spoil := range map[string]func(*loop){
		"upkeep fails":         func(l *loop) { l.nodes.upkeepErr = errors.New("the ledger cannot be written") },
		"upkeep never settles": func(l *loop) { l.nodes.restless = true },
	} {
		t.Run(name, func(t *testing.T) {
			l := newLoop(t, "n1")
			l.startDrain()
			spoil(l)
			l.tick()
			l.requireNote(plan.Waiting, "the ")
			require.Empty(t, l.nodes.takeCalls())
			l.pause()
			l.tick()
			assert.Equal(t, []string{"withdraw n1"}, l.nodes.takeCalls())
		})
	}
}

func TestASlotThatCannotBeGivenUpIsThatNodesTrouble(t *testing.T) {
	l := newLoop(t, "n1")
	l.startDrain()
	l.nodes.node("n1").writeErr = errors.New("this object is frozen")
	l.pause()
	l.settle()
	assert.Equal(t, []string{"withdraw n1"}, l.nodes.takeCalls(), "it is not tried again at once")
	l.requireNote(plan.Paused, "n1: its slot cannot be given up: this object is frozen")
	require.NoError(t, l.published.Trouble)

	for range 2 {
		assert.True(t, l.tick().busy)
		l.pass(retryDelay)
		l.settle()
	}
	assert.False(t, l.tick().busy, "--once does not wait for it for ever")

	l.nodes.node("n1").writeErr = nil
	l.pass(retryDelay)
	l.settle()
	assert.Nil(t, l.nodes.node("n1").claim)
	assert.NotContains(t, l.note().Reason, "frozen")
}

func TestTheNoteNamesTheFailedUpkeepOfANodeThatIsAtWork(t *testing.T) {
	l := newLoop(t, "n1")
	l.nodes.node("n1").report.Work = &node.Work{Level: disruption.LevelReplace, Step: "being deleted"}
	l.nodes.upkeepErr = fleet.TargetError{Target: "n1", Err: errors.New("deleting Nodes is forbidden")}
	l.tick()
	l.requireNote(plan.Progressing, "n1: deleting Nodes is forbidden")
}

func TestManyRejectedStartsFailTheCommitOnce(t *testing.T) {
	l := newLoop(t, "n1", "n2", "n3", "n4")
	for _, n := range l.nodes.nodes {
		n.writeErr = fleet.CommitError{Err: errors.New("a webhook objects")}
	}
	l.repo.Commit("Change", config("2", "1"))
	for range 3 {
		l.tick()
		l.requireNote(plan.Failed, "a webhook objects")
		l.pass(retryDelay)
	}
	assert.Equal(t, []string{"Succeeded>Progressing", "Progressing>Failed"}, l.takeEvents())
}

func TestPassingTroubleLeavesNoMarkOnTheHistory(t *testing.T) {
	l := newLoop(t, "n1")
	succeeded := l.note()
	l.nodes.observeErr = errors.New("connection refused")
	l.pass(time.Hour)
	l.tick()
	l.tick()
	assert.Equal(t, succeeded.Pools, l.published.Status.Pools, "metrics and status keep their counts")
	l.nodes.observeErr = nil
	l.restart()
	l.tick()
	assert.Equal(t, succeeded.Since, l.note().Since)
	assert.Equal(t, succeeded.Since, l.published.Status.Since)

	l.nodes.observeErr = errors.New("connection refused")
	l.tick()
	l.repo.Commit("Move on", map[string]string{"README": "text"})
	l.tick()
	earlier, err := plan.ParseNote([]byte(l.repo.Git("notes", "--ref", "simmer/"+testName, "show", "main~")))
	require.NoError(t, err)
	assert.Equal(t, plan.Succeeded, earlier.State)
	assert.Equal(t, succeeded.Reason, earlier.Reason)
}
