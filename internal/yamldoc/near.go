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

// Suggest names the nearest of the known names, and the others if none is near.
func Suggest(name string, known []string) string {
	const longestName, mostListed = 100, 20
	if len(known) == 0 {
		return "there is none to choose from"
	}
	name = strings.ToLower(name[:min(len(name), longestName)])
	distance := func(candidate string) int { return levenshtein.ComputeDistance(name, strings.ToLower(candidate)) }
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= max(2, len(nearest)/3) || len(known) == 1 {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	if len(known) > mostListed {
		return fmt.Sprintf("the nearest known name is %q", nearest)
	}
	return fmt.Sprintf("the nearest is %q, of: %s", nearest, strings.Join(known, ", "))
}
