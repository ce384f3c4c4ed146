// Package envfile reads and edits the files that systemd's EnvironmentFile= names. Their quoting is like a shell's,
// but not the same: nothing is expanded, and a quote or "#" within an unquoted value is an ordinary character.
package envfile

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	newlines = "\n\r"
	blanks   = " \t"
	// escapable are the characters that lose a backslash before them, between double quotes.
	escapable = "\"\\`$"
)

// assignment is one NAME=VALUE. It stands at text[start:end], without its last line end.
type assignment struct {
	name, value string
	start, end  int
}

// Parse returns the variables that a file sets.
func Parse(text string) map[string]string {
	variables := map[string]string{}
	for _, a := range assignments(text) {
		variables[a.name] = a.value
	}
	return variables
}

func assignments(text string) []assignment {
	var found []assignment
	for s := (scanner{text: text}); ; {
		s.skip(blanks + newlines)
		if s.atEnd() {
			return found
		}
		start := s.position
		if s.isAt("#;") {
			s.until(newlines)
			continue
		}
		name := strings.TrimRight(s.until("="+newlines), blanks)
		if s.isAt("=") {
			s.position++
			value := s.value()
			found = append(found, assignment{name: name, value: value, start: start, end: s.position})
		}
	}
}

type scanner struct {
	text     string
	position int
}

func (s *scanner) atEnd() bool { return s.position == len(s.text) }

func (s *scanner) isAt(set string) bool {
	return !s.atEnd() && strings.IndexByte(set, s.text[s.position]) >= 0
}

func (s *scanner) skip(set string) {
	for s.isAt(set) {
		s.position++
	}
}

// until reads up to the next character of the set.
func (s *scanner) until(set string) string {
	start := s.position
	for !s.atEnd() && !s.isAt(set) {
		s.position++
	}
	return s.text[start:s.position]
}

// next reads one byte, or nothing at the end.
func (s *scanner) next() string {
	start := s.position
	s.position = min(start+1, len(s.text))
	return s.text[start:s.position]
}

// value reads any number of quoted parts, and then an unquoted one.
func (s *scanner) value() string {
	var value strings.Builder
	for {
		s.skip(blanks)
		switch {
		case s.isAt("'"):
			s.next()
			value.WriteString(s.until("'"))
			s.next()
		case s.isAt(`"`):
			s.next()
			s.doubleQuoted(&value)
		default:
			s.unquoted(&value)
			return value.String()
		}
	}
}

func (s *scanner) doubleQuoted(value *strings.Builder) {
	for {
		value.WriteString(s.until(`"\`))
		if s.next() != `\` {
			return
		}
		switch escaped := s.next(); {
		case strings.Contains(escapable, escaped):
			value.WriteString(escaped)
		case escaped != "\n":
			value.WriteString(`\` + escaped)
		}
	}
}

func (s *scanner) unquoted(value *strings.Builder) {
	for {
		part := s.until(`\` + newlines)
		if !s.isAt(`\`) {
			value.WriteString(strings.TrimRight(part, blanks))
			return
		}
		s.next()
		value.WriteString(part + strings.Trim(s.next(), newlines))
	}
}

// Set returns the text with a variable set to a value. All other lines stay as they are.
func Set(text, name, value string) (string, error) {
	if !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
		return "", errors.New("the value must be one line of UTF-8 text")
	}
	line := name + "=" + quote(value)
	for _, a := range slices.Backward(assignments(text)) {
		switch {
		case a.name != name:
		case a.value == value:
			return text, nil
		default:
			return text[:a.start] + line + text[a.end:], nil
		}
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	// A backslash would join the new line to the last one. Before version 254, systemd does that to a comment too.
	if strings.HasSuffix(text, "\\\n") {
		text += "\n"
	}
	text += line + "\n"
	if _, isSet := Parse(text)[name]; !isSet {
		return "", errors.New("the file has a quote that is never closed; close it")
	}
	return text, nil
}

// Unset returns the text without the lines that set a variable.
func Unset(text, name string) string {
	for _, a := range slices.Backward(assignments(text)) {
		if a.name == name {
			rest := strings.TrimPrefix(strings.TrimPrefix(text[a.end:], "\r"), "\n")
			text = strings.TrimRight(text[:a.start], blanks) + rest
		}
	}
	return text
}

var needsNoQuotes = regexp.MustCompile(`^[\w@%+=:,./-]*$`)

// quote gives a form that systemd and a shell read alike.
func quote(value string) string {
	if needsNoQuotes.MatchString(value) {
		return value
	}
	escaper := strings.NewReplacer(`"`, `\"`, `\`, `\\`, "`", "\\`", `$`, `\$`)
	return `"` + escaper.Replace(value) + `"`
}
