package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// Observe reads the mirrors. It changes no Node and no machine, but an open Fleet
// first does the upkeep without which agents could not report.
func (f *Fleet) Observe(ctx context.Context, goal fleet.Goal) (fleet.Observation, error) {
	waveErr := f.endWave()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	observation := fleet.Observation{FirstSoak: fleet.DefaultFirstSoak}
	if goal.Repository != nil {
		joinable := &policy.Repository{}
		for _, pool := range goal.Repository.Pools {
			if doubt := doubtPool(pool); doubt != "" {
				observation.Warnings = append(observation.Warnings, doubt)
			} else {
				joinable.Pools = append(joinable.Pools, pool)
			}
		}
		goal.Repository = joinable
	}
	v := &view{Fleet: f, goal: goal, assessor: fleet.NewAssessor(Traits(), goal), equal: map[comparison]bool{}}
	if err := f.ledger().unreadable; err != nil {
		return observation, err
	}
	var upkeepErr error
	if f.acts && goal.Repository != nil {
		upkeepErr = v.upkeep(ctx)
	}
	f.seen, f.taken = f.snapshot(), 0
	targets, err := v.targets(ctx)
	if observation.Targets = targets; err == nil {
		err = v.foresee(ctx, targets)
	}
	f.honourKured(targets, time.Now())
	return observation, cmp.Or(waveErr, upkeepErr, err)
}

// view is the making of one observation.
type view struct {
	*Fleet
	goal     fleet.Goal
	assessor *fleet.Assessor
	equal    map[comparison]bool
}

func (v *view) situation(name string) situation { return v.seen.situation(v.options.owner(), name) }

func (v *view) targets(ctx context.Context) ([]fleet.Target, error) {
	targets, err := v.ghosts(ctx)
	if err != nil {
		return nil, err
	}
	targets = slices.Grow(targets, len(v.seen.nodes))
	for _, n := range v.inOrder() {
		target, err := v.target(ctx, v.situation(n.Name))
		if err != nil {
			return nil, err
		}
		targets = append(targets, target)
	}
	return targets, nil
}

// inOrder goes zone by zone. After that come the nodes whose drain has timed out,
// so that they do not keep the others waiting, and last the controller's own.
func (v *view) inOrder() []*clusterNode {
	type ranked struct {
		*clusterNode
		rank int
		zone string
	}
	nodes := make([]ranked, 0, len(v.seen.nodes))
	for name, n := range v.seen.nodes {
		r := ranked{clusterNode: n, zone: n.Labels[corev1.LabelTopologyZone]}
		if object := v.seen.objects[name]; name == v.options.Node {
			r.rank = 2
		} else if object != nil && object.Spec.Blocked != nil {
			r.rank = 1
		}
		nodes = append(nodes, r)
	}
	slices.SortFunc(nodes, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.zone, b.zone), cmp.Compare(a.Name, b.Name))
	})
	ordered := make([]*clusterNode, len(nodes))
	for i, r := range nodes {
		ordered[i] = r.clusterNode
	}
	return ordered
}

