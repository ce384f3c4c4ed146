package reconciler

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/robfig/cron/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/plan"
	"github.com/simmer-gitops/simmer/test/testbed"
)

func TestEachTargetGoesToItsOwnDesiredConfig(t *testing.T) {
	l := newLoop(t, "n1", "n2")
	own, faults := policy.Load(t.Context(), testbed.Tree(config("its own", "1")), policy.Options{})
	require.NotNil(t, own, "%v", faults)
	l.nodes.desire = func(target *fleet.Target) {
		if target.Name == "n2" {
			target.Desired = own.Pools[0].Config
		}
	}
	l.settle()
	assert.Equal(t, []string{"start n2"}, l.nodes.takeCalls())
	assert.Same(t, own.Pools[0].Config, l.nodes.node("n2").report.Current)
	l.requireNote(plan.Succeeded, "2 nodes up to date")
}

func TestARequestToCycleIsNewUntilTheFleetHasRecordedIt(t *testing.T) {
	l := newLoop(t, "n1")
	// No clock has a say: this one is from 1970.
	request := func(id int) {
		data := fmt.Appendf(nil, `{"formatVersion": 1, "pools": {"p": {"cycle": %[1]d}, "elsewhere": {"cycle": %[1]d}}}`, id)
		_, err := l.options.Source.Look(t.Context())
		require.NoError(t, err)
		require.NoError(t, l.options.Source.UpdateRecord(t.Context(), "requests", "Cycle", func([]byte) ([]byte, error) { return data, nil }))
	}
	request(7)
	l.restart()
	l.tick()
	assert.Equal(t, map[string]int{"p": 7}, l.nodes.cycles, "a request that arrives while the loop is stopped is new")

	clear(l.nodes.cycles)
	l.restart()
	l.tick()
	assert.Empty(t, l.nodes.cycles, "a fleet that has lost its records does not cycle again")

	l.repo.Git("update-ref", "-d", "refs/notes/simmer/"+testName)
	l.restart()
	l.tick()
	assert.Empty(t, l.nodes.cycles, "nor does one whose reconciler is newer than the request")

	request(8)
	l.tick()
	assert.Equal(t, map[string]int{"p": 8}, l.nodes.cycles)

	request(7)
	l.tick()
	assert.Equal(t, map[string]int{"p": 8}, l.nodes.cycles, "a revert of the branch brings no request back")
	assert.True(t, l.nodes.goal.Cycles["elsewhere"].Old, "nor does one wait for a pool that this reconciler has yet to get")
}

func TestASnapshotNeverChangesOncePublished(t *testing.T) {
	l := newLoop(t, "n1", "n2")
	l.repo.Commit("Change", config("2", "1"))
	l.tick()
	kept := l.published
	before := fmt.Sprintf("%+v", kept)
	l.settle()
	assert.Equal(t, before, fmt.Sprintf("%+v", kept))
	assert.Equal(t, 2, l.published.Started[PoolLevel{"p", disruption.LevelNone}])
	assert.Equal(t, l.note().Reason, l.published.Status.Reason)
	assert.Greater(t, l.published.Fetches.Succeeded, kept.Fetches.Succeeded)
}

func TestAStateIsAnnouncedOnceAcrossRestarts(t *testing.T) {
	l := newLoop(t, "n1")
	l.restart()
	l.settle()
	assert.Empty(t, l.takeEvents())
}

func TestInspectNeedsOnlyAnObserver(t *testing.T) {
	l := newLoop(t, "n1", "n2")
	l.repo.Commit("Change", config("2", "1"))
	refs := l.repo.Git("for-each-ref")
	snapshot, err := Inspect(t.Context(), l.options, struct{ fleet.Observer }{l.nodes})
	require.NoError(t, err)
	require.Len(t, snapshot.Nodes, 2)
	assert.Contains(t, snapshot.Nodes[0].Reason, "it is next")
	assert.Equal(t, refs, l.repo.Git("for-each-ref"))
}

func TestTheLoopWakesWhenAGateOpens(t *testing.T) {
	l := newLoop(t, "n1")
	opens := time.Now().Add(time.Hour).Truncate(time.Second)
	files := pool("blackouts: [{start: 2000-01-01, end: " + opens.UTC().Format(time.RFC3339) + "}]")
	maps.Copy(files, config("1", "2"))
	l.repo.Commit("Reboot", files)
	waiting := l.tick()
	l.requireNote(plan.Waiting, "blackout")
	assert.Empty(t, l.nodes.takeCalls())

	daily := cron.Every(24 * time.Hour)
	next := nextFetch(daily, l.fetchedAt, waiting)
	assert.WithinDuration(t, opens, next, 0)
	l.pass(next.Sub(l.now()))
	l.tick()
	assert.Equal(t, []string{"drain n1"}, l.nodes.takeCalls())
}
