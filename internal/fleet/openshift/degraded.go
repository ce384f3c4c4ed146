package openshift

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// knownFailureGrace is how long a failure that a pool had before a handover is taken for the old one.
// The MCO's daemon waits up to a minute before it tries again.
const knownFailureGrace = 2 * time.Minute

// degradation is a failure that the MCO reports.
type degradation struct {
	// node is nil for a failure of the pool.
	node *clusterNode
	// prefix is Simmer's part of the message, and said the MCO's, which may still repeat a config.
	prefix, message string
}

func (d degradation) digest() string { return digestOf(d.prefix + d.message) }

// degradationsOf lists them all, whichever config they came from.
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
	if degraded := cmp.Or(reported.with("NodeDegraded", metav1.ConditionTrue), reported.with("Degraded", metav1.ConditionTrue)); degraded != nil && len(found) == 0 {
		found = append(found, degradation{prefix: "the pool is Degraded: ", message: message(degraded)})
	}
	return found
}

// noteKnownFailures notes what a pool reports now, and what it will still say just after its nodes have recovered.
func (r *record) noteKnownFailures(s *poolState, now time.Time) {
	r.KnownFailures, r.KnownFailuresAt = nil, time.Time{}
	for _, d := range append(degradationsOf(s.pool, s.nodes), degradationsOf(s.pool, nil)...) {
		r.KnownFailures, r.KnownFailuresAt = append(r.KnownFailures, d.digest()), now
	}
	slices.Sort(r.KnownFailures)
	r.KnownFailures = slices.Compact(r.KnownFailures)
}

func (r *record) isKnownFailure(d degradation, now time.Time) bool {
	return now.Before(r.KnownFailuresAt.Add(knownFailureGrace)) && slices.Contains(r.KnownFailures, d.digest())
}

// failures are the troubles that stand against what the pool has been handed.
func (s *poolState) failures(now time.Time) []degradation {
	return slices.DeleteFunc(degradationsOf(s.pool, s.nodes), func(d degradation) bool {
		// The MCO gives the present target to a node that failed on an earlier one.
		superseded := d.node != nil && d.node.current != d.node.desired && (d.node.desired != s.pool.targetConfig() || s.poolPrediction != nil && !s.isRendered())
		return superseded || s.record.isKnownFailure(d, now)
	})
}