func (v *view) target(ctx context.Context, s situation) (fleet.Target, error) {
	target := v.place(s)
	target.MachineID, target.UID, target.Born = s.node.machineID, string(s.node.UID), s.node.CreationTimestamp.Time
	if target.Spared = target.Spared || s.node.held || s.node.cordoned && !s.node.cordonedBy(s.owner) || s.rival != ""; !s.node.ready {
		target.UnreadySince = time.Unix(s.node.unreadySince, 0)
	}
	if target.Pool == nil && s.object == nil {
		target.Config = v.seen.ledger.Dropped[target.Name]
	}
	if s.orphaned() {
		target.Work = &node.Work{Level: disruption.LevelUnchanged, Step: awaitingAgent}
		return target, nil
	}
	if s.slot != nil && s.object == nil && v.goal.Repository != nil && (target.Pool == nil || s.rival != "") {
		// No agent will ever report to us on this slot, so the loop is to withdraw it.
		target.Pool, target.Claim = nil, &fleet.Claim{Since: s.slot.Since}
		return target, nil
	}
	work := s.work()
	if work != nil && work.Level.TakesSlot() && work.Step != awaitingReady && !s.node.ready {
		work.Step += " (the Node is not Ready, and keeps its slot until it is back or deleted)"
	}
	target.Down = s.node.down(s.owner, work != nil && work.Level.TakesSlot())
	if v.goal.Repository == nil && s.object != nil {
		pool := s.object.Spec.Pool
		target.Recorded = fleet.Recorded{Pool: pool, Config: v.seen.ledger.Goals[pool]}
	}
	if s.rival != "" && work == nil && (target.Pool != nil || v.goal.Repository == nil) {
		target.Hold = fmt.Sprintf("it belongs to the installation %s; check --namespace and --name. To hand it over, take it out of that one's pools, "+
			"or run `kubectl delete nodeconfig %s` if that one is gone", s.rival, target.Name)
		return target, nil
	}
	assessed, err := v.assess(ctx, s, &target, work)
	switch {
	case err != nil || work != nil:
		return target, err
	case s.slot != nil && s.slot.Lent:
		target.Lent, target.Down = true, fleet.OnLoan
	case s.slot != nil:
		claim := s.claim()
		// A slot without a claim needs no drain, or a controller stopped before it could begin one.
		target.Claim = &fleet.Claim{Group: s.slot.Group, Since: s.slot.Since, Ready: claim == nil || claim.Drained}
	}
	trouble := s.agentTrouble()
	switch {
	case target.Hold != "" || target.Stuck != "" || assessed && target.Change == nil && target.Pool != nil:
	case target.Pool == nil && (v.goal.Repository != nil || s.object == nil):
	case s.node.held:
		target.Hold = heldByAnnotation(s.node)
	case trouble != "" || assessed:
		target.Hold = trouble
	case v.acts && !s.object.Answered() && target.Claim == nil:
		target.Work = &node.Work{Level: disruption.LevelUnchanged, Step: awaitingAgent, Since: s.object.Spec.AskedAt}
	default:
		target.Hold = "its agent has yet to compare it with this config, and is asked to once that is on the branch that the controller follows"
	}
	return target, nil
}

func heldByAnnotation(n *clusterNode) string {
	annotation := holdAnnotation
	if n.holdReason != "" {
		annotation += fmt.Sprintf("=%.100q", n.holdReason)
	}
	return fmt.Sprintf("it has the annotation %s; `kubectl annotate node %s %s-` lifts it", annotation, n.Name, holdAnnotation)
}

// ghosts are the targets for deleted Nodes that still halt a pool or hold a slot.
func (v *view) ghosts(ctx context.Context) ([]fleet.Target, error) {
	var ghosts []fleet.Target
	losses := slices.Clone(v.seen.ledger.Losses)
	ghost := func(name, pool string) fleet.Target {
		target := fleet.Target{Name: name + " (deleted)"}
		if v.goal.Repository != nil {
			target.Pool = v.goal.Repository.Pool(pool)
		} else {
			target.Recorded.Pool = pool
		}
		return target
	}
	for name := range v.seen.objects {
		if s := v.situation(name); s.lost() && !slices.Contains(losses, lossOf(s.object)) {
			losses = append(losses, lossOf(s.object))
		}
	}
	for _, l := range losses {
		if v.goal.Repository == nil {
			target := fleet.Deleted(l.Node, nil, l.Config.ID)
			target.Recorded.Pool = l.Pool
			ghosts = append(ghosts, target)
			continue
		}
		pools, err := v.haltedBy(ctx, l)
		if err != nil {
			return nil, err
		}
		for _, pool := range pools {
			ghosts = append(ghosts, fleet.Deleted(l.Node, pool, l.Config.ID))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(v.seen.ledger.Slots)) {
		if s := v.situation(name); s.slotOrphaned() && !s.lost() {
			target := ghost(name, s.slot.Pool)
			target.Work, target.Extra = &node.Work{Level: s.slot.Level, Step: releasing, Since: s.slot.Since}, s.retiring()
			ghosts = append(ghosts, target)
		}
	}
	return ghosts, nil
}

// haltedBy returns the pools that a loss still halts.
func (v *view) haltedBy(ctx context.Context, l loss) ([]*policy.Pool, error) {
	revision, err := v.revision(ctx, l.Config.Ref)
	return v.assessor.Halted(&node.Failure{Config: l.Config.ID, Revision: revision}, node.Requests{Retry: l.Retry}), err
}
