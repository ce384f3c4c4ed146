package openshift

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/render"
)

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

// configOf is the ID of the config that a node is on.
func (s *poolState) configOf(n *clusterNode) string {
	return cmp.Or(s.record.RenderedIDs[n.current], s.record.Config)
}
