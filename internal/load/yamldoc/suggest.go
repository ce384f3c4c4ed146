package yamldoc

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// IsNear reports whether a name differs from the known one only by case and one typo, or two in a long name.
func IsNear(name, known string) bool {
	const shortName = 5
	typos := 2
	if len(known) <= shortName {
		typos = 1
	}
	if len(name) > len(known)+typos {
		return false
	}
	return levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(known)) <= typos
}

// GetNear returns the value of a key, or else of a key that looks like a misspelling of it.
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

// nearestOf returns the known name that is most like name, and whether name could be a misspelling of it.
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

// Resembles reports whether name is one of the known names, or a misspelling of one. Only then is it safe to
// quote: a wrong indent or a comma turns a file's contents into a key, and messages are published.
func Resembles(name string, known []string) bool {
	_, isNear := nearestOf(name, known)
	return isNear
}

// Suggest words a hint that names the most similar known name. If none is similar, it lists them all.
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
