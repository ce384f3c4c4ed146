package render

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/simmer-gitops/simmer/diag"
)

// stray is a placeholder in a unit or a script that nothing fills. Most are that program's own variables.
// Each pool judges them by its own names, so that pools can still share the compilation.
type stray struct {
	name string
	at   diag.Position
	// text is all of the unit or script.
	text string
}

func (c *compilation) noteStray(name, text string, at diag.Position) {
	c.result.strays = append(c.result.strays, stray{name, at, text})
}

// nearMisses warns of the strays that are probably misspelt names of the pool.
func (p *Pool) nearMisses(strays []stray) (faults diag.List) {
	if len(strays) == 0 {
		return nil
	}
	known := p.placeholderNames()
	for _, s := range strays {
		meant := nearName(s.name, known)
		// ${PORT} beside the var port is from the environment.
		if meant == "" || isUpper(s.name) != isUpper(meant) || s.isSetByProgram() {
			continue
		}
		faults.Warnf(s.at, "the ${...} here is not filled in and is written as it stands; did you mean %q?", meant)
	}
	return faults
}

func isUpper(name string) bool { return name == strings.ToUpper(name) }

// isSetByProgram reports whether the text gives the variable a value, as Environment= or a shell does.
func (s stray) isSetByProgram() bool {
	name := regexp.QuoteMeta(s.name)
	assigned := `(?m)(^|[\s"';(]|Environment=)` + name + `\+?=($|[^$]|\$[^{]|\$\{\w+[^\w}])`
	declared := `\b(for|select|read|local|declare|getopts|mapfile)\s([^\n;$]*\s)?` + name + `\b`
	return regexp.MustCompile(assigned + "|" + declared).MatchString(s.text)
}

// placeholderNames are all that the pool fills.
func (p *Pool) placeholderNames() []string {
	return slices.Concat(
		slices.Sorted(maps.Keys(p.Vars)),
		slices.Sorted(maps.Keys(p.node.names)),
		slices.Sorted(maps.Keys(p.Secrets)),
		[]string{nodeName},
	)
}

// nearName returns the known name that differs from name only by case and one typo, or "".
// Two typos would make db_port a misspelt db_host.
func nearName(name string, known []string) string {
	// Any short name is one typo from many others.
	const shortest = 4
	name = strings.ToLower(name)
	for _, candidate := range known {
		lower := strings.ToLower(candidate)
		if lower == name || len(lower) >= shortest && isOneTypo(name, lower) {
			return candidate
		}
	}
	return ""
}

// isOneTypo counts two letters that have changed places as one.
func isOneTypo(a, b string) bool {
	if len(a) > len(b)+1 || len(b) > len(a)+1 {
		return false
	}
	for i := 1; i < len(a); i++ {
		if a[i] != a[i-1] && len(a) == len(b) && a[i] == b[i-1] && a[:i-1]+a[i:i+1]+a[i-1:i]+a[i+1:] == b {
			return true
		}
	}
	return levenshtein.ComputeDistance(a, b) == 1
}
