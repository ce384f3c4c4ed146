package yamldoc

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/simmer-gitops/simmer/diag"
)

// YAML writes the value for another parser. Each part is put on the line that it came from, so that
// the line numbers in that parser's errors are those of the author's file. That is not possible for
// an edited value, whose parts come from several files; use PositionOfLine to translate its lines.
func (n Node) YAML() []byte { return n.encode(yamlScalar) }

// JSON is like YAML, and reads scalars as kubectl does.
func (n Node) JSON() []byte { return n.encode(jsonScalar) }

func (n Node) encode(scalar func(*yaml.Node) string) []byte {
	w := flowWriter{scalar: scalar, line: 1, edited: n.isEdited()}
	w.write(n)
	return w.out.Bytes()
}

// PositionOfLine returns where the author wrote what stands on a line of the output of YAML or JSON.
func (n Node) PositionOfLine(line int) diag.Position {
	if !n.isEdited() {
		return diag.Position{File: n.file, Line: line}
	}
	w := flowWriter{scalar: jsonScalar, edited: true}
	w.write(n)
	return w.origins[min(max(line, 1), len(w.origins))-1]
}

type flowWriter struct {
	out    bytes.Buffer
	scalar func(*yaml.Node) string
	line   int
	// An edited value comes from several files, so each part gets a line of its own, listed in origins.
	edited  bool
	origins []diag.Position
}

func (w *flowWriter) moveTo(n Node) {
	if w.edited {
		w.origins = append(w.origins, n.Position())
		if len(w.origins) > 1 {
			w.out.WriteString("\n ")
		}
		return
	}
	for ; w.line < n.Position().Line; w.line++ {
		w.out.WriteString("\n ")
	}
}

func (w *flowWriter) separate(i int) {
	if i > 0 {
		w.out.WriteString(", ")
	}
}

func (w *flowWriter) write(n Node) {
	w.moveTo(n)
	switch {
	case n.IsMapping():
		w.out.WriteByte('{')
		for i, field := range n.Fields() {
			w.separate(i)
			w.moveTo(field.Key)
			key := &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: field.Key.yaml.Value}
			w.out.WriteString(w.scalar(key) + ": ")
			w.write(field.Value)
		}
		w.out.WriteByte('}')
	case n.is(yaml.SequenceNode):
		w.out.WriteByte('[')
		for i, item := range n.Items() {
			w.separate(i)
			w.write(item)
		}
		w.out.WriteByte(']')
	case !n.Exists():
		w.out.WriteString("null")
	default:
		w.out.WriteString(w.scalar(n.yaml))
	}
}

func yamlScalar(n *yaml.Node) string {
	switch tag := n.ShortTag(); {
	case tag == "!!binary", n.Style&yaml.TaggedStyle != 0 && (tag == "!!int" || tag == "!!bool"):
		return tag + " " + strconv.QuoteToASCII(n.Value)
	case n.Style == 0 && (tag == "!!int" || tag == "!!float" || tag == "!!bool"):
		return n.Value
	}
	return strconv.QuoteToASCII(n.Value)
}

func jsonScalar(n *yaml.Node) string {
	var number int64
	var fraction float64
	var flag bool
	switch {
	case n.ShortTag() == "!!int" && n.Decode(&number) == nil:
		return strconv.FormatInt(number, 10)
	case n.ShortTag() == "!!float" && n.Decode(&fraction) == nil && !math.IsInf(fraction, 0) && !math.IsNaN(fraction):
		// Butane writes a million as 1e+06.
		return strconv.FormatFloat(fraction, 'f', -1, 64)
	case (n.Style == 0 || n.ShortTag() == "!!bool") && n.Decode(&flag) == nil:
		return strconv.FormatBool(flag)
	}
	quoted, _ := json.Marshal(n.Value) // A string always marshals.
	return string(quoted)
}
