// Package yamldoc reads YAML as people save it, and keeps the line of every value.
package yamldoc

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/simmer-gitops/simmer/diag"
)

// Document is one YAML document that is not empty.
type Document struct {
	Node
	// Faults make the document unusable. They are kept apart because they
	// matter only if it turns out to be one of ours.
	Faults diag.List
}

// Parse splits text from Normalize into documents, with aliases and merge keys
// expanded. It returns the documents before a syntax error, and that error.
func Parse(file string, text []byte) ([]Document, diag.List) {
	if !utf8.Valid(text) {
		return nil, notUTF8(file, text)
	}
	var documents []Document
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	expander := newExpander(file)
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return documents, syntaxFault(file, text, err)
		}
		if len(document.Content) == 0 {
			continue
		}
		root, faults := expander.document(document.Content[0])
		if node := (Node{file: file, yaml: root}); node.Exists() {
			documents = append(documents, Document{node, faults})
		}
	}
}

var (
	lineInError = regexp.MustCompile(`line (\d+): (.*)`)
	template    = regexp.MustCompile(`\{%|\{\{|%\{|\{#`)
	tabIndent   = regexp.MustCompile(`(?m)^ *\t`)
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

func syntaxFault(file string, text []byte, err error) (faults diag.List) {
	line, message := LineFault(strings.TrimPrefix(err.Error(), "yaml: "))
	at := diag.Position{File: file, Line: max(line, 1)}
	// The library can name the line before the fault, or that of the enclosing block.
	near := func(pattern *regexp.Regexp, lines int) bool {
		for _, match := range pattern.FindAllIndex(text, maxHints) {
			if found := lineAt(text, match[0]); found >= at.Line-1 && found <= at.Line+lines {
				at.Line = found
				return true
			}
		}
		return false
	}
	switch {
	case near(template, 1):
		faults.Errorf(at, "not valid YAML: %s", templateAdvice)
	case near(tabIndent, 1):
		faults.Errorf(at, "not valid YAML: this line is indented with a tab; use spaces")
	default:
		faults.Errorf(at, "not valid YAML: %s", message)
	}
	return faults
}

// maxHints bounds the search for the cause of a syntax error.
const maxHints = 1000

func lineAt(text []byte, offset int) int { return bytes.Count(text[:offset], []byte("\n")) + 1 }

func notUTF8(file string, text []byte) (faults diag.List) {
	offset := 0
	for offset < len(text) {
		r, size := utf8.DecodeRune(text[offset:])
		if r == utf8.RuneError && size == 1 {
			break
		}
		offset += size
	}
	faults.Errorf(diag.Position{File: file, Line: lineAt(text, offset)}, "this line is not UTF-8 text; save the file as UTF-8")
	return faults
}
