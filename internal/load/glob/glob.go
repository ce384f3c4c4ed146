// Package glob matches the patterns of pools, rules and ignore files.
package glob

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	// The braces of this placeholder are no part of a glob.
	nodeName        = "${node.name}"
	escapedNodeName = `$\{node.name\}`

	// Matching tries every choice among braces, so their number is bounded.
	maxBraces = 4
	maxLength = 4096
)

// Check says what is wrong with a pattern.
func Check(pattern string) error {
	pattern = escape(pattern)
	switch {
	case len(pattern) > maxLength:
		return fmt.Errorf("a pattern has at most %d characters", maxLength)
	case strings.Count(pattern, "{")-strings.Count(pattern, `\{`) > maxBraces:
		return fmt.Errorf("a glob has at most %d pairs of braces", maxBraces)
	case !doublestar.ValidatePattern(pattern):
		return errors.New(`this is not a valid glob; close each [ and {, or put \ before it`)
	}
	return nil
}

// escape keeps a node's name and systemd's \x2d as they stand.
func escape(pattern string) string {
	return strings.ReplaceAll(strings.ReplaceAll(pattern, `\x`, `\\x`), nodeName, escapedNodeName)
}

// Prefix is the length of the text before the first wildcard, or -1 if there is none.
func Prefix(pattern string) int {
	return strings.IndexAny(strings.ReplaceAll(pattern, nodeName, "$_node.name_"), "*?[{")
}

// Is reports whether the pattern has a wildcard.
func Is(pattern string) bool { return Prefix(pattern) >= 0 }

// Match reports whether a glob that passed Check matches the whole name.
func Match(pattern, name string) bool { return doublestar.MatchUnvalidated(escape(pattern), name) }

// Covers is Match for a glob. A plain path covers itself and all that is below it.
func Covers(pattern, name string) bool {
	if Is(pattern) {
		return pattern == name || Match(pattern, name)
	}
	top := path.Clean(pattern)
	rest, found := strings.CutPrefix(name, strings.TrimSuffix(top, "/"))
	return found && (rest == "" || rest[0] == '/')
}

// MayCoverBelow reports whether a pattern that passed Check could cover some path below a folder.
func MayCoverBelow(pattern, folder string) bool {
	if !Is(pattern) {
		return Covers(pattern, folder) || Covers(folder, pattern)
	}
	// The folder must match a start of the pattern that ends where a name does.
	openBraces := 0
	for i, c := range pattern {
		switch {
		case c == '{':
			openBraces++
		case c == '}':
			openBraces = max(openBraces-1, 0)
		case c == '/' && Match(pattern[:i]+strings.Repeat("}", openBraces), folder):
			return true
		}
	}
	return strings.Contains(pattern, "**") && Match(pattern, folder+"/x")
}
