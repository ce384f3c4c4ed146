package yamldoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/simmer-gitops/simmer/diag"
)

// ParseJSON reads one JSON value from the text that Normalize gives. Parse would not do: YAML
// refuses some JSON, such as an escaped emoji, and takes much that is not JSON.
func ParseJSON(file string, text []byte) (Node, diag.List) {
	if faults := CheckEncoding(file, text); faults != nil {
		return Node{}, faults
	}
	r := jsonReader{text: text, decoder: json.NewDecoder(bytes.NewReader(text)), line: 1, column: 1}
	r.decoder.UseNumber()
	// Unlike the decoder's tokens, this gives the offset of every fault, and bounds the depth.
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		r.moveTo(max(int(syntax.Offset)-1, 0))
		var faults diag.List
		faults.Errorf(diag.Position{File: file, Line: r.line, Column: r.column}, "%s", jsonAdvice(text, syntax))
		return Node{}, faults
	}
	parsed, err := r.value()
	if err != nil {
		return Node{}, faultAt(file, r.line, err.Error())
	}
	// JSON has no aliases, so its size is its own limit.
	limits := expander{file: file, valuesLeft: maxValues, textLeft: len(text)}
	root, faults := limits.document(parsed)
	if faults.HasErrors() {
		return Node{}, faults
	}
	return newNode(file, root), nil
}

// ParseJSON reads JSON that a value holds in some encoding. All of it gets the line of that value.
func (n Node) ParseJSON(text []byte) (Node, diag.List) {
	root, faults := ParseJSON(n.file, Normalize(text))
	n.relocateFaults(faults)
	if !faults.HasErrors() {
		n.relocate(root)
	}
	return root, faults
}

// jsonAdvice leaves out the library's message, which quotes the text: that could be part of a secret.
func jsonAdvice(text []byte, syntax *json.SyntaxError) string {
	switch {
	case len(bytes.TrimSpace(text)) == 0:
		return "there is no JSON here; if a command was to write it, run that again"
	case syntax.Error() == "unexpected end of JSON input":
		return "the JSON ends too early; if a command has written it, run that again"
	}
	return "this is not JSON; look for a missing or extra comma or quote, a comment, or a template that was not rendered"
}

// jsonReader turns valid JSON into a tree with lines and columns.
type jsonReader struct {
	text    []byte
	decoder *json.Decoder
	values  int
	// line and column are those of offset.
	offset, line, column int
}

func (r *jsonReader) moveTo(offset int) {
	passed := r.text[r.offset:offset]
	if last := bytes.LastIndexByte(passed, '\n'); last >= 0 {
		r.line += bytes.Count(passed, []byte("\n"))
		r.column = 1
		passed = passed[last+1:]
	}
	r.column += utf8.RuneCount(passed)
	r.offset = offset
}

func (r *jsonReader) value() (*yaml.Node, error) {
	rest := bytes.TrimLeft(r.text[r.decoder.InputOffset():], " \t\n,:")
	r.moveTo(len(r.text) - len(rest))
	r.values++
	if r.values > maxValues {
		return nil, fmt.Errorf("the file passes the limit of %d values; split it", maxValues)
	}
	token, err := r.decoder.Token()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: r.line, Column: r.column}
	switch token := token.(type) {
	case json.Delim:
		return node, r.children(node, token)
	case string:
		node.Tag = "!!str"
		node.Style = yaml.DoubleQuotedStyle
		node.Value = token
	case bool:
		node.Tag = "!!bool"
		node.Value = strconv.FormatBool(token)
	case json.Number:
		node.Tag = ""
		node.Value = token.String()
	}
	return node, nil
}

func (r *jsonReader) children(node *yaml.Node, opening json.Delim) error {
	node.Kind, node.Tag = yaml.MappingNode, "!!map"
	if opening == '[' {
		node.Kind, node.Tag = yaml.SequenceNode, "!!seq"
	}
	for r.decoder.More() {
		child, err := r.value()
		if err != nil {
			return err
		}
		node.Content = append(node.Content, child)
	}
	_, err := r.decoder.Token()
	return err
}
