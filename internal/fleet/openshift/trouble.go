package openshift

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/simmer-gitops/simmer/internal/redact"
)

// excuseFor is how long a failure that a pool had before a handover is taken for the old one.
// The MCO's daemon waits up to a minute before it tries again.
const excuseFor = 2 * time.Minute

// trouble is a failure that the MCO reports.
type trouble struct {
	// node is nil for a failure of the pool.
	node *clusterNode
	// text may be published.
	text string
}

// troublesOf lists them all, whichever config they came from.
func troublesOf(pool *machinePool, nodes []*clusterNode) (troubles []trouble) {
	said := func(c *condition) string { return publishable(cmp.Or(c.Message, c.Reason, "no reason is given")) }
	reported := pool.Status.Conditions
	render := reported.with("RenderDegraded", metav1.ConditionTrue)
	if render != nil {
		troubles = append(troubles, trouble{text: "the MCO cannot render its config: " + said(render)})
	}
	for _, n := range nodes {
		if n.failure != "" {
			troubles = append(troubles, trouble{n, n.name + " is " + publishable(n.failure)})
		}
	}
	if degraded := cmp.Or(reported.with("NodeDegraded", metav1.ConditionTrue), reported.with("Degraded", metav1.ConditionTrue)); degraded != nil && len(troubles) == 0 {
		troubles = append(troubles, trouble{text: "the pool is Degraded: " + said(degraded)})
	}
	return troubles
}

// excuse notes what a pool reports now, and what it will still say just after its nodes have recovered.
func (r *record) excuse(s *situation, now time.Time) {
	r.Excused, r.ExcusedAt = nil, time.Time{}
	for _, t := range append(troublesOf(s.pool, s.nodes), troublesOf(s.pool, nil)...) {
		r.Excused, r.ExcusedAt = append(r.Excused, digestOf(t.text)), now
	}
	slices.Sort(r.Excused)
	r.Excused = slices.Compact(r.Excused)
}

func (r *record) excuses(t trouble, now time.Time) bool {
	return now.Before(r.ExcusedAt.Add(excuseFor)) && slices.Contains(r.Excused, digestOf(t.text))
}

var dataURL = regexp.MustCompile(`data:[^,\s]*,[^\s"']+`)

// publishable keeps the first line of one of the MCO's messages, as a diff of contents can follow it.
func publishable(message string) string {
	const longest = 600
	line, _, _ := strings.Cut(strings.TrimSpace(message), "\n")
	line, _, _ = strings.Cut(line, `\n`)
	return fmt.Sprintf("%.*s", longest, redact.Text(dataURL.ReplaceAllLiteralString(line, redact.Mask)))
}
