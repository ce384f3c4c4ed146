package rollout_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/reconciler/rollout"
	"github.com/simmer-gitops/simmer/render"
)

const (
	goal      = "new"
	firstSoak = 10 * time.Second
)

type scene struct {
	pool    *policy.Pool
	others  []*policy.Pool
	targets []fleet.Target
	gates   rollout.Gates
}

// newScene has n nodes, n0 and up, that all need one change of that level.
func newScene(n int, level disruption.Level) *scene {
	s := &scene{pool: &policy.Pool{
		Name: "p", Config: &render.Config{ID: goal}, MaxUnavailable: policy.Amount{Value: 1}, MaxLive: policy.Amount{Value: 25, Percent: true},
	}}
	change := &fleet.Change{Group: "g", Decision: policy.Decision{Level: level}}
	for i := range n {
		s.targets = append(s.targets, fleet.Target{Name: fmt.Sprint("n", i), Pool: s.pool, Desired: s.pool.Config, Change: change, State: fleet.State{Config: "old"}})
	}
	return s
}

func (s *scene) next() rollout.Step {
	repository := &policy.Repository{Pools: append([]*policy.Pool{s.pool}, s.others...)}
	return rollout.Next(repository, fleet.Observation{Targets: s.targets, FirstSoak: firstSoak}, s.gates, nil)
}

// waves finishes each step's starts at once, and returns how many each had.
func (s *scene) waves() (sizes []int) {
	for starts := s.next().Starts; len(starts) > 0; starts = s.next().Starts {
		sizes = append(sizes, len(starts))
		for _, start := range starts {
			for i := range s.targets {
				if target := &s.targets[i]; target.Name == start.Target.Name {
					*target = fleet.Target{Name: target.Name, Pool: target.Pool, Desired: target.Pool.Config, State: fleet.State{Config: goal, Verified: target.Change.Group}}
				}
			}
		}
	}
	return sizes
}

func TestLiveChangesGoInDoublingWaves(t *testing.T) {
	assert.Equal(t, []int{1, 2, 4, 8, 10, 10, 5}, newScene(40, disruption.LevelReload).waves())
	assert.Equal(t, []int{1, 1, 1}, newScene(3, disruption.LevelNone).waves())
}

func TestSlotsFollowTheFirstNode(t *testing.T) {
	s := newScene(10, disruption.LevelReboot)
	s.pool.MaxUnavailable = policy.Amount{Value: 39, Percent: true}
	assert.Equal(t, []int{1, 3, 3, 3}, s.waves())
}

func TestRecordingNeedsNoTurn(t *testing.T) {
	assert.Equal(t, []int{5}, newScene(5, disruption.LevelUnchanged).waves())
}

func TestOnlyTheFirstNodeSoaksLong(t *testing.T) {
	s := newScene(3, disruption.LevelRestart)
	s.pool.EachSoak = new(time.Second)
	assert.Equal(t, firstSoak, s.next().Starts[0].Soak)

	s.targets[0] = fleet.Target{Name: "n0", Pool: s.pool, Desired: s.pool.Config, State: fleet.State{Config: goal}}
	assert.Equal(t, firstSoak, s.next().Starts[0].Soak, "a node that only matched proves nothing")

	s.targets[0].Verified = "g"
	assert.Equal(t, time.Second, s.next().Starts[0].Soak)
}

func TestEveryWaitSaysWhatHoldsIt(t *testing.T) {
	for want, arrange := range map[string]func(*scene){
		"n0 goes first":                          func(*scene) {},
		"maxUnavailable is 1, and taken by n0 (": func(s *scene) { s.targets[0].Down = fleet.Reason{Kind: fleet.NotReady, Message: "NotReady"} },
		"a freeze": func(s *scene) {
			s.gates.Paused = map[string]fleet.Reason{"p": {Kind: rollout.Pause, Message: "a freeze"}}
		},
		"`paused: true`": func(s *scene) { s.pool.Paused = true },
		"n0 failed and is on its old config: oops; push a corrected config or a revert, " +
			"or mend the cause and run `simmer retry --pool p`": func(s *scene) {
			s.targets[0].Halts, s.targets[0].Failure = true, &node.Failure{Cause: "oops"}
		},
		"n0 failed the last change": func(s *scene) { s.targets[0].Failure = &node.Failure{} },
		"the host n0 goes first": func(s *scene) {
			s.targets[0] = fleet.Target{Name: "n0", Pool: s.pool,
				Desired: s.pool.Config, Peer: &fleet.Peer{Description: "the host n0"}, State: fleet.State{Work: &node.Work{Config: "old", Level: disruption.LevelReboot}}}
		},
		"the pool first goes first, and n0 there": func(s *scene) {
			s.others = []*policy.Pool{{Name: "second", After: []string{"first"}}, {Name: "first", Paused: true}}
			s.pool.After, s.targets[0].Pool = []string{"second"}, s.others[1]
			s.targets = append(s.targets, fleet.Target{Name: "done", Pool: s.others[0]})
		},
		"the pool empty goes first, and has no node": func(s *scene) {
			s.others = []*policy.Pool{{Name: "empty"}}
			s.pool.After = []string{"empty"}
		},
	} {
		s := newScene(2, disruption.LevelReboot)
		arrange(s)
		assert.Contains(t, s.next().Waits[&s.targets[1]].Reason.String(), want)
	}
}

