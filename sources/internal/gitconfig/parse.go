package gitconfig

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/simmer-gitops/simmer/sources/internal/bom"
)

var (
	sectionHeader = regexp.MustCompile(`^\[([A-Za-z0-9.-]+)(?:[ \t]+"((?:[^"\\\n]|\\.)*)")?\]`)
	variableName  = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9-]*)[ \t]*`)
	escapedByte   = regexp.MustCompile(`\\(.)`)

	// escapes gives the meaning of the byte after a backslash. A line end there continues the value.
	escapes = map[byte]string{'\n': "", 'n': "\n", 't': "\t", 'b': "\b", '\\': `\`, '"': `"`}
)

// setting is one variable. Its key is SECTION.NAME or SECTION.SUBSECTION.NAME, and only the subsection keeps its case.
type setting struct{ key, value string }

// parse returns a file's settings in order. go-git's decoder loses that order, which
// includes depend on, and cannot tell a bare name, which is true, from an empty value.
func parse(file string) ([]setting, error) {
	text := strings.ReplaceAll(bom.Skip(file), "\r\n", "\n")
	var settings []setting
	section := ""
	for rest := text; ; {
		rest = strings.TrimLeft(rest, " \t\r\n")
		if rest == "" {
			return settings, nil
		}
		if rest[0] == '#' || rest[0] == ';' {
			_, rest, _ = strings.Cut(rest, "\n")
			continue
		}
		if header := sectionHeader.FindStringSubmatch(rest); header != nil {
			section = strings.ToLower(header[1])
			if header[2] != "" {
				section += "." + escapedByte.ReplaceAllString(header[2], "$1")
			}
			rest = rest[len(header[0]):]
			continue
		}
		variable, after, err := parseVariable(rest)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", 1+strings.Count(text[:len(text)-len(rest)], "\n"), err)
		}
		settings = append(settings, setting{section + "." + variable.key, variable.value})
		rest = after
	}
}

func parseVariable(text string) (variable setting, rest string, err error) {
	name := variableName.FindStringSubmatch(text)
	if name == nil {
		return variable, "", errors.New("this is neither a [section] nor a name = value")
	}
	variable = setting{strings.ToLower(name[1]), "true"}
	rest, hasValue := strings.CutPrefix(text[len(name[0]):], "=")
	if hasValue {
		variable.value, rest, err = parseValue(rest)
	}
	return variable, rest, err
}

// parseValue reads a value up to the end of its line or the start of a comment.
func parseValue(text string) (value, rest string, err error) {
	var out strings.Builder
	// Unquoted blanks are held back, since those at the end are no part of the value.
	blanks := ""
	quoted := false
	for rest = text; rest != "" && !endsValue(rest[0], quoted); {
		c := rest[0]
		rest = rest[1:]
		if !quoted && strings.IndexByte(" \t\r", c) >= 0 {
			if out.Len() > 0 {
				blanks += " "
			}
			continue
		}
		out.WriteString(blanks)
		blanks = ""
		switch {
		case c == '"':
			quoted = !quoted
		case c != '\\':
			out.WriteByte(c)
		case rest != "":
			meaning, known := escapes[rest[0]]
			if !known {
				return "", "", errors.New("a backslash starts no escape that git knows")
			}
			out.WriteString(meaning)
			rest = rest[1:]
		}
	}
	if quoted {
		return "", "", errors.New("a quote is not closed")
	}
	return out.String(), rest, nil
}

func endsValue(c byte, quoted bool) bool {
	return c == '\n' || !quoted && (c == '#' || c == ';')
}
