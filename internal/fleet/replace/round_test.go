package replace

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/render"
	"github.com/simmer-gitops/simmer/test/testbed"
)

// roundAt is a round in which the node "new" is to replace "old", which joined a minute before it was ordered.
func roundAt(at stage) (*round, *record) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	pool := &policy.Pool{Name: "worker", Config: &render.Config{ID: "to"}}
	pool.Replace.ReadyTimeout = time.Hour
	r := &record{Pool: pool.Name, Old: "old", To: "to", Group: "group", Surge: true}
	j := &journal{Open: []*record{r}, Pools: map[string]*poolRecord{}}
	goal := fleet.Goal{Repository: &policy.Repository{Pools: []*policy.Pool{pool}}}
	targets := []fleet.Target{{Name: "old", Pool: pool, Desired: pool.Config,
		State: fleet.State{Config: "from"}, Machine: fleet.Machine{Created: now.Add(-time.Minute)}}}
	newRound(j, goal, targets, now).order(r)
	r.New, r.Stage = "new", at
	return newRound(j, goal, append(targets, fleet.Target{Name: "new", Pool: pool, Desired: pool.Config,
		State: fleet.State{Config: "to"}, Machine: fleet.Machine{Created: now}}), now), r
}

func TestNoNodeFromBeforeARequestIsItsMachine(t *testing.T) {
	o, r := roundAt(creating)
	assert.True(t, r.Request.mayHaveMade(o.nodes["new"]))
	assert.False(t, r.Request.mayHaveMade(o.nodes["old"]))
	assert.False(t, r.Request.mayHaveMade(&fleet.Target{Name: "older", Machine: fleet.Machine{Created: o.now.Add(-2 * time.Minute)}}))
}

func TestARevertDuringTheDrainSparesTheOldNode(t *testing.T) {
	// The second is what the revert of a commit that also set firstBootChanges comes to.
	for level, want := range map[disruption.Level]stage{
		disruption.LevelReplace: evacuating,
		disruption.LevelRefused: evacuating,
		disruption.LevelReboot:  draining,
	} {
		o, r := roundAt(draining)
		o.nodes["new"].Change = &fleet.Change{Decision: policy.Decision{Level: level}}
		o.advance()
		assert.Equal(t, want, r.Stage, level)
	}
}

func TestAnAdoptedMachineOfAFailedTryMustPassTheChecks(t *testing.T) {
	o, r := roundAt(joining)
	r.Request.Repeated = true
	o.advance()
	assert.Equal(t, verifying, r.Stage)
	require.Equal(t, []effect{{admit, r, o.nodes["new"]}}, o.effects)
	assert.Equal(t, disruption.LevelNone, admission(r, o.nodes["new"], false).Level)

	o.nodes["new"].Verified = r.Group
	o.advance()
	assert.Equal(t, draining, r.Stage)
}

func TestARequestThatWasMadeWithTwoConfigsServesNeither(t *testing.T) {
	o, r := roundAt(creating)
	config := o.poolOf(r).Config
	config.ID, r.To = "newer", "newer"
	o.advance()
	config.ID, r.Stage = "to", joining
	o.advance()
	assert.Equal(t, evacuating, r.Stage)
}

func TestANewNodeWithTheNameOfOneBeingDeletedIsKeptFromTheLoop(t *testing.T) {
	o, r := roundAt(creating)
	r.New, o.nodes["new"].Config = "", ""
	o.Open = append(o.Open, &record{Pool: r.Pool, Old: "new", OldUID: "earlier", Surge: true, Stage: deleting})
	o.Provider = true
	shown := o.present(fleet.Observation{}).Targets[1]
	require.Equal(t, "new", shown.Name)
	assert.NotNil(t, shown.Work)
	assert.Nil(t, o.nodes["new"].Work, "upkeep goes by the node as the base showed it")
}

func TestAMachineThatJoinedUnderAnotherNameIsNamed(t *testing.T) {
	o, r := roundAt(joining)
	r.New, o.now = "done", o.now.Add(2*time.Hour)
	o.advance()
	require.NotNil(t, o.pool(r.Pool).Failure)
	assert.Contains(t, o.pool(r.Pool).Failure.Cause, "if its machine joined as new, delete that")
}

func TestACycleIsForTheNodesThatThePoolHasWhenItIsFirstSeen(t *testing.T) {
	// The request is from a clock that is decades behind the one that dates the nodes.
	for request, due := range map[fleet.CycleRequest]bool{{ID: 1}: true, {ID: 1, Old: true}: false} {
		o, _ := roundAt(creating)
		o.Open = nil
		o.Provider = true
		o.goal.Cycles = map[string]fleet.CycleRequest{"worker": request}
		o.trigger()
		assert.Equal(t, due, o.nodes["old"].Replaces())
		assert.Equal(t, due, o.nodes["new"].Replaces())

		later := fleet.NewTarget("later", o.nodes["old"].Pool)
		next := newRound(o.journal, o.goal, []fleet.Target{later}, o.now)
		next.trigger()
		assert.False(t, next.nodes["later"].Replaces())
	}
}

func TestTheHaltOfAReplacementFollowsARenamedPool(t *testing.T) {
	load := func(name string) *policy.Repository {
		repository, faults := policy.Load(t.Context(), testbed.Tree(map[string]string{
			"x.bu":      "variant: fcos\nversion: 1.6.0\n",
			"pool.yaml": "apiVersion: simmer.dev/v1\nkind: Pool\nmetadata: {name: " + name + "}\nspec: {configs: [x.bu]}\n",
		}), policy.Options{})
		require.NotNil(t, repository, "%v", faults)
		return repository
	}
	j := &journal{Provider: true, Pools: map[string]*poolRecord{}}
	newRound(j, fleet.Goal{Repository: load("before")}, nil, time.Now()).fail(&record{Pool: "before", Old: "n1"}, "no quota")

	renamed := load("after")
	o := newRound(j, fleet.Goal{Repository: renamed}, []fleet.Target{fleet.NewTarget("n1", renamed.Pools[0])}, time.Now())
	o.trigger()
	shown := o.present(fleet.Observation{}).Targets[0]
	assert.True(t, shown.Halts)
	assert.Equal(t, "no quota", shown.Failure.Cause)
}
