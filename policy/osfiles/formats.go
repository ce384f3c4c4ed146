package osfiles

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"sigs.k8s.io/yaml"

	"github.com/simmer-gitops/simmer/internal/load/envfile"
)

// significantLines returns a text's lines, trimmed, without the blank ones and those that start with a comment mark.
func significantLines(text, commentMarks string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		line = strings.Trim(line, " \t\n")
		if line != "" && !strings.ContainsAny(line[:1], commentMarks) {
			lines = append(lines, line)
		}
	}
	return lines
}

// hasContinuation reports whether a line may go on in the next, where programs differ in what they take for a comment.
func hasContinuation(text string) bool {
	for line := range strings.Lines(text) {
		if strings.HasSuffix(strings.TrimSpace(line), `\`) {
			return true
		}
	}
	return false
}

// sameLines compares files that have one setting or one comment to a line.
func sameLines(commentMarks string) func(before, after string) bool {
	return func(before, after string) bool {
		if hasContinuation(before) || hasContinuation(after) {
			return false
		}
		return slices.Equal(significantLines(before, commentMarks), significantLines(after, commentMarks))
	}
}

func sameVariables(before, after string) bool {
	return maps.Equal(envfile.Parse(before), envfile.Parse(after))
}

// linesThatSet returns the lines of a file in systemd's syntax that set one of some keys.
func linesThatSet(text string, keys ...string) []string {
	return slices.DeleteFunc(significantLines(text, "#;"), func(line string) bool {
		key, _, _ := strings.Cut(line, "=")
		return !slices.Contains(keys, strings.TrimSpace(key))
	})
}

// document is a format of nested settings.
type document func(text []byte, into any) error

func tomlDocument(text []byte, into any) error { return toml.Unmarshal(text, into) }

func jsonDocument(text []byte, into any) error {
	if len(text) == 0 {
		return nil
	}
	return json.Unmarshal(text, into)
}

func yamlDocument(text []byte, into any) error { return yaml.UnmarshalStrict(text, into) }

// changedKeys returns the settings that differ between two texts, as in "engine.runtime".
func (decode document) changedKeys(before, after string) (keys []string, valid bool) {
	var old, updated map[string]any
	if decode([]byte(before), &old) != nil || decode([]byte(after), &updated) != nil {
		return nil, false
	}
	return differingKeys("", old, updated), true
}

func (decode document) same(before, after string) bool {
	keys, valid := decode.changedKeys(before, after)
	return valid && len(keys) == 0
}

func differingKeys(prefix string, old, updated map[string]any) []string {
	all := map[string]any{}
	maps.Copy(all, old)
	maps.Copy(all, updated)
	var keys []string
	for key := range all {
		if reflect.DeepEqual(old[key], updated[key]) {
			continue
		}
		oldTable, wasTable := old[key].(map[string]any)
		newTable, isTable := updated[key].(map[string]any)
		var below []string
		if (wasTable || old[key] == nil) && (isTable || updated[key] == nil) {
			below = differingKeys(prefix+key+".", oldTable, newTable)
		}
		if len(below) == 0 {
			below = []string{prefix + key}
		}
		keys = append(keys, below...)
	}
	return keys
}

// liveOnlyFor is the exception of a row whose usual verdict holds for the settings that match some globs.
func (decode document) liveOnlyFor(whyNot string, patterns ...string) func(Machine, Change, Verdict) Verdict {
	return func(_ Machine, change Change, usual Verdict) Verdict {
		keys, valid := decode.changedKeys(change.Old.Text, change.New.Text)
		if !valid || !change.isKnown() {
			return rebootUnseen(change)
		}
		for _, key := range keys {
			if !matchesAny(patterns, key) {
				return reboot(change, whyNot)
			}
		}
		return usual
	}
}