func TestReturnToTheLastGoodConfigIgnoresAfter(t *testing.T) {
	s := newScene(2, disruption.LevelReboot)
	s.others = []*policy.Pool{{Name: "first", Paused: true}}
	s.pool.After, s.targets[0].Pool = []string{"first"}, s.others[0]
	s.targets[1].Failure = &node.Failure{Degraded: true}
	assert.Empty(t, s.next().Starts)

	s.targets[1].Config = goal
	assert.Len(t, s.next().Starts, 1)
}

func TestClaims(t *testing.T) {
	draining := func() *scene {
		s := newScene(3, disruption.LevelReboot)
		s.targets[1].Claim = &fleet.Claim{Group: "g"}
		return s
	}
	step := draining().next()
	assert.Empty(t, step.Starts, "a drain holds the slot")
	assert.Empty(t, step.Withdrawals)

	s := draining()
	s.targets[1].Claim.Ready = true
	assert.Equal(t, []rollout.Start{{Target: &s.targets[1], Soak: firstSoak}}, s.next().Starts)

	for name, closeGate := range map[string]func(*scene){
		"a pause":           func(s *scene) { s.pool.Paused = true },
		"a newer commit":    func(s *scene) { s.targets[1].Claim.Group = "older" },
		"a revert":          func(s *scene) { s.targets[1].Change = nil },
		"leaving the pool":  func(s *scene) { s.targets[1].Pool, s.pool.Paused = nil, true },
		"another node down": func(s *scene) { s.targets[2].Down = fleet.Reason{Kind: fleet.NotReady, Message: "NotReady"} },
		"a halt":            func(s *scene) { s.targets[0].Halts, s.targets[0].Failure = true, &node.Failure{} },
	} {
		s := draining()
		s.targets[1].Claim.Ready = true
		closeGate(s)
		assert.Empty(t, s.next().Starts, name)
		assert.Equal(t, []*fleet.Target{&s.targets[1]}, s.next().Withdrawals, name)
	}
}

func TestATargetThatCannotBeWrittenToWaitsAlone(t *testing.T) {
	retrying := map[string]rollout.Wait{"n0": rollout.AfterError(errors.New("no route"), time.Time{})}
	s := newScene(2, disruption.LevelReboot)
	s.gates.Backoff = retrying
	step := s.next()
	assert.Equal(t, "no route; Simmer keeps trying", step.Waits[&s.targets[0]].Reason.String())
	assert.Equal(t, []rollout.Start{{Target: &s.targets[1], Soak: firstSoak}}, step.Starts)

	s.targets[0].Claim = &fleet.Claim{Group: "g", Ready: true}
	assert.Empty(t, s.next().Starts, "its drain holds the slot")
	assert.Empty(t, s.next().Withdrawals, "and is not given up")

	s.pool.Paused = true
	assert.Len(t, s.next().Withdrawals, 1, "until a gate closes")
}

func TestLoans(t *testing.T) {
	draining := &fleet.Claim{Group: fleet.LoanGroup}
	drained := &fleet.Claim{Group: fleet.LoanGroup, Ready: true}
	for name, c := range map[string]struct {
		request         fleet.LoanRequest
		claim           *fleet.Claim
		otherDown       bool
		granted, denied bool
		withdrawn       bool
	}{
		"a new request":                 {request: fleet.BorrowerWaiting, granted: true},
		"a new request, with no slot":   {request: fleet.BorrowerWaiting, otherDown: true, denied: true},
		"a drain under way":             {request: fleet.BorrowerWaiting, claim: draining},
		"a finished drain":              {request: fleet.BorrowerWaiting, claim: drained, granted: true},
		"a borrower between two tries":  {request: fleet.BorrowerAway, claim: drained},
		"no drain for one that is away": {request: fleet.BorrowerAway},
		"a borrower that has given up":  {claim: drained, withdrawn: true},
		"another node went down since":  {request: fleet.BorrowerWaiting, claim: drained, otherDown: true, denied: true, withdrawn: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(2, disruption.LevelReboot)
			s.targets[0].Change = nil
			s.targets[0].Claim = c.claim
			if c.otherDown {
				s.targets[1].Down = fleet.Reason{Kind: fleet.NotReady}
			}
			repository := &policy.Repository{Pools: []*policy.Pool{s.pool}}
			step := rollout.Next(repository, fleet.Observation{Targets: s.targets}, s.gates, rollout.LoanRequests{"n0": c.request})
			assert.Equal(t, c.withdrawn, len(step.Withdrawals) == 1)
			assert.Equal(t, c.granted, len(step.Loans) == 1 && !step.Loans[0].Denied.IsSet())
			assert.Equal(t, c.denied, len(step.Loans) == 1 && step.Loans[0].Denied.IsSet())
			if c.granted {
				assert.Empty(t, step.Starts, "a loan goes before the pool's own changes")
			}
		})
	}
}

func TestANodeThatWaitsForZincatiLendsTheSlotThatItsFailureKeeps(t *testing.T) {
	for _, degraded := range []bool{false, true} {
		s := newScene(2, disruption.LevelReboot)
		s.targets[0].Hold = fleet.Reason{Kind: fleet.UpdateLocked}
		s.targets[0].Failure = &node.Failure{Level: disruption.LevelReboot, Degraded: degraded}
		repository := &policy.Repository{Pools: []*policy.Pool{s.pool}}
		requests := rollout.LoanRequests{"n0": fleet.BorrowerWaiting, "n1": fleet.BorrowerWaiting}
		step := rollout.Next(repository, fleet.Observation{Targets: s.targets}, s.gates, requests)
		assert.False(t, step.Loans[0].Denied.IsSet(), step.Loans[0].Denied)
		assert.True(t, step.Loans[1].Denied.IsSet())
		assert.Empty(t, step.Starts)
	}
}
