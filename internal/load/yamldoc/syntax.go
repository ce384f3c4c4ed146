package yamldoc

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/simmer-gitops/simmer/diag"
)

var (
	lineInError   = regexp.MustCompile(`line (\d+): (.*)`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)

	template      = regexp.MustCompile(`\{%|\{\{|%\{|\{#`)
	tabIndent     = regexp.MustCompile(`^ *\t`)
	noBreakSpace  = regexp.MustCompile(`(?:^ *|[:-])\x{A0}`)
	fence         = regexp.MustCompile("^```")
	bareInFlow    = regexp.MustCompile(`[\[{][^"']*\$\{`)
	conflictStart = regexp.MustCompile(`(?m)^<{7} `)
)

const templateAdvice = "this looks like a template (Jinja, Helm or Terraform), which Simmer does not run; " +
	"commit the rendered file, or use ${name} with a Pool's vars"

// LineFault splits one of the YAML library's messages into its line and the rest.
func LineFault(message string) (line int, rest string) {
	match := lineInError.FindStringSubmatch(message)
	if match == nil {
		return 0, message
	}
	line, _ = strconv.Atoi(match[1])
	return line, match[2]
}

func faultAt(file string, line int, message string) (faults diag.List) {
	faults.Errorf(diag.Position{File: file, Line: line}, "%s", message)
	return faults
}

// syntaxFault names the cause of a syntax error, and repeats none of the text.
func syntaxFault(file string, text []byte, err error) diag.List {
	line, message := LineFault(strings.TrimPrefix(err.Error(), "yaml: "))
	if match := unknownAnchor.FindStringSubmatch(message); match != nil {
		offset := max(0, bytes.Index(text, []byte("*"+match[1])))
		return faultAt(file, lineAt(text, offset),
			"not valid YAML: this alias has no anchor before it; quote a value that starts with *")
	}
	if at := conflictStart.FindIndex(text); at != nil {
		return faultAt(file, lineAt(text, at[0]), "not valid YAML: a merge conflict starts here; resolve it")
	}
	line = max(line, 1)
	for _, cause := range []struct {
		sign   *regexp.Regexp
		advice string
	}{
		{template, templateAdvice},
		{tabIndent, "this line is indented with a tab; use spaces"},
		{noBreakSpace, "this line has a no-break space; use an ordinary one"},
		{fence, "this is a Markdown code fence; remove it"},
		{bareInFlow, "inside [ ] or { }, a value that holds ${name} needs quotes"},
	} {
		if found := findNear(text, line, cause.sign); found > 0 {
			return faultAt(file, found, "not valid YAML: "+cause.advice)
		}
	}
	return faultAt(file, line, "not valid YAML: "+message)
}

// findNear returns the number of a line around near that matches sign, or 0.
// The library often blames a line next to the faulty one.
func findNear(text []byte, near int, sign *regexp.Regexp) int {
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if number >= near-1 && number <= near+2 && sign.Match(line) {
			return number
		}
	}
	return 0
}

func lineAt(text []byte, offset int) int { return bytes.Count(text[:offset], []byte("\n")) + 1 }

// isControl reports whether YAML forbids a character in a file.
func isControl(r rune) bool {
	switch r {
	case '\t', '\n', '\r', '\u0085':
		return false
	case 0xfffe, 0xffff:
		return true
	}
	return unicode.IsControl(r)
}

// checkCharacters finds invalid UTF-8 and control characters, which the library refuses without naming a line.
func checkCharacters(file string, text []byte) diag.List {
	for offset := 0; offset < len(text); {
		r, size := utf8.DecodeRune(text[offset:])
		switch {
		case r == utf8.RuneError && size == 1:
			return faultAt(file, lineAt(text, offset), "this line is not UTF-8 text; save the file as UTF-8")
		case isControl(r):
			return faultAt(file, lineAt(text, offset),
				"not valid YAML: this line holds the control character "+strconv.QuoteRuneToASCII(r)+"; remove it")
		}
		offset += size
	}
	return nil
}

var fieldName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_./-]{0,39}`)

// QuoteKey quotes a key for a message. A missing space or quote makes a value
// part of a key, so only what looks like a name is shown.
func QuoteKey(key string) string {
	if name := fieldName.FindString(key); name != key {
		return strconv.Quote(name + "...")
	}
	return strconv.Quote(key)
}
