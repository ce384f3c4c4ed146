package rollout_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/reconciler/rollout"
	"github.com/simmer-gitops/simmer/render"
	"github.com/simmer-gitops/simmer/test/testbed"
)

// machine is what is true of a simulated node, whatever the scheduler thinks.
type machine struct {
	name, config, verified string
	pool                   *policy.Pool
	work                   *node.Work
	failure                *node.Failure
	down                   bool
}

func (m *machine) outOfService() bool {
	return m.down || m.work != nil && m.work.Level.TakesSlot() || m.failure != nil && m.failure.Degraded
}

type simulation struct {
	random     *rand.Rand
	repository policy.Repository
	machines   map[string]*machine
	names      []string
	paused     map[string]fleet.Reason
	commits    int
	levels     map[string]disruption.Level
	// survived holds the changes that some node has made and lived through.
	survived map[string]bool
	starts   int
}

func pick[T any](random *rand.Rand, values ...T) T { return values[random.IntN(len(values))] }

func newSimulation(seed uint64) *simulation {
	random := rand.New(rand.NewPCG(seed, 0))
	s := &simulation{random: random, machines: map[string]*machine{}, paused: map[string]fleet.Reason{},
		levels: map[string]disruption.Level{}, survived: map[string]bool{}}
	amount := func() policy.Amount {
		return pick(random, policy.Amount{Value: 1}, policy.Amount{Value: 3}, policy.Amount{Value: 10, Percent: true}, policy.Amount{Value: 50, Percent: true})
	}
	for _, name := range []string{"a", "b"} {
		pool := &policy.Pool{Name: name, MaxUnavailable: amount(), MaxLive: amount()}
		s.repository.Pools = append(s.repository.Pools, pool)
		for i := range 1 + random.IntN(9) {
			m := &machine{name: fmt.Sprint(name, i), pool: pool, config: "0"}
			s.machines[m.name], s.names = m, append(s.names, m.name)
		}
	}
	s.repository.Pools[1].After = pick(random, nil, []string{"a"})
	budget := pick(random, nil, &policy.Budget{Name: "home", Pools: []string{"a", "b"}})
	for _, pool := range s.repository.Pools {
		pool.Budget = budget
	}
	s.commit()
	return s
}

func (s *simulation) commit() {
	s.commits++
	id := fmt.Sprint(s.commits)
	s.levels[id] = pick(s.random, disruption.LevelNone, disruption.LevelReload, disruption.LevelRestart, disruption.LevelDrain, disruption.LevelReboot)
	s.aimAt(id)
}

func (s *simulation) aimAt(id string) {
	for _, pool := range s.repository.Pools {
		pool.Config = &render.Config{ID: id}
	}
}

func (s *simulation) observe() (observation fleet.Observation) {
	for _, name := range s.names {
		m := s.machines[name]
		want := m.pool.Config.ID
		target := fleet.Target{Name: name, Pool: m.pool, Desired: m.pool.Config,
			State: fleet.State{Config: m.config, Work: m.work, Verified: m.verified, Failure: m.failure}}
		if m.down {
			target.Down = fleet.Reason{Kind: fleet.NotReady, Message: "switched off"}
		}
		if m.work == nil && (m.config != want || m.failure != nil) {
			level := s.levels[want]
			if m.config == want && !m.failure.Degraded {
				level = disruption.LevelUnchanged
			}
			target.Change = &fleet.Change{Group: m.pool.Name + m.config + ">" + want, Decision: policy.Decision{Level: level}}
			target.Halts = m.failure != nil && m.failure.Config == want
		}
		observation.Targets = append(observation.Targets, target)
	}
	return observation
}

func (s *simulation) count(pool *policy.Pool, is func(*machine) bool) (n int) {
	for _, m := range s.machines {
		if m.pool == pool && is(m) {
			n++
		}
	}
	return n
}

func (s *simulation) budgetIsTaken() bool {
	a, b := s.repository.Pools[0], s.repository.Pools[1]
	down := s.count(a, (*machine).outOfService) + s.count(b, (*machine).outOfService)
	return down >= a.MaxUnavailable.Of(len(s.names)) || down >= b.MaxUnavailable.Of(len(s.names))
}

