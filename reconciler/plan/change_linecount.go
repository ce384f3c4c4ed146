package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"

	"k8s.io/utils/ptr"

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
	before := symbolic(oldEntry)
	after := symbolic(newEntry)
	var total LineCount
	total.add(splitLines(fileData(before)), splitLines(fileData(after)))
	total.add(before.Settings, after.Settings)

	oldUnit := ptr.Deref(before.Unit, render.Unit{})
	newUnit := ptr.Deref(after.Unit, render.Unit{})
	total.add(splitLines(oldUnit.Contents), splitLines(newUnit.Contents))
	oldDropins := dropinsOf(oldUnit)
	newDropins := dropinsOf(newUnit)
	for _, name := range dropinNames(oldUnit, newUnit) {
		total.add(splitLines(oldDropins[name]), splitLines(newDropins[name]))
	}

	oldArguments := ptr.Deref(before.KernelArguments, render.KernelArguments{})
	newArguments := ptr.Deref(after.KernelArguments, render.KernelArguments{})
	total.add(oldArguments.Present, newArguments.Present)
	total.add(oldArguments.Absent, newArguments.Absent)
	return total
}

// fileData is the bytes of a file that stand in the config itself.
func fileData(entry render.Entry) string {
	var data strings.Builder
	for _, part := range ptr.Deref(entry.File, render.File{}).Parts {
		data.Write(part.Data)
	}
	return data.String()
}

func splitLines(text string) []string { return slices.Collect(strings.Lines(text)) }

func (c *LineCount) add(before, after []string) {
	// The library stops searching after a hundred edits, so it gets only the lines that can match.
	old := sharedLines(before, after)
	now := sharedLines(after, before)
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
