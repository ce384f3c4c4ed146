// Package diag describes faults in a config repository by file and line.
package diag

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Position is a place in a repository. Line and Column count from 1; zero means unknown.
type Position struct {
	File   string `json:"file"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
}

// String gives file:line:column, without the parts that are unknown.
func (p Position) String() string {
	if p.Line == 0 || p.Column == 0 {
		return p.FileLine()
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// FileLine gives file:line.
func (p Position) FileLine() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Severity says whether a Diagnostic stops the work.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Diagnostic is one fault and, in its message, the way out.
type Diagnostic struct {
	Position Position
	Severity Severity
	Message  string
	// Snippet is whole lines to paste, for the few faults that have some. String leaves it out.
	Snippet string
	// Ambiguous marks an error about files that can be read in several ways. An earlier
	// release may have chosen one of those ways, so nodes can be running such a config.
	Ambiguous bool
}

// String gives the position and the message.
func (d Diagnostic) String() string {
	if d.Position.File == "" {
		return d.Message
	}
	return d.Position.String() + ": " + d.Message
}

// List collects diagnostics, so that all of them are reported at once.
type List []Diagnostic

// Errorf adds an error.
func (l *List) Errorf(at Position, format string, args ...any) {
	*l = append(*l, Diagnostic{Position: at, Severity: Error, Message: fmt.Sprintf(format, args...)})
}

// Warnf adds a warning.
func (l *List) Warnf(at Position, format string, args ...any) {
	*l = append(*l, Diagnostic{Position: at, Severity: Warning, Message: fmt.Sprintf(format, args...)})
}

// Of returns the diagnostics of one severity.
func (l List) Of(severity Severity) List {
	return slices.DeleteFunc(slices.Clone(l), func(d Diagnostic) bool { return d.Severity != severity })
}

// HasErrors reports whether any diagnostic is an error.
func (l List) HasErrors() bool {
	return slices.ContainsFunc(l, func(d Diagnostic) bool { return d.Severity == Error })
}

// Sorted returns the list in file and line order, without repeats.
func (l List) Sorted() List {
	return slices.Compact(slices.SortedFunc(slices.Values(l), func(a, b Diagnostic) int {
		return cmp.Or(
			strings.Compare(a.Position.File, b.Position.File),
			cmp.Compare(a.Position.Line, b.Position.Line),
			cmp.Compare(a.Position.Column, b.Position.Column),
			strings.Compare(a.Message, b.Message),
		)
	}))
}

// Strings returns each diagnostic as a line.
func (l List) Strings() []string {
	lines := make([]string, len(l))
	for i, d := range l {
		lines[i] = d.String()
	}
	return lines
}
