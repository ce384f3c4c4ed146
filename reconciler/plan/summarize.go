package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/rollout"
)

// Limits that keep a note short.
const (
	maxAttention = 50
	maxErrors    = 20
)

// Broken is the status of a commit that does not load.
func Broken(faults diag.List) Status {
	errors := faults.Of(diag.Error).Strings()
	status := Status{State: Failed, Reason: errors[0]}
	if len(errors) > 1 {
		status.Reason += fmt.Sprintf(" (and %d more)", len(errors)-1)
		status.Errors = errors[:min(len(errors), maxErrors)]
	}
	return status
}

// Progress is a rollout at one moment.
type Progress struct {
	Repository  *policy.Repository
	Observation fleet.Observation
	Plan        *Plan
	Gates       rollout.Gates
	Step        rollout.Step
}

// Nodes says how each of the reconciler's own nodes stands once the step's starts are made.
func (p Progress) Nodes() []NodeStatus {
	starting := map[string]bool{}
	for _, start := range p.Step.Starts {
		starting[start.Target.Name] = true
	}
	scrub := NewScrubber(p.Repository)
	var nodes []NodeStatus
	for target, whole := range p.Observation.Nodes() {
		if !target.Peer {
			wait, waits := p.Step.Waits[whole.Name]
			if target != whole {
				wait, waits = waitOfMember(target, wait, waits)
			}
			node := p.node(target, target == whole && starting[target.Name], wait, waits)
			node.joining = target.Extra && target.Work != nil
			node.Node, node.Config, node.Reason = target.Name, target.Config, scrub.Message(node.Reason)
			node.Pool, node.Down = target.Recorded.Pool, rollout.IsDown(target)
			if target.Pool != nil {
				node.Pool = target.Pool.Name
			}
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// waitOfMember is that of its pool, unless it has nothing left to do or a reason of its own.
func waitOfMember(member *fleet.Target, pool rollout.Wait, poolWaits bool) (rollout.Wait, bool) {
	if poolWaits {
		return pool, !member.Done()
	}
	return rollout.Wait{Reason: cmp.Or(member.Waiting, "its turn in the pool has not come")}, !member.Done()
}

const notCompared = "not compared with git, which needs --repo, the loop's --path, and a commit that loads"

func (p Progress) node(target *fleet.Target, starting bool, wait rollout.Wait, waits bool) NodeStatus {
	switch {
	case target.Stuck != "":
		return NodeStatus{State: NodeFailed, Reason: target.Stuck}
	case target.Work != nil:
		return NodeStatus{State: NodeUpdating, Reason: string(target.Work.Step), Since: target.Work.Since}
	case target.Halts || target.Pool == nil && target.Failure != nil:
		return NodeStatus{State: NodeFailed, Reason: target.Failure.Cause, Since: target.Failure.At}
	case starting:
		return NodeStatus{State: NodeUpdating, Reason: "starting"}
	case target.Claim != nil && !target.ClaimedForLoan() && !waits:
		return NodeStatus{State: NodeUpdating, Reason: cmp.Or(target.Claim.Waiting, "draining"), Since: target.Claim.Since}
	case target.Claim != nil && !target.ClaimedForLoan() && wait.Cause == rollout.Turn:
		// Its slot is being given up, which needs nothing from anybody.
		return NodeStatus{State: NodeUpdating, Reason: wait.Reason, Since: target.Claim.Since}
	case waits && (wait.Cause == rollout.Held || target.Hold != ""):
		return NodeStatus{State: NodeHeld, Reason: cmp.Or(target.Hold, wait.Reason)}
	case waits && target.TriesAgain():
		return NodeStatus{State: NodeWaiting, Reason: wait.Reason + "; it has rolled this config back, and will try it once more"}
	case waits:
		return NodeStatus{State: NodeWaiting, Reason: wait.Reason}
	case target.Pool == nil && target.Hold != "":
		return NodeStatus{State: NodeHeld, Reason: target.Hold}
	case target.Recorded.Config != "" && target.Recorded.Config != target.Config:
		return NodeStatus{State: NodeWaiting, Reason: "its pool is on its way to " + target.Recorded.Config + "; --repo shows what it waits for"}
	case len(target.Drift) > 0:
		return NodeStatus{State: NodeDrifted, Reason: driftReason(target.Drift)}
	case target.Pool == nil && p.Repository != nil:
		return NodeStatus{State: NodeUnmanaged, Reason: "no pool takes it"}
	case target.Pool == nil && target.Config == "":
		return NodeStatus{State: NodeUnmanaged, Reason: "it is on no config yet; " + notCompared}
	case target.Pool == nil && target.Recorded.Config == "":
		return NodeStatus{State: NodeIdle, Reason: notCompared}
	}
	return NodeStatus{State: NodeUpdated}
}

func driftReason(drift []fleet.Drift) string {
	reason := drift[0].Name + " " + drift[0].What
	var others []string
	for _, more := range drift[1:] {
		others = append(others, more.Name)
	}
	if len(others) > 0 {
		reason += "; also drifted: " + fleet.Enumerate(others)
	}
	return reason
}

func (p Progress) replacements() []fleet.Replacement {
	replacements, scrub := slices.Clone(p.Observation.Replacements), NewScrubber(p.Repository)
	for i := range replacements {
		replacements[i].Step = scrub.Message(replacements[i].Step)
	}
	return replacements
}

// Pools counts the nodes of each pool.
func (p Progress) Pools() []PoolStatus {
	var pools []PoolStatus
	index := map[string]int{}
	pending := pendingByPool(p.Observation)
	for i, pool := range p.Repository.Pools {
		index[pool.Name] = i
		pools = append(pools, PoolStatus{Name: pool.Name, Config: pool.Config.ID, PendingFrom: pending[pool.Name]})
	}
	for _, planned := range p.Plan.Pools {
		if planned.Disruption != disruption.LevelUnchanged {
			pools[index[planned.Name]].Pending = planned.Disruption
		}
	}
	drift, lent := map[string][]fleet.Drift{}, map[string]bool{}
	for _, replacement := range p.replacements() {
		if i, known := index[replacement.Pool]; known {
			replacement.Pool = ""
			pools[i].Replacements = append(pools[i].Replacements, replacement)
		}
	}
	for target := range p.Observation.Nodes() {
		if !target.Peer {
			drift[target.Name], lent[target.Name] = target.Drift, target.Lent
		}
	}
	var attention []NodeStatus
	for _, node := range p.Nodes() {
		if node.Pool == "" || node.joining {
			continue
		}
		pool := &pools[index[node.Pool]]
		pool.count(node.State)
		if node.State == NodeFailed || node.State == NodeHeld {
			attention = append(attention, node)
		}
		if lent[node.Node] {
			pool.Lent++
			attention = append(attention, NodeStatus{Node: node.Node, State: NodeLent, Reason: fleet.OnLoan, Pool: node.Pool})
		}
		if drifted := drift[node.Node]; len(drifted) > 0 {
			pool.Drifted++
			attention = append(attention, NodeStatus{Node: node.Node, State: NodeDrifted, Reason: driftReason(drifted), Pool: node.Pool})
		}
	}
	order := []NodeState{NodeFailed, NodeLent, NodeHeld, NodeDrifted}
	slices.SortStableFunc(attention, func(a, b NodeStatus) int { return slices.Index(order, a.State) - slices.Index(order, b.State) })
	for _, node := range attention[:min(len(attention), maxAttention)] {
		pool := &pools[index[node.Pool]]
		pool.Attention = append(pool.Attention, node)
	}
	return pools
}

func (p *PoolStatus) count(state NodeState) {
	p.Nodes++
	switch state {
	case NodeFailed:
		p.Failed++
	case NodeUpdating:
		p.Updating++
	case NodeHeld:
		p.Held++
	case NodeWaiting:
		p.Waiting++
	default:
		p.Updated++
	}
}

// Status sums the rollout up. It has no times and no plan commit.
func (p Progress) Status() Status {
	status := Status{Pools: p.Pools()}
	var total PoolStatus
	for _, pool := range status.Pools {
		total.Nodes, total.Updated, total.Updating = total.Nodes+pool.Nodes, total.Updated+pool.Updated, total.Updating+pool.Updating
	}
	switch halted, paused := p.firstWait(rollout.Halted), cmp.Or(p.Gates.Paused[""], p.firstWait(rollout.Paused)); {
	case halted != "":
		status.State, status.Reason = Failed, halted
	case p.Plan.Disruption == disruption.LevelRefused:
		status.State, status.Reason = Failed, "refused: "+p.Plan.refusal()
	case total.Updating > 0 || p.rolling() != nil:
		status.State = Progressing
		status.Reason = fmt.Sprintf("%d of %s updated, %d updating%s", total.Updated, count(total.Nodes, "node"), total.Updating, p.slowest())
	case paused != "":
		status.State, status.Reason = Paused, paused
	case len(p.Step.Waits) > 0:
		status.State, status.Reason = Waiting, cmp.Or(p.firstWait(rollout.Gated), p.firstWait(rollout.Held), p.firstWait(rollout.Turn))
	case p.emptiedPool() != "":
		status.State, status.Reason = Waiting, fmt.Sprintf("the pool %s has lost all its nodes; mend its selector, or delete it", p.emptiedPool())
	default:
		status.State, status.Reason = Succeeded, succeeded(status.Pools)
	}
	dropped := p.dropped()
	status.Dropped = dropped[:min(len(dropped), maxAttention)]
	status.Reason += droppedClause(dropped)
	status.Reason = NewScrubber(p.Repository).Message(status.Reason)
	return status
}

// rolling returns a whole pool that is under way, even if none of its nodes is at this moment.
func (p Progress) rolling() *fleet.Target {
	for i := range p.Observation.Targets {
		whole := &p.Observation.Targets[i]
		if _, waits := p.Step.Waits[whole.Name]; whole.Members != nil && !waits && (whole.Busy() || whole.Change != nil) {
			return whole
		}
	}
	return nil
}

// slowest says what the first node that holds a slot is doing, as the end of a sentence.
func (p Progress) slowest() string {
	for target := range p.Observation.Nodes() {
		if target.Claim != nil && target.Claim.Waiting != "" {
			return fmt.Sprintf("; %s is draining since %s: %s", target.Name, stamp(target.Claim.Since), target.Claim.Waiting)
		}
		if work := target.Work; work != nil && !target.Peer && work.Level.TakesSlot() && !work.Since.IsZero() {
			return fmt.Sprintf("; %s began at %s, and is %s", target.Name, stamp(work.Since), work.Step)
		}
	}
	if whole := p.rolling(); whole != nil && whole.Claim != nil && whole.Claim.Waiting != "" {
		return fmt.Sprintf("; %s began at %s: %s", whole.Name, stamp(whole.Claim.Since), whole.Claim.Waiting)
	}
	return ""
}

// refusal says why a plan is refused.
func (p *Plan) refusal() string {
	causes := p.causes()
	if len(causes) == 0 {
		return strings.Join(p.triggers(strings.TrimSpace), "; ")
	}
	cause := causes[0]
	return fmt.Sprintf("%s is %s at %s: %s", cause.subject(), cause.Op, cause.Source, cause.why(strings.TrimSpace))
}

// Refused reports whether the rollout has failed only because its plan is refused.
func (p Progress) Refused() bool {
	return p.Plan.Disruption == disruption.LevelRefused && p.firstWait(rollout.Halted) == ""
}

// firstWait gives the reason of the first node that waits for that cause, or "".
func (p Progress) firstWait(cause rollout.Cause) string {
	for i := range p.Observation.Targets {
		target := &p.Observation.Targets[i]
		wait, waits := p.Step.Waits[target.Name]
		switch {
		case target.Peer:
		case cause == rollout.Halted && target.Stuck != "":
			return rollout.Halt(target)
		case !waits || wait.Cause != cause:
		case cause == rollout.Gated || cause == rollout.Held || cause == rollout.Turn:
			return target.Name + " waits: " + wait.Reason
		default:
			return wait.Reason
		}
	}
	return ""
}

func succeeded(pools []PoolStatus) string {
	nodes, drifted := 0, 0
	for _, pool := range pools {
		nodes, drifted = nodes+pool.Nodes, drifted+pool.Drifted
	}
	switch {
	case nodes == 0:
		return "no node is in any pool"
	case drifted > 0:
		return fmt.Sprintf("%s up to date, %d with drift", count(nodes, "node"), drifted)
	}
	return count(nodes, "node") + " up to date"
}
