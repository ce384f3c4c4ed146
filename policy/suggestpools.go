package policy

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// suggestPools writes two YAML files for the user to choose from: one Pool with all configs, or one for each machine.
func suggestPools(allConfigs []string, suggested []suggestedPool) string {
	var text strings.Builder
	text.WriteString("# pools.yaml for one machine, or for several that all get every config:\n")
	text.WriteString(poolDocument(defaultPool, allConfigs))
	text.WriteString("\n# pools.yaml for several machines. " +
		"Put their names in nodes, and what they share first in each configs:\n")
	taken := map[string]bool{}
	for i, m := range suggested {
		name := freePoolName(m.name, taken)
		taken[name] = true
		if i > 0 {
			text.WriteString("---\n")
		}
		text.WriteString(poolDocument(name, m.files))
		fmt.Fprintf(&text, "  nodes: [%q]\n", name)
	}
	return text.String()
}

var globCharacter = regexp.MustCompile(`[*?[\]{}]`)

func poolDocument(name string, files []string) string {
	var patterns []string
	for _, file := range files {
		if strings.ContainsAny(file, "*?[{") {
			file = globCharacter.ReplaceAllString(file, `\$0`)
		}
		// YAML reads Go's escapes in double quotes.
		patterns = append(patterns, strconv.Quote(file))
	}
	const format = "apiVersion: %s\nkind: %s\nmetadata:\n  name: %s\nspec:\n  configs: [%s]\n"
	return fmt.Sprintf(format, apiVersion, kindPool, name, strings.Join(patterns, ", "))
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9]+`)

// freePoolName makes a valid name, which is not yet taken, of a file's or a folder's.
func freePoolName(wanted string, taken map[string]bool) string {
	// This leaves room for a number.
	const longest = 50
	base := notInName.ReplaceAllString(wanted, "-")
	base = strings.Trim(base[:min(len(base), longest)], "-")
	// YAML would read the name null as no name.
	if base == "" || strings.EqualFold(base, "null") {
		base = "machine"
	}
	if !taken[base] {
		return base
	}
	// Counting from the number of names finds a free one at once, however many share the base.
	for number := len(taken) + 1; ; number++ {
		if name := base + "-" + strconv.Itoa(number); !taken[name] {
			return name
		}
	}
}
