package reconciler

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// fakeFleet is nodes in memory. A change that needs a drain shows a claim until the test finishes that,
// and any other change is made at once.
type fakeFleet struct {
	mu      sync.Mutex
	nodes   []*fakeNode
	changed chan struct{}

	observeErr, upkeepErr error
	// restless has each Upkeep report a change.
	restless bool
	// desire, if set, gives a node another config than its pool's.
	desire func(target *fleet.Target)

	// goal is that of the last observation, and upkept that of each call to Upkeep.
	goal   fleet.Goal
	upkept []fleet.Goal
	// cycles are the requests that Upkeep has recorded.
	cycles map[string]int
	// calls lists each Start and Withdraw, as in "start n1".
	calls []string
}

type fakeNode struct {
	name   string
	report node.Report
	claim  *fleet.Claim
	// writeErr is the result of each Start and Withdraw.
	writeErr error
	// failsWith, if set, is the cause for which the node rolls each change back.
	failsWith string
}

func newFakeFleet(names ...string) *fakeFleet {
	f := &fakeFleet{changed: make(chan struct{}, 1), cycles: map[string]int{}}
	for _, name := range names {
		f.nodes = append(f.nodes, &fakeNode{name: name})
	}
	return f
}

func (f *fakeFleet) node(name string) *fakeNode {
	return f.nodes[slices.IndexFunc(f.nodes, func(n *fakeNode) bool { return n.name == name })]
}

func (f *fakeFleet) Observe(_ context.Context, goal fleet.Goal) (fleet.Observation, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.goal = goal
	if f.observeErr != nil && !fleet.IsCommitError(f.observeErr) {
		return fleet.Observation{}, f.observeErr
	}
	assessor := fleet.NewAssessor(fleet.Traits{Adopt: policy.AdoptApply}, goal)
	observation := fleet.Observation{Cycles: maps.Clone(f.cycles)}
	for _, n := range f.nodes {
		target := assessor.Place(n.name, nil)
		if f.desire != nil && target.Pool != nil {
			f.desire(&target)
		}
		assessor.Assess(&target, n.report)
		target.Claim = n.claim
		observation.Targets = append(observation.Targets, target)
	}
	observation.Pins = assessor.Pins()
	return observation, f.observeErr
}

func (f *fakeFleet) Upkeep(context.Context) (changed bool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.upkept = append(f.upkept, f.goal)
	for pool, request := range f.goal.Cycles {
		if !request.Old && f.cycles[pool] != request.ID {
			f.cycles[pool] = request.ID
			changed = true
		}
	}
	return changed || f.restless, f.upkeepErr
}

func (f *fakeFleet) Start(_ context.Context, assignment fleet.Assignment) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	target := assignment.Target
	n := f.node(target.Name)
	if n.writeErr != nil {
		return n.writeErr
	}
	defer f.signal()
	if target.Change.Level.Above(disruption.LevelRestart) && n.claim == nil {
		f.calls = append(f.calls, "drain "+n.name)
		n.claim = &fleet.Claim{Group: target.Change.Group, Waiting: "a pod is in the way"}
		return nil
	}
	f.calls = append(f.calls, "start "+n.name)
	n.claim = nil
	if n.failsWith != "" {
		n.report.Failure = &node.Failure{Config: target.Desired.ID, Level: target.Change.Level, Cause: n.failsWith}
		return nil
	}
	n.report = node.Report{Current: target.Desired, Group: target.Change.Group, Requests: assignment.Requests}
	return nil
}

func (f *fakeFleet) Withdraw(_ context.Context, target fleet.Target) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls = append(f.calls, "withdraw "+target.Name)
	if err := f.node(target.Name).writeErr; err != nil {
		f.signal()
		return err
	}
	f.node(target.Name).claim = nil
	f.signal()
	return nil
}

func (f *fakeFleet) Changed() <-chan struct{} { return f.changed }

func (f *fakeFleet) signal() {
	select {
	case f.changed <- struct{}{}:
	default:
	}
}

// takeCalls returns the calls since it was last called.
func (f *fakeFleet) takeCalls() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	calls := f.calls
	f.calls = nil
	return calls
}
