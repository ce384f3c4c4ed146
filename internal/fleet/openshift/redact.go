package openshift

import (
	"regexp"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/text/redact"
	"github.com/simmer-gitops/simmer/render"
)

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

// redactConfig removes from a message the contents of git's config, and of the entries that a node is to gain or lose.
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
