package openshift

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/render"
)

// step is what a pool needs next. A handover takes them in this order.
type step int

const (
	idle step = iota
	writeRules
	awaitRules
	// writeConfigs pauses first, so that the MCO starts on no half-written set.
	writeConfigs
	awaitRender
	release
	awaitNodes
	finish
)

func (s step) isWait() bool { return s == awaitRules || s == awaitRender || s == awaitNodes }

// situation is how one pool stands.
type situation struct {
	self   owner
	pool   *machinePool
	nodes  []*clusterNode
	record record

	// The rest is set only for a pool that git has.
	declared *policy.Pool
	*poolOutlook
	// moves are by the name of the rendered config that they start from.
	moves map[string]move
	rules *ruleUpdate
}

func newSituation(s snapshot, pool *machinePool, self owner) *situation {
	r, _ := pool.record(self) // whyHeld reports the error.
	return &situation{self: self, pool: pool, nodes: s.nodes[pool.Name], record: r}
}

func (s *situation) aim(cluster snapshot, declared *policy.Pool, o *poolOutlook) {
	s.declared, s.poolOutlook, s.moves = declared, o, map[string]move{}
	for _, name := range cluster.renderedNames(s.pool) {
		from := cluster.configs[name]
		if from == nil || from.config == nil || o.next == nil {
			continue
		}
		m := move{from: from.config, to: o.next, changes: append(withoutFixed(changesBetween(from.config.parts, o.goal)), o.fixed...)}
		slices.SortFunc(m.changes, func(a, b render.Change) int { return a.Compare(b.Key) })
		if m.rolls = name != s.pool.target(); !s.isRendered() {
			m.rolls = from.config.order() != o.next.order() || o.supersedes || s.isOutdated()
		}
		s.moves[name] = m
	}
}

func (s *situation) isRendered() bool { return s.unrendered == "" && !s.renders() && !s.isOutdated() }

func (s *situation) isOutdated() bool {
	return s.record.Outdated != "" && s.record.Outdated == s.transition()
}

// transition changes with the pool's target, and with its goal.
func (s *situation) transition() string { return digestOf(s.pool.target(), s.poolOutlook.next.text) }

// handOver is the record with which a pool's MachineConfigs are written.
func (s *situation) handOver(r record) record {
	if r.To = s.declared.Config.ID; s.supersedes {
		r.Outdated = s.transition()
	}
	return r
}

// group tells the pool's change from others, and stays the same while its nodes make it.
func (s *situation) group() string { return digestOf(s.declared.Config.ID, s.identity) }

// isEngaged reports whether the nodes have something of git's to get. If not, a rollout is somebody else's.
func (s *situation) isEngaged() bool {
	if s.renders() || s.record.To != "" || s.pool.isPausedBy(s.self) {
		return true
	}
	if s.record.Config == s.declared.Config.ID {
		return false
	}
	for _, m := range s.moves {
		if slices.ContainsFunc(m.changes, func(c render.Change) bool { return inGit(s.declared, c.Key) != nil }) {
			return true
		}
	}
	return false
}

func (s *situation) next() step {
	engaged := s.isEngaged()
	switch {
	case s.rules.pending:
		return writeRules
	case !s.rules.isObserved() && (engaged || s.record.Claim != ""):
		return awaitRules
	case len(s.writes) > 0:
		return writeConfigs
	case !engaged && (s.isRecorded() || trackerOf(&s.pool.ObjectMeta, nil) != "" && s.budget() == nil):
		return idle
	case !engaged:
		return finish
	case !s.isRendered():
		return awaitRender
	case s.isUpdated():
		return finish
	case s.pool.Spec.Paused || s.record.Claim != s.group() || s.record.Released[s.pool.target()] != s.declared.Config.ID:
		return release
	}
	return awaitNodes
}

func (s *situation) isRecorded() bool {
	return s.record.Config == s.declared.Config.ID && s.record.Claim == "" && s.budget() == nil
}

// isUpdated does not go by the condition alone, which is still that of the last config for a while.
func (s *situation) isUpdated() bool {
	status, target := s.pool.Status, s.pool.target()
	return status.ObservedGeneration == s.pool.Generation && status.Configuration.Name == target && status.Conditions.with("Updated", metav1.ConditionTrue) != nil &&
		!slices.ContainsFunc(s.nodes, func(n *clusterNode) bool { return n.current != target || n.desired != target || !n.done })
}

// isLoose reports whether the MCO is free to start a further node on what Simmer has handed over.
func (s *situation) isLoose() bool {
	target := s.pool.target()
	allStarted := s.record.Released[target] == s.record.To && !slices.ContainsFunc(s.nodes, func(n *clusterNode) bool { return n.desired != target })
	return s.record.To != "" && !s.pool.Spec.Paused && !allStarted
}

func (s *situation) isPausedByOthers() bool { return s.pool.Spec.Paused && !s.pool.isPausedBy(s.self) }

// budget is the maxUnavailable that git declares, if the pool has another.
func (s *situation) budget() *intstr.IntOrString {
	if _, declared := s.declared.Declares("maxUnavailable"); !declared {
		return nil
	}
	wanted := intstr.FromInt(s.declared.MaxUnavailable.Value)
	if s.declared.MaxUnavailable.Percent {
		wanted = intstr.FromString(wanted.String() + "%")
	}
	if wanted == *cmp.Or(s.pool.Spec.MaxUnavailable, new(intstr.FromInt(1))) {
		return nil
	}
	return &wanted
}

func (s *situation) atOnce() int {
	// What the MCO cannot read counts as its default.
	count, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(s.budget(), s.pool.Spec.MaxUnavailable), len(s.nodes), false)
	return max(1, count)
}

// claim is set while the pool may move without more from the loop, so that a gate which closes has it withdrawn.
func (s *situation) claim() *fleet.Claim {
	if s.pool.whyUntouchable(s.self).IsSet() || s.isPausedByOthers() && s.record.To != "" || s.record.Claim == "" && !s.isLoose() {
		return nil
	}
	return &fleet.Claim{Group: s.record.Claim, Since: s.record.Since}
}

// waiting says what a step that is a wait waits for.
func (s *situation) waiting(step step) string {
	switch step {
	case awaitRules:
		return "the MCO has yet to observe the node disruption policy"
	case awaitRender:
		return "the MCO has yet to render the change: " + cmp.Or(s.unrendered, s.pool.target()+" is from before it")
	case awaitNodes:
		if i := slices.IndexFunc(s.nodes, func(n *clusterNode) bool { return n.down != "" && !n.isUpdating() }); i >= 0 {
			return fmt.Sprintf("%s is %s, which counts against a maxUnavailable of %d until that ends", s.nodes[i].name, s.nodes[i].down, s.atOnce())
		}
		return "the MCO is taking it to " + s.pool.target()
	default:
		return ""
	}
}

// failures are the troubles that stand against what the pool has been handed.
func (s *situation) failures(now time.Time) []trouble {
	return slices.DeleteFunc(troublesOf(s.pool, s.nodes), func(t trouble) bool {
		// The MCO gives the present target to a node that failed on an earlier one.
		superseded := t.node != nil && t.node.current != t.node.desired && (t.node.desired != s.pool.target() || s.poolOutlook != nil && !s.isRendered())
		return superseded || s.record.excuses(t, now)
	})
}

// configOf is the ID of the config that a node is on.
func (s *situation) configOf(n *clusterNode) string {
	return cmp.Or(s.record.Released[n.current], s.record.Config)
}
