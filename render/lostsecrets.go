package render

import (
	"bytes"
	"slices"
	"strings"
)

// LostSecrets names the secrets that the entry was filled with, and whose placeholders it would now hold as text.
func (c Change) LostSecrets() []string {
	if c.Old == nil || c.New == nil {
		return nil
	}
	return slices.DeleteFunc(c.Old.Placeholders(), func(name string) bool {
		// The old entry has that text too where it escapes the placeholder.
		text := "${" + name + "}"
		return name == nodeName || c.New.count(text) <= c.Old.count(text)
	})
}

// count says how often a text stands in the entry.
func (e *Entry) count(text string) int {
	total := 0
	e.mapText(func(field string) string {
		total += strings.Count(field, text)
		return field
	})
	if e.File == nil {
		return total
	}
	for _, part := range e.File.Parts {
		// mapText passes over contents that have no mark.
		if !bytes.Contains(part.Data, []byte(markPrefix)) {
			total += bytes.Count(part.Data, []byte(text))
		}
	}
	return total
}
