// Package gitattr reads gitattributes files, and converts a file as git does when it adds it.
package gitattr

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/glob"
	"github.com/simmer-gitops/simmer/sources/internal/bom"
)

// The states of an attribute that has no value. No value holds a space.
const (
	set   = " set"
	unset = " unset"
)

// Attributes are those of one file. An unspecified one is "".
type Attributes map[string]string

// Filter returns the name of the file's filter, or "".
func (a Attributes) Filter() string { return a.value("filter") }

func (a Attributes) value(name string) string {
	if a[name] == set || a[name] == unset {
		return ""
	}
	return a[name]
}

type assignment struct{ name, state string }

type line struct {
	pattern     glob.Ignore
	assignments []assignment
}

// Rules holds the lines of attributes files. A later line wins. The zero value has none.
//
// go-git's matcher lets an earlier line win, and does not know the macro "binary".
type Rules struct {
	// IgnoreCase is git's core.ignoreCase. Set it before the first With.
	IgnoreCase bool

	lines  []line
	macros map[string][]assignment
}

// With returns the rules with a folder's file added. Only the top folder, ".", can define macros.
func (r Rules) With(folder, text string) Rules {
	r.lines = slices.Clip(r.lines)
	for written := range strings.Lines(bom.Skip(text)) {
		pattern, rest := cutPattern(strings.TrimSpace(written))
		macro, isMacro := strings.CutPrefix(pattern, "[attr]")
		switch {
		case pattern == "" || pattern[0] == '#' || pattern[0] == '!':
		case !isMacro:
			added := line{glob.Ignore{IgnoreCase: r.IgnoreCase}, parseAssignments(rest)}
			added.pattern.Add(folder, pattern)
			r.lines = append(r.lines, added)
		case folder == ".":
			macros := map[string][]assignment{}
			maps.Copy(macros, r.macros)
			macros[macro] = parseAssignments(rest)
			r.macros = macros
		}
	}
	return r
}

func cutPattern(written string) (pattern, rest string) {
	if quoted, err := strconv.QuotedPrefix(written); err == nil && quoted[0] == '"' {
		pattern, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it.
		return pattern, written[len(quoted):]
	}
	if end := strings.IndexAny(written, " \t"); end >= 0 {
		return written[:end], written[end:]
	}
	return written, ""
}

func parseAssignments(text string) []assignment {
	var assignments []assignment
	for _, field := range strings.Fields(text) {
		name, value, hasValue := strings.Cut(field, "=")
		switch {
		case field[0] == '-':
			name, value = name[1:], unset
		case field[0] == '!':
			name, value = name[1:], ""
		case !hasValue:
			value = set
		}
		assignments = append(assignments, assignment{name, value})
	}
	return assignments
}

// Of returns the attributes of a file, given from the top of the repository.
func (r Rules) Of(name string) Attributes {
	attributes := Attributes{}
	for _, line := range slices.Backward(r.lines) {
		if line.pattern.Matches(name, false) {
			r.fill(attributes, line.assignments)
		}
	}
	return attributes
}

// fill sets what no later assignment has set.
func (r Rules) fill(attributes Attributes, assignments []assignment) {
	for _, a := range slices.Backward(assignments) {
		if _, decided := attributes[a.name]; decided {
			continue
		}
		attributes[a.name] = a.state
		if a.state != set {
			continue
		}
		if macro, defined := r.macros[a.name]; defined {
			r.fill(attributes, macro)
		} else if a.name == "binary" {
			r.fill(attributes, []assignment{{"text", unset}})
		}
	}
}
