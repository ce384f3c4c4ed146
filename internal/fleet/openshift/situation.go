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
	unpausePool
	awaitNodes
	finish
)

func (s step) isWait() bool { return s == awaitRules || s == awaitRender || s == awaitNodes }

// poolState is how one pool stands.
type poolState struct {
	self   owner
	pool   *machineConfigPool
	nodes  []*clusterNode
	record record

	// The rest is set only for a pool that git has.
	declared *policy.Pool
	*poolPrediction
	// updates are by the name of the rendered config that they start from.
	updates map[string]nodeUpdate
	rules   *ruleUpdate
}

func newPoolState(cluster clusterSnapshot, pool *machineConfigPool, self owner) *poolState {
	r, _ := pool.record(self) // whyHeld reports the error.
	return &poolState{self: self, pool: pool, nodes: cluster.nodes[pool.Name], record: r}
}

func (s *poolState) setDesired(cluster clusterSnapshot, declared *policy.Pool, predicted *poolPrediction) {
	s.declared, s.poolPrediction, s.updates = declared, predicted, map[string]nodeUpdate{}
	for _, name := range cluster.renderedNames(s.pool) {
		from := cluster.configs[name]
		if from == nil || from.config == nil || predicted.merged == nil {
			continue
		}
		update := nodeUpdate{from: from.config, to: predicted.merged, changes: append(withoutIrreconcilable(changesBetween(from.config.entries, predicted.entries)), predicted.irreconcilable...)}
		slices.SortFunc(update.changes, func(a, b render.Change) int { return a.Compare(b.Key) })
		if update.forced = name != s.pool.targetConfig(); !s.isRendered() {
			update.forced = from.config.order() != predicted.merged.order() || predicted.supersedes || s.isOutdated()
		}
		s.updates[name] = update
	}
}

func (s *poolState) isRendered() bool {
	return s.unrendered == "" && !s.needsRender() && !s.isOutdated()
}

func (s *poolState) isOutdated() bool {
	return s.record.Outdated != "" && s.record.Outdated == s.transitionDigest()
}

// transitionDigest changes with the pool's target, and with its goal.
func (s *poolState) transitionDigest() string {
	return digestOf(s.pool.targetConfig(), s.poolPrediction.merged.text)
}

// withPendingConfig is the record with which a pool's MachineConfigs are written.
func (s *poolState) withPendingConfig(r record) record {
	if r.To = s.declared.Config.ID; s.supersedes {
		r.Outdated = s.transitionDigest()
	}
	return r
}

// group tells the pool's change from others, and stays the same while its nodes make it.
func (s *poolState) group() string { return digestOf(s.declared.Config.ID, s.digest) }

// hasChangeFromGit reports whether the nodes have something of git's to get. If not, a rollout is somebody else's.
func (s *poolState) hasChangeFromGit() bool {
	if s.needsRender() || s.record.To != "" || s.pool.isPausedBy(s.self) {
		return true
	}
	if s.record.Config == s.declared.Config.ID {
		return false
	}
	for _, update := range s.updates {
		if slices.ContainsFunc(update.changes, func(c render.Change) bool { return inGit(s.declared, c.Key) != nil }) {
			return true
		}
	}
	return false
}

func (s *poolState) nextStep() step {
	hasChange := s.hasChangeFromGit()
	switch {
	case s.rules.pending:
		return writeRules
	case !s.rules.isObserved() && (hasChange || s.record.Claim != ""):
		return awaitRules
	case len(s.writes) > 0:
		return writeConfigs
	case !hasChange && (s.isRecorded() || trackerOf(&s.pool.ObjectMeta, nil) != "" && s.maxUnavailableToSet() == nil):
		return idle
	case !hasChange:
		return finish
	case !s.isRendered():
		return awaitRender
	case s.isUpdated():
		return finish
	case s.pool.Spec.Paused || s.record.Claim != s.group() || s.record.RenderedIDs[s.pool.targetConfig()] != s.declared.Config.ID:
		return unpausePool
	}
	return awaitNodes
}

func (s *poolState) isRecorded() bool {
	return s.record.Config == s.declared.Config.ID && s.record.Claim == "" && s.maxUnavailableToSet() == nil
}

// isUpdated does not go by the condition alone, which is still that of the last config for a while.
func (s *poolState) isUpdated() bool {
	status, target := s.pool.Status, s.pool.targetConfig()
	return status.ObservedGeneration == s.pool.Generation && status.Configuration.Name == target && status.Conditions.with("Updated", metav1.ConditionTrue) != nil &&
		!slices.ContainsFunc(s.nodes, func(n *clusterNode) bool { return n.current != target || n.desired != target || !n.done })
}

// mayStartMoreNodes reports whether the MCO is free to start a further node on what Simmer has handed over.
func (s *poolState) mayStartMoreNodes() bool {
	target := s.pool.targetConfig()
	allStarted := s.record.RenderedIDs[target] == s.record.To && !slices.ContainsFunc(s.nodes, func(n *clusterNode) bool { return n.desired != target })
	return s.record.To != "" && !s.pool.Spec.Paused && !allStarted
}

func (s *poolState) isPausedByOthers() bool { return s.pool.Spec.Paused && !s.pool.isPausedBy(s.self) }

// maxUnavailableToSet is the maxUnavailable that git declares, if the pool has another.
func (s *poolState) maxUnavailableToSet() *intstr.IntOrString {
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

func (s *poolState) atOnce() int {
	// What the MCO cannot read counts as its default.
	count, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(s.maxUnavailableToSet(), s.pool.Spec.MaxUnavailable), len(s.nodes), false)
	return max(1, count)
}

// claim is set while the pool may move without more from the loop, so that a gate which closes has it withdrawn.
func (s *poolState) claim() *fleet.Claim {
	if s.pool.whyNotWritable(s.self).IsSet() || s.isPausedByOthers() && s.record.To != "" || s.record.Claim == "" && !s.mayStartMoreNodes() {
		return nil
	}
	return &fleet.Claim{Group: s.record.Claim, Since: s.record.Since}
}

// waiting says what a step that is a wait waits for.
func (s *poolState) waiting(step step) string {
	switch step {
	case awaitRules:
		return "the MCO has yet to observe the node disruption policy"
	case awaitRender:
		return "the MCO has yet to render the change: " + cmp.Or(s.unrendered, s.pool.targetConfig()+" is from before it")
	case awaitNodes:
		if i := slices.IndexFunc(s.nodes, func(n *clusterNode) bool { return n.down != "" && !n.isUpdating() }); i >= 0 {
			return fmt.Sprintf("%s is %s, which counts against a maxUnavailable of %d until that ends", s.nodes[i].name, s.nodes[i].down, s.atOnce())
		}
		return "the MCO is taking it to " + s.pool.targetConfig()
	default:
		return ""
	}
}

// failures are the troubles that stand against what the pool has been handed.
func (s *poolState) failures(now time.Time) []degradation {
	return slices.DeleteFunc(degradationsOf(s.pool, s.nodes), func(d degradation) bool {
		// The MCO gives the present target to a node that failed on an earlier one.
		superseded := d.node != nil && d.node.current != d.node.desired && (d.node.desired != s.pool.targetConfig() || s.poolPrediction != nil && !s.isRendered())
		return superseded || s.record.isKnownFailure(d, now)
	})
}

// configOf is the ID of the config that a node is on.
func (s *poolState) configOf(n *clusterNode) string {
	return cmp.Or(s.record.RenderedIDs[n.current], s.record.Config)
}
