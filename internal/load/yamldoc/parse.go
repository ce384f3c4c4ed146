// Package yamldoc reads YAML as people save it, and keeps the line of every value.
package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"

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
	if faults := CheckEncoding(file, text); faults != nil {
		return nil, faults
	}
	if faults := checkCharacters(file, text); faults != nil {
		return nil, faults
	}
	if Weight(text) > MaxWeight {
		return nil, faultAt(file, 1, fmt.Sprintf("the file passes the limit of %d lines and list items; split it", MaxWeight))
	}
	var documents []Document
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	expander := newExpander(file, len(text))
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
		if node := newNode(file, root); node.Exists() {
			documents = append(documents, Document{node, faults})
		}
	}
}

// ParseText reads the YAML that a string holds. Its positions are those in the outer file.
func (n Node) ParseText() ([]Document, diag.List) {
	documents, faults := Parse(n.file, Normalize([]byte(n.Text())))
	n.relocateFaults(faults)
	for _, document := range documents {
		n.relocateFaults(document.Faults)
		n.relocate(document.Node)
	}
	return documents, faults
}

// outerLine turns a line of the string's text into one of its file. Only a | block keeps its lines apart.
func (n Node) outerLine(line int) int {
	if n.yaml.Style&yaml.LiteralStyle != 0 {
		return n.yaml.Line + line
	}
	return n.yaml.Line
}

func (n Node) relocateFaults(faults diag.List) {
	for i := range faults {
		faults[i].Position = diag.Position{File: n.file, Line: n.outerLine(faults[i].Position.Line)}
	}
}

// relocate changes a tree in place, which is safe only because it has just been parsed.
func (n Node) relocate(inner Node) {
	inner.yaml.Line = n.outerLine(inner.yaml.Line)
	inner.yaml.Column = 0
	for _, child := range inner.children() {
		n.relocate(child)
	}
}

// Weight bounds the number of values in YAML or JSON without parsing it: there
// are at most two for each line and punctuation mark.
func Weight(text []byte) int {
	weight := 0
	for _, mark := range []string{"\n", "\u0085", "\u2028", "\u2029", ",", "[", "{", "?", "- ", "-\t"} {
		weight += bytes.Count(text, []byte(mark))
	}
	return weight
}
