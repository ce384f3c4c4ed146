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

// excuseFor is how long a failure that a pool had before a handover is taken for the old one.
// The MCO's daemon waits up to a minute before it tries again.
const excuseFor = 2 * time.Minute

// trouble is a failure that the MCO reports.
type trouble struct {
	// node is nil for a failure of the pool.
	node *clusterNode
	// about is Simmer's part of the message, and said the MCO's, which may still repeat a config.
	about, said string
}

func (t trouble) digest() string { return digestOf(t.about + t.said) }

// troublesOf lists them all, whichever config they came from.
func troublesOf(pool *machinePool, nodes []*clusterNode) (troubles []trouble) {
	said := func(c *condition) string { return gist(cmp.Or(c.Message, c.Reason, "no reason is given")) }
	reported := pool.Status.Conditions
	if unrendered := reported.with("RenderDegraded", metav1.ConditionTrue); unrendered != nil {
		troubles = append(troubles, trouble{about: "the MCO cannot render its config: ", said: said(unrendered)})
	}
	for _, n := range nodes {
		if n.failure != "" {
			troubles = append(troubles, trouble{n, n.name + " is ", gist(n.failure)})
		}
	}
	if degraded := cmp.Or(reported.with("NodeDegraded", metav1.ConditionTrue), reported.with("Degraded", metav1.ConditionTrue)); degraded != nil && len(troubles) == 0 {
		troubles = append(troubles, trouble{about: "the pool is Degraded: ", said: said(degraded)})
	}
	return troubles
}

// excuse notes what a pool reports now, and what it will still say just after its nodes have recovered.
func (r *record) excuse(s *situation, now time.Time) {
	r.Excused, r.ExcusedAt = nil, time.Time{}
	for _, t := range append(troublesOf(s.pool, s.nodes), troublesOf(s.pool, nil)...) {
		r.Excused, r.ExcusedAt = append(r.Excused, t.digest()), now
	}
	slices.Sort(r.Excused)
	r.Excused = slices.Compact(r.Excused)
}

func (r *record) excuses(t trouble, now time.Time) bool {
	return now.Before(r.ExcusedAt.Add(excuseFor)) && slices.Contains(r.Excused, t.digest())
}

var (
	dataURL = regexp.MustCompile(`data:[^,\s]*,[^\s"']+`)
	// kernelArguments matches those that the MCO quotes, which can be of a config that the cluster has left behind.
	kernelArguments = regexp.MustCompile(`(--(?:append|delete)[a-z-]*=)\S+|(?i:(kernel arguments: )).+`)
)

// gist keeps the first line of one of the MCO's messages, as a diff of contents can follow it.
func gist(message string) string {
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

// maskEchoes takes out of a message what it repeats of git's config, or of an entry that a node is to gain or lose.
func (s *situation) maskEchoes(message string) string {
	var involved render.Config
	if s.declared != nil {
		involved.Entries = slices.Clone(s.declared.Config.Entries)
	}
	for _, m := range s.moves {
		for _, change := range m.changes {
			for _, entry := range []*render.Entry{change.Old, change.New} {
				if entry != nil {
					involved.Entries = append(involved.Entries, *entry)
				}
			}
		}
	}
	return involved.RedactContents(message)
}
