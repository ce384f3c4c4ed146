package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/simmer-gitops/simmer/render"
)

// LineCount says how many lines a change adds and removes. A kernel argument counts as a line.
type LineCount struct {
	Added   int `json:"added"`
	Removed int `json:"removed"`
}

// String gives the counts as "+2 -1".
func (c LineCount) String() string { return fmt.Sprintf("+%d -%d", c.Added, c.Removed) }

// countLines compares the text that two entries give. Either may be nil.
func countLines(oldEntry, newEntry *render.Entry) LineCount {
	before, after := symbolic(oldEntry), symbolic(newEntry)
	var total LineCount
	total.add(splitLines(fileData(before)), splitLines(fileData(after)))
	total.add(before.Settings, after.Settings)

	oldUnit, newUnit := valueOf(before.Unit), valueOf(after.Unit)
	total.add(splitLines(oldUnit.Contents), splitLines(newUnit.Contents))
	oldDropins, newDropins := dropinsOf(oldUnit), dropinsOf(newUnit)
	for _, name := range dropinNames(oldUnit, newUnit) {
		total.add(splitLines(oldDropins[name]), splitLines(newDropins[name]))
	}

	oldArguments, newArguments := valueOf(before.KernelArguments), valueOf(after.KernelArguments)
	total.add(oldArguments.Present, newArguments.Present)
	total.add(oldArguments.Absent, newArguments.Absent)
	return total
}

// fileData is the bytes of a file that stand in the config itself.
func fileData(entry render.Entry) string {
	var data strings.Builder
	for _, part := range valueOf(entry.File).Parts {
		data.Write(part.Data)
	}
	return data.String()
}

func splitLines(text string) []string { return slices.Collect(strings.Lines(text)) }

func (c *LineCount) add(before, after []string) {
	// The library stops searching after a hundred edits, so it gets only the lines that can match.
	old, now := sharedLines(before, after), sharedLines(after, before)
	kept := len(old)
	for _, edit := range lcs.DiffLines(old, now) {
		kept -= edit.End - edit.Start
	}
	c.Added += len(after) - kept
	c.Removed += len(before) - kept
}

// sharedLines returns those of lines that others has too.
func sharedLines(lines, others []string) []string {
	known := make(map[string]bool, len(others))
	for _, line := range others {
		known[line] = true
	}
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !known[line] })
}
