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
)

// roundAt is a round in which the node "new" is to replace "old", which joined a minute before it was ordered.
func roundAt(at stage) (*round, *record) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	pool := &policy.Pool{Name: "worker", Config: &render.Config{ID: "to"}}
	pool.Replace.ReadyTimeout = time.Hour
	r := &record{Pool: pool.Name, Old: "old", To: "to", Group: "group", Surge: true}
	j := &journal{Open: []*record{r}, Pools: map[string]*poolRecord{}}
	goal := fleet.Goal{Repository: &policy.Repository{Pools: []*policy.Pool{pool}}}
	targets := []fleet.Target{{Name: "old", Pool: pool, Config: "from", Born: now.Add(-time.Minute)}}
	newRound(j, goal, targets, now).order(r)
	r.New, r.Stage = "new", at
	return newRound(j, goal, append(targets, fleet.Target{Name: "new", Pool: pool, Config: "to", Born: now}), now), r
}

func TestNoNodeFromBeforeARequestIsItsMachine(t *testing.T) {
	o, r := roundAt(creating)
	assert.True(t, r.Request.mayHaveMade(o.nodes["new"]))
	assert.False(t, r.Request.mayHaveMade(o.nodes["old"]))
	assert.False(t, r.Request.mayHaveMade(&fleet.Target{Name: "older", Born: o.now.Add(-2 * time.Minute)}))
}

func TestARevertDuringTheDrainSparesTheOldNode(t *testing.T) {
	// The second is what the revert of a commit that also set firstBootChanges comes to.
	for level, want := range map[disruption.Level]stage{disruption.LevelReplace: evacuating, disruption.LevelRefused: evacuating, disruption.LevelReboot: draining} {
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
	assert.Equal(t, proving, r.Stage)
	require.Equal(t, []deed{{admit, r, o.nodes["new"]}}, o.deeds)
	assert.Equal(t, disruption.LevelNone, admission(r, o.nodes["new"], false).Level)

	o.nodes["new"].Proved = r.Group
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
	o.show(&fleet.Observation{})
	assert.NotNil(t, o.nodes["new"].Work)
}

func TestAMachineThatJoinedUnderAnotherNameIsNamed(t *testing.T) {
	o, r := roundAt(joining)
	r.New, o.now = "done", o.now.Add(2*time.Hour)
	o.advance()
	require.NotNil(t, o.pool(r.Pool).Failure)
	assert.Contains(t, o.pool(r.Pool).Failure.Cause, "if its machine joined as new, delete that")
}
