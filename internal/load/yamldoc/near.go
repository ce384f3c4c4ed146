package yamldoc

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// IsNear reports whether a name is the known one but for its case and a typo, or two in a long name.
func IsNear(name, known string) bool {
	const shortName = 5
	typos := 2
	if len(known) <= shortName {
		typos = 1
	}
	return len(name) <= len(known)+typos && levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(known)) <= typos
}

// GetNear is Get for one key, which may be mistyped.
func (n Node) GetNear(key string) Node {
	if field, found := n.Field(key); found {
		return field.Value
	}
	for _, field := range n.Fields() {
		if IsNear(field.Key.Text(), key) {
			return field.Value
		}
	}
	return Node{file: n.file}
}

// nearestOf returns the known name that is most like name, and whether name could be a slip for it.
func nearestOf(name string, known []string) (nearest string, isNear bool) {
	const longestName = 100
	if len(known) == 0 {
		return "", false
	}
	name = strings.ToLower(name[:min(len(name), longestName)])
	distance := func(candidate string) int { return levenshtein.ComputeDistance(name, strings.ToLower(candidate)) }
	nearest = slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	return nearest, distance(nearest) <= max(2, len(nearest)/3)
}

// Resembles reports whether name is one of the known names, or a slip for one. Only then is it safe to repeat:
// a wrong indent or a comma makes a key out of a file's contents, and messages are published.
func Resembles(name string, known []string) bool {
	_, isNear := nearestOf(name, known)
	return isNear
}

// Suggest names the nearest of the known names, and the others if none is near.
func Suggest(name string, known []string) string {
	const mostListed = 20
	switch nearest, isNear := nearestOf(name, known); {
	case len(known) == 0:
		return "there is none to choose from"
	case isNear || len(known) == 1:
		return fmt.Sprintf("did you mean %q?", nearest)
	case len(known) > mostListed:
		return fmt.Sprintf("the nearest known name is %q", nearest)
	default:
		return fmt.Sprintf("the nearest is %q, of: %s", nearest, strings.Join(known, ", "))
	}
}

// UnknownField is the message for a key that is none of the known ones.
func UnknownField(key string, known []string) string {
	if Resembles(key, known) {
		return namedUnknownField(key, known)
	}
	return "unknown field; if this is part of a value, indent or quote it, and otherwise " + Suggest(key, known)
}

func namedUnknownField(key string, known []string) string {
	return fmt.Sprintf("unknown field %s; %s", QuoteKey(key), Suggest(key, known))
}
