package osfiles

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/simmer-gitops/simmer/internal/load/glob"
)

// pattern is one of a row's paths, with no braces.
type pattern struct {
	glob string
	// start is the glob up to its first wildcard, which rules out nearly every path at little cost.
	start string
	row   *row
}

// patterns has those of the whole table. The first that matches a path counts.
var patterns = sync.OnceValue(func() []pattern {
	var all []pattern
	for _, s := range sections() {
		for _, r := range s.rows {
			for _, expanded := range expandBraces(r.paths) {
				start, _, _ := strings.Cut(expanded, "*")
				all = append(all, pattern{glob: expanded, start: start, row: &r})
			}
		}
	}
	return all
})

// expandBraces turns "a{b,c}" into "ab" and "ac". The table nests no braces.
func expandBraces(globs []string) []string {
	var expanded []string
	for _, text := range globs {
		before, rest, found := strings.Cut(text, "{")
		if !found {
			expanded = append(expanded, text)
			continue
		}
		choices, after, _ := strings.Cut(rest, "}")
		for choice := range strings.SplitSeq(choices, ",") {
			expanded = append(expanded, expandBraces([]string{before + choice + after})...)
		}
	}
	return expanded
}

// searches reports whether the program looks for files in a folder, rather than opening one by its name.
func (p pattern) searches(folder string) bool {
	return len(p.start) < len(p.glob) && glob.Match(path.Dir(p.glob), folder)
}

func matchesAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(pattern string) bool { return glob.Match(pattern, name) })
}

func withHomeAsTilde(name string) string {
	for _, home := range []string{"/var/roothome/", "/root/"} {
		if rest, found := strings.CutPrefix(name, home); found {
			return "~/" + rest
		}
	}
	inHomes, found := strings.CutPrefix(strings.TrimPrefix(name, "/var"), "/home/")
	_, rest, belowHome := strings.Cut(inHomes, "/")
	if found && belowHome {
		return "~/" + rest
	}
	return name
}
