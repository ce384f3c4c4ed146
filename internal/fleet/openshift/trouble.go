package openshift

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/simmer-gitops/simmer/internal/text/redact"
	"github.com/simmer-gitops/simmer/render"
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

var (
	dataURL = regexp.MustCompile(`data:[^,\s]*,[^\s"']+`)
	// kernelArguments matches those that the MCO quotes, which can be of a config that the cluster has left behind.
	kernelArguments = regexp.MustCompile(`(--(?:append|delete)[a-z-]*=)\S+|(?i:(kernel arguments: )).+`)
)

// summarize keeps the first line of one of the MCO's messages, as a diff of contents can follow it.
func summarize(message string) string {
	const longest = 600
	line, _, _ := strings.Cut(strings.TrimSpace(message), "\n")
	line, _, _ = strings.Cut(line, `\n`)
	line = dataURL.ReplaceAllLiteralString(line, redact.Mask)
	line = redact.Text(kernelArguments.ReplaceAllString(line, "${1}${2}"+redact.Mask))
	if len(line) > longest {
		// The word that is cut could be a secret, which would no longer be recognised.
		line = line[:strings.LastIndexByte(line[:longest], ' ')+1] + "..."
	}
	return line
}

// redactConfig takes out of a message what it repeats of git's config, or of an entry that a node is to gain or lose.
func (s *poolState) redactConfig(message string) string {
	var involved render.Config
	if s.declared != nil {
		involved.Entries = slices.Clone(s.declared.Config.Entries)
	}
	for _, update := range s.updates {
		for _, change := range update.changes {
			for _, entry := range []*render.Entry{change.Old, change.New} {
				if entry != nil {
					involved.Entries = append(involved.Entries, *entry)
				}
			}
		}
	}
	return involved.RedactContents(message)
}
