package rollout_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/reconciler/rollout"
	"github.com/simmer-gitops/simmer/render"
)

// house is the pools a and b in the budget home, and the pool c outside it. Each has a change of its own.
type house struct {
	repository  policy.Repository
	observation fleet.Observation
	budget      *policy.Budget
	gates       rollout.Gates
	loans       rollout.LoanRequests
}

func newHouse(nodesEach int, level disruption.Level) *house {
	h := &house{budget: &policy.Budget{Name: "home", Pools: []string{"a", "b"}}}
	for _, name := range []string{"a", "b", "c"} {
		pool := &policy.Pool{Name: name, Config: &render.Config{ID: goal}, MaxUnavailable: policy.Amount{Value: 1}}
		if h.budget.Has(name) {
			pool.Budget = h.budget
		}
		h.repository.Pools = append(h.repository.Pools, pool)
		change := &fleet.Change{Group: name, Decision: policy.Decision{Level: level}}
		for i := range nodesEach {
			h.observation.Targets = append(h.observation.Targets,
				fleet.Target{Name: fmt.Sprint(name, i), Pool: pool, Desired: pool.Config, Change: change, State: fleet.State{Config: "old"}})
		}
	}
	return h
}

func (h *house) node(name string) *fleet.Target {
	for target := range h.observation.All() {
		if target.Name == name {
			return target
		}
	}
	panic("there is no node " + name)
}

func (h *house) next() rollout.Step {
	return rollout.Next(&h.repository, h.observation, h.gates, h.loans)
}

func (h *house) starts() string {
	var names []string
	for _, start := range h.next().Starts {
		names = append(names, start.Target.Name)
	}
	return strings.Join(names, " ")
}

func (h *house) reason(name string) string { return h.next().Waits[h.node(name)].Reason.String() }

func (h *house) begin(name string) *fleet.Target {
	target := h.node(name)
	target.Work, target.Change = target.NextWork(), nil
	return target
}

func (h *house) finish(name string) {
	target := h.node(name)
	target.State = fleet.State{Config: target.Desired.ID, Verified: target.Change.Group}
	target.Change = nil
}

// batches finishes each step's starts at once, and returns who they were.
func (h *house) batches() (batches []string) {
	for h.starts() != "" {
		batches = append(batches, h.starts())
		for _, start := range h.next().Starts {
			h.gates.Turns.Note(start.Target)
			h.finish(start.Target.Name)
		}
	}
	return batches
}

func TestPoolsOfABudgetTakeTurns(t *testing.T) {
	h := newHouse(2, disruption.LevelReboot)
	h.gates.Turns = rollout.Turns{}
	assert.Equal(t, "the budget home has maxUnavailable 1, taken by a0", h.reason("b0"))
	assert.Equal(t, []string{"a0 c0", "b0 c1", "a1", "b1"}, h.batches())

	assert.Equal(t, "a0 b0 c0", newHouse(1, disruption.LevelReload).starts(), "a light change takes no slot")
}

func TestABudgetHasTheLowestLimitAndEachPoolKeepsItsOwn(t *testing.T) {
	half := policy.Amount{Value: 50, Percent: true}
	for want, limits := range map[string][2]policy.Amount{
		"a1":          {{Value: 3}, {Value: 1}},
		"a1 a2 a3":    {{Value: 3}, {Value: 3}},
		"a1 a2 b1":    {half, {Value: 3}},
		"a1 a2 b1 b2": {half, half},
	} {
		h := newHouse(4, disruption.LevelReboot)
		h.repository.Pools[0].MaxUnavailable, h.repository.Pools[1].MaxUnavailable = limits[0], limits[1]
		h.repository.Pools[2].Paused = true
		h.finish("a0")
		h.finish("b0")
		assert.Equal(t, want, h.starts())
	}
}

func TestAllThatIsOutOfServiceTakesASlotOfTheBudget(t *testing.T) {
	for name, arrange := range map[string]func(*house, *fleet.Target){
		"a change":    func(h *house, _ *fleet.Target) { h.begin("b0") },
		"a drain":     func(_ *house, b *fleet.Target) { b.Claim = &fleet.Claim{Group: "b"} },
		"a loan":      func(_ *house, b *fleet.Target) { b.MarkLent() },
		"a new loan":  func(h *house, _ *fleet.Target) { h.loans = rollout.LoanRequests{"b0": fleet.BorrowerWaiting} },
		"a dead node": func(_ *house, b *fleet.Target) { b.Down = fleet.Reason{Kind: fleet.NotReady} },
		"a stuck one": func(_ *house, b *fleet.Target) { b.Stuck = fleet.Reason{Kind: fleet.Unreadable} },
		"a degraded one": func(_ *house, b *fleet.Target) {
			b.Halts, b.Failure = true, &node.Failure{Degraded: true}
		},
		"a budget that has been renamed": func(h *house, _ *fleet.Target) {
			h.begin("b0").TakenUnder = &policy.Budget{Name: "old", Pools: h.budget.Pools}
		},
		"a budget that has been removed": func(h *house, _ *fleet.Target) {
			h.begin("b0").TakenUnder = h.budget
			h.repository.Pools[0].Budget, h.repository.Pools[1].Budget = nil, nil
		},
		"a pool that has been deleted": func(h *house, b *fleet.Target) {
			h.begin("b0").TakenUnder = h.budget
			b.SetPool(nil)
		},
	} {
		for _, asks := range []string{"a change", "an OS update", "a replacement", "a loan"} {
			h := newHouse(1, disruption.LevelReboot)
			arrange(h, h.node("b0"))
			a := h.node("a0")
			switch {
			case asks == "an OS update":
				a.Change = fleet.BootingOSUpdate(a, nil, node.OSUpdate{To: "2"})
			case asks == "a replacement":
				a.Change.Level = disruption.LevelReplace
				a.Pool.Replace.MaxUnavailable = policy.Amount{Value: 1}
			case asks == "a loan" && h.loans == nil:
				h.loans = rollout.LoanRequests{"a0": fleet.BorrowerWaiting}
				assert.Contains(t, h.next().Loans[0].Denied.String(), "the budget home has maxUnavailable 1, taken by b0", name)
			}
			assert.Contains(t, h.reason("a0"), "the budget home has maxUnavailable 1, taken by b0", "%s against %s", asks, name)
			assert.Equal(t, "c0", h.starts(), "%s against %s", asks, name)
		}
	}
}

