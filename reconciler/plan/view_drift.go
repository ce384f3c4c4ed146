package plan

import (
	"github.com/simmer-gitops/simmer/internal/text/inert"
	"github.com/simmer-gitops/simmer/render"
)

// WhyWithheld says why a plan would not show the contents of an entry beside a config, or returns "".
func WhyWithheld(config *render.Config, entry *render.Entry) string {
	return sensitiveReason(entry, privateDirectories(config, nil))
}

// DiffLine gives a line of a unified diff for a terminal.
func (p Palette) DiffLine(line string) string {
	line = inert.Block(line)
	if c, found := map[string]colour{"+": green, "-": red, "@": cyan}[line[:min(len(line), 1)]]; found {
		return p.paint(c, line)
	}
	return line
}
