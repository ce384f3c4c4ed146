package openshift

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// knownFailureGrace is how long a failure that a pool already had before a change is not blamed on that change. The
// MCO's daemon waits up to a minute before it tries again.
const knownFailureGrace = 2 * time.Minute

// degradation is a failure that the MCO reports.
type degradation struct {
	// node is nil for a failure of the pool.
	node *clusterNode
	// prefix is Simmer's own words, and message the MCO's, which may still repeat a config's contents.
	prefix, message string
}

func (d degradation) digest() string { return digestOf(d.prefix + d.message) }

// degradationsOf lists all that the MCO reports for a pool and its nodes, whichever config caused it.
func degradationsOf(pool *machineConfigPool, nodes []*clusterNode) (found []degradation) {
	message := func(c *condition) string { return summarize(cmp.Or(c.Message, c.Reason, "no reason is given")) }
	reported := pool.Status.Conditions
	if unrendered := reported.with("RenderDegraded", metav1.ConditionTrue); unrendered != nil {
		found = append(found, degradation{prefix: "the MCO cannot render its config: ", message: message(unrendered)})
	}
	for _, n := range nodes {
		if n.failure != "" {
			found = append(found, degradation{n, n.name + " is ", summarize(n.failure)})
		}
	}
	degraded := cmp.Or(
		reported.with("NodeDegraded", metav1.ConditionTrue),
		reported.with("Degraded", metav1.ConditionTrue),
	)
	if degraded != nil && len(found) == 0 {
		found = append(found, degradation{prefix: "the pool is Degraded: ", message: message(degraded)})
	}
	return found
}

// noteKnownFailures records the failures that a pool reports now, and those that it will still report just after its
// nodes have recovered.
func (r *record) noteKnownFailures(s *poolState, now time.Time) {
	r.KnownFailures = nil
	r.KnownFailuresAt = time.Time{}
	for _, d := range append(degradationsOf(s.pool, s.nodes), degradationsOf(s.pool, nil)...) {
		r.KnownFailures = append(r.KnownFailures, d.digest())
		r.KnownFailuresAt = now
	}
	slices.Sort(r.KnownFailures)
	r.KnownFailures = slices.Compact(r.KnownFailures)
}

func (r *record) isKnownFailure(d degradation, now time.Time) bool {
	return now.Before(r.KnownFailuresAt.Add(knownFailureGrace)) && slices.Contains(r.KnownFailures, d.digest())
}

// failures are the degradations that count against the pool's present config.
func (s *poolState) failures(now time.Time) []degradation {
	return slices.DeleteFunc(degradationsOf(s.pool, s.nodes), func(d degradation) bool {
		return s.getsAnotherConfig(d.node) || s.record.isKnownFailure(d, now)
	})
}

// getsAnotherConfig reports whether a node, which may be nil, failed on a config that the pool has left behind.
// The MCO gives the pool's new target config to such a node.
func (s *poolState) getsAnotherConfig(n *clusterNode) bool {
	if n == nil || n.current == n.desired {
		return false
	}
	awaitsRender := s.poolPrediction != nil && !s.isRendered()
	return n.desired != s.pool.targetConfig() || awaitsRender
}