func TestWhatIsInServiceTakesNoSlotOfTheBudget(t *testing.T) {
	h := newHouse(1, disruption.LevelReboot)
	h.node("a0").Halts, h.node("a0").Failure = true, &node.Failure{Level: disruption.LevelReboot}
	assert.Equal(t, "b0 c0", h.starts(), "a node that has rolled back")

	h = newHouse(1, disruption.LevelReplace)
	for _, pool := range h.repository.Pools {
		pool.Replace.MaxSurge = policy.Amount{Value: 1}
	}
	assert.Equal(t, "a0 b0 c0", h.starts(), "a node whose successor comes first")
}

func TestADegradedNodeGetsItsFixThoughTheBudgetIsTaken(t *testing.T) {
	h := newHouse(1, disruption.LevelReboot)
	h.node("a0").Down = fleet.Reason{Kind: fleet.NotReady}
	h.node("b0").Failure = &node.Failure{Degraded: true}
	assert.Equal(t, "b0 c0", h.starts())
}

func TestADegradedNodeGoesBeforeAnEarlierPoolOnlyIfThatNeedsItsSlot(t *testing.T) {
	for want, arrange := range map[string]func(*house){
		"b0 c0": func(*house) {},
		"a0 c0": func(h *house) {
			h.repository.Pools[0].MaxUnavailable.Value, h.repository.Pools[1].MaxUnavailable.Value = 2, 2
		},
		"c0": func(h *house) { h.repository.Pools[1].After = []string{"c"} },
	} {
		h := newHouse(1, disruption.LevelReboot)
		h.repository.Pools[1].After = []string{"a"}
		h.node("b0").Failure = &node.Failure{Degraded: true}
		arrange(h)
		assert.Equal(t, want, h.starts())
	}
}

func TestADrainGivesWayToANodeOfAnotherPool(t *testing.T) {
	h := newHouse(1, disruption.LevelReboot)
	h.node("b0").Claim = &fleet.Claim{Group: "b", Ready: true}
	assert.Equal(t, "b0 c0", h.starts())

	h.node("a0").Down = fleet.Reason{Kind: fleet.NotReady}
	assert.Equal(t, "c0", h.starts())
	assert.Equal(t, []*fleet.Target{h.node("b0")}, h.next().Withdrawals)
}

func TestAHostLeavesTheNextSlotToOneThatHasWaited(t *testing.T) {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	queued := func() *house {
		h := newHouse(1, disruption.LevelReboot)
		h.gates.Now = now
		h.node("a0").LastTurn = now.Add(-time.Minute)
		h.node("b0").Peer = &fleet.Peer{Description: "the host b0", Queued: true}
		return h
	}
	h := queued()
	require.Equal(t, "it has had its turn in the budget home, and waits for the host b0, until 12:04 UTC at the latest", h.reason("a0"))
	assert.Equal(t, now.Add(4*time.Minute), h.next().Wake)

	for name, arrange := range map[string]func(*house){
		"it never comes":           func(h *house) { h.gates.Now = now.Add(4 * time.Minute) },
		"it has not asked":         func(h *house) { h.node("b0").Peer.Queued = false },
		"its pool is paused":       func(h *house) { h.repository.Pools[1].Paused = true },
		"it comes after this pool": func(h *house) { h.repository.Pools[1].After = []string{"a"} },
		"its turn was later":       func(h *house) { h.node("b0").LastTurn = now },
		"the clock was set back":   func(h *house) { h.gates.Now = now.Add(-time.Hour) },
		"there are slots for both": func(h *house) {
			h.repository.Pools[0].MaxUnavailable.Value, h.repository.Pools[1].MaxUnavailable.Value = 2, 2
		},
	} {
		h := queued()
		arrange(h)
		assert.Equal(t, "a0 c0", h.starts(), name)
	}
}