// violation says which rule a start breaks, or returns "".
func (s *simulation) violation(m *machine, change *fleet.Change) string {
	pool, want := m.pool, m.pool.Config.ID
	size := s.count(pool, func(*machine) bool { return true })
	unproved := func(o *machine) bool {
		return o.work != nil && o.work.Level != disruption.LevelUnchanged && !s.survived[o.work.Group]
	}
	switch {
	case m.work != nil:
		return "a node at work"
	case s.paused[""].IsSet() || s.paused[pool.Name].IsSet():
		return "the pause"
	case change.Level == disruption.LevelUnchanged:
		return ""
	case s.count(pool, func(o *machine) bool { return o.work == nil && o.failure != nil && o.failure.Config == want }) > 0:
		return "the halt"
	case change.Level.TakesSlot() && !m.outOfService() && s.count(pool, (*machine).outOfService) >= pool.MaxUnavailable.Of(size):
		return "maxUnavailable"
	case change.Level.TakesSlot() && !m.outOfService() && pool.Budget != nil && s.budgetIsTaken():
		return "the shared budget"
	case !change.Level.TakesSlot() && s.count(pool, func(o *machine) bool {
		return o.work != nil && o.work.Level != disruption.LevelUnchanged && !o.work.Level.TakesSlot()
	}) >= pool.MaxLive.Of(size):
		return "maxLive"
	case !s.survived[change.Group] && s.count(pool, unproved) > 0:
		return "one first node"
	case m.failure == nil && s.count(pool, func(o *machine) bool { return o.failure != nil }) > 0:
		return "the failed node first"
	case len(pool.After) > 0 && m.config != want && (pool.Budget == nil || !m.outOfService() || !s.budgetIsTaken()) &&
		s.count(s.repository.Pools[0], func(o *machine) bool { return o.config != want || o.work != nil }) > 0:
		return "after"
	}
	return ""
}

// schedule makes the starts of one step, and checks each against the truth.
func (s *simulation) schedule() error {
	observation := s.observe()
	step := rollout.Next(&s.repository, observation, rollout.Gates{Paused: s.paused}, nil)
	for _, start := range step.Starts {
		m, change := s.machines[start.Target.Name], start.Target.Change
		if rule := s.violation(m, change); rule != "" {
			return fmt.Errorf("starting %s breaks: %s", m.name, rule)
		}
		m.work = &node.Work{Config: m.pool.Config.ID, Group: change.Group, Level: change.Level}
		s.starts++
	}
	for target := range observation.All() {
		if target.Change != nil && s.machines[target.Name].work == nil && step.Waits[target].Reason.Message == "" {
			return fmt.Errorf("%s waits for no reason", target.Name)
		}
	}
	return nil
}

func (s *simulation) finish(m *machine, succeeds bool) {
	switch work := m.work; {
	case work == nil:
	case succeeds || work.Level == disruption.LevelUnchanged:
		m.config, m.verified, m.failure, s.survived[work.Group] = work.Config, work.Group, nil, true
	default:
		m.verified, m.failure = "", &node.Failure{Config: work.Config, Level: work.Level, Degraded: work.Level.TakesSlot() && s.random.IntN(3) == 0}
	}
	m.work = nil
}

func (s *simulation) disturb() {
	m := s.machines[pick(s.random, s.names...)]
	switch event := s.random.IntN(40); event {
	case 0, 1:
		s.commit()
	case 2:
		s.aimAt(fmt.Sprint(1 + s.random.IntN(s.commits)))
	case 3:
		s.paused[pick(s.random, "", "a", "b")] = fleet.Reason{Kind: rollout.Pause, Message: "paused"}
	case 4, 5, 6:
		clear(s.paused)
	case 7:
		m.down = true
	case 8, 9, 10:
		m.down = false
	default:
		for _, name := range s.names {
			if s.random.IntN(2) == 0 {
				s.finish(s.machines[name], s.random.IntN(15) > 0)
			}
		}
	}
}

// run plays random events, and then requires that one good commit brings every node home.
func (s *simulation) run() error {
	for range 60 {
		if err := s.schedule(); err != nil {
			return err
		}
		s.disturb()
	}
	clear(s.paused)
	s.commit()
	for range 2*len(s.names) + 2 {
		for _, m := range s.machines {
			m.down = false
			s.finish(m, true)
		}
		if err := s.schedule(); err != nil {
			return err
		}
	}
	for _, target := range s.observe().Targets {
		if !target.Done() {
			return fmt.Errorf("%s never finishes", target.Name)
		}
	}
	return nil
}

func TestSimulatedRolloutsKeepEveryRule(t *testing.T) {
	seeds := testbed.Rounds(3000, 500)
	starts := 0
	for seed := range uint64(seeds) {
		s := newSimulation(seed)
		require.NoError(t, s.run(), "seed %d", seed)
		starts += s.starts
	}
	require.Greater(t, starts, 15*seeds, "the simulation must get nodes moving")
}
