package machine

import (
	"regexp"
	"strings"

	"github.com/simmer-gitops/simmer/internal/text/redact"
)

// toolFault is one complaint of a tool. Its message can quote the file.
type toolFault struct {
	// file and line are empty if the tool names none.
	file, line string
	message    string
}

const keyPattern = `[A-Za-z][A-Za-z_]{0,31}\d{0,2}[A-Za-z]{0,16}`

var (
	// namesAKey matches the phrases in which a tool names a key or another quadlet, and no value.
	namesAKey = regexp.MustCompile(`unsupported key '` + keyPattern + `' in group '[A-Za-z]+'` +
		`|(?:unknown defaults entry|is invalid for option|no value specified for) "` + keyPattern + `"` +
		`|(?:requested Quadlet \w+|quadlet pod unit|dependency for) ` +
		`[\w@.-]+\.(?:container|volume|network|pod|image|build|kube|artifact)\b` +
		`|which is not a key-value pair, group, or comment|contains line \d+|\bSSH2\b|option: ` + keyPattern + `$`)
	// A value can hold quotes itself, so all from the first quote to the last is taken as quoted.
	quoted     = regexp.MustCompile(`\B["'“].*["'”]|\B["'“].*`)
	quotedLine = regexp.MustCompile(`“.*”|(invalid (?:key|group) name: ).*`)
	plainWord  = regexp.MustCompile(`^\(?[A-Za-z]{1,32}(?:[-_'][a-z]{1,16})?[.,:;)]?$|^[.,:;-]+$`)
)

// withoutQuotedLines takes out what the quadlet generator repeats of a line that it cannot parse.
func withoutQuotedLines(message string) string {
	return quotedLine.ReplaceAllString(message, "${1}"+redact.Mask)
}

// publishable gives the fault's place, its key and the tool's own words. values are those of the tool's files.
func (f toolFault) publishable(values []string) string {
	var parts []string
	rest := withoutQuotedLines(f.message)
	for rest != "" {
		kept := namesAKey.FindStringIndex(rest)
		// Inside quotes, such a phrase is a part of a value.
		if kept == nil || strings.Count(rest[:kept[0]], `"`)%2+strings.Count(rest[:kept[0]], `'`)%2 > 0 {
			kept = []int{len(rest), len(rest)}
		}
		parts = append(parts, onlyOwnWords(rest[:kept[0]], values), rest[kept[0]:kept[1]])
		rest = rest[kept[1]:]
	}
	message := strings.TrimRight(strings.Join(parts, ""), ". ")
	switch {
	case f.file == "":
		return message
	case f.line == "":
		return f.file + ": " + message
	default:
		return f.file + ":" + f.line + ": " + message
	}
}

// onlyOwnWords masks what is quoted, what is no plain word, and what is among the values.
func onlyOwnWords(text string, values []string) string {
	words := strings.Split(quoted.ReplaceAllLiteralString(text, redact.Mask), " ")
	for i, word := range words {
		if word != "" && !plainWord.MatchString(word) {
			words[i] = redact.Mask
		}
	}
	return redact.Echoes(strings.Join(words, " "), values, nil)
}
