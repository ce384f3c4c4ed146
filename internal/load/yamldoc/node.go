package yamldoc

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/simmer-gitops/simmer/diag"
)

// Node is a value in a document. Looking up what is not there gives a Node
// that does not exist, so lookups can be chained.
type Node struct {
	file string
	yaml *yaml.Node
}

// Field is a key of a mapping and its value.
type Field struct{ Key, Value Node }

// Exists reports whether there is a value other than null.
func (n Node) Exists() bool {
	return n.yaml != nil && (n.yaml.Kind != yaml.ScalarNode || n.yaml.ShortTag() != "!!null")
}

// Position is where the value starts.
func (n Node) Position() diag.Position {
	if n.yaml == nil {
		return diag.Position{File: n.file}
	}
	return diag.Position{File: n.file, Line: n.yaml.Line, Column: n.yaml.Column}
}

func (n Node) is(kind yaml.Kind) bool { return n.yaml != nil && n.yaml.Kind == kind }

// IsMapping reports whether the value is a mapping.
func (n Node) IsMapping() bool { return n.is(yaml.MappingNode) }

// IsList reports whether the value is a sequence.
func (n Node) IsList() bool { return n.is(yaml.SequenceNode) }

// HasAnchor reports whether the value, or one directly in it, defines an anchor.
func (n Node) HasAnchor() bool {
	if n.yaml == nil {
		return false
	}
	for _, child := range n.yaml.Content {
		if child.Anchor != "" {
			return true
		}
	}
	return n.yaml.Anchor != ""
}

// Text is a scalar as it was written, and "" for anything else.
func (n Node) Text() string {
	if !n.is(yaml.ScalarNode) || !n.Exists() {
		return ""
	}
	return n.yaml.Value
}

// Fields lists a mapping in its order.
func (n Node) Fields() []Field {
	if !n.IsMapping() {
		return nil
	}
	fields := make([]Field, 0, len(n.yaml.Content)/2)
	for i := 0; i+1 < len(n.yaml.Content); i += 2 {
		fields = append(fields, Field{n.child(i), n.child(i + 1)})
	}
	return fields
}

// Field returns the field of that name.
func (n Node) Field(name string) (Field, bool) {
	for i := 0; n.IsMapping() && i+1 < len(n.yaml.Content); i += 2 {
		if n.yaml.Content[i].Value == name {
			return Field{n.child(i), n.child(i + 1)}, true
		}
	}
	return Field{Node{file: n.file}, Node{file: n.file}}, false
}

// Get follows keys through nested mappings.
func (n Node) Get(keys ...string) Node {
	for _, key := range keys {
		field, _ := n.Field(key)
		n = field.Value
	}
	return n
}

// Items lists a sequence.
func (n Node) Items() []Node {
	if !n.is(yaml.SequenceNode) {
		return nil
	}
	items := make([]Node, len(n.yaml.Content))
	for i := range items {
		items[i] = n.child(i)
	}
	return items
}

// Item returns one item of a sequence.
func (n Node) Item(index int) (Node, bool) {
	if !n.is(yaml.SequenceNode) || index >= len(n.yaml.Content) {
		return Node{file: n.file}, false
	}
	return n.child(index), true
}

// Size counts the values in a tree from Parse, and the bytes of their text.
func (n Node) Size() (values, text int) {
	if n.yaml == nil {
		return 0, 0
	}
	values, text = 1, len(n.yaml.Value)
	for _, child := range n.yaml.Content {
		moreValues, moreText := Node{yaml: child}.Size()
		values, text = values+moreValues, text+moreText
	}
	return values, text
}

// IsBinary reports whether the value is tagged as base64.
func (n Node) IsBinary() bool { return n.yaml != nil && n.yaml.Tag == "!!binary" }

// Without returns a mapping less the fields that drop picks.
func (n Node) Without(drop func(Field) bool) Node {
	if !n.IsMapping() {
		return n
	}
	out := *n.yaml
	out.Content = nil
	for _, field := range n.Fields() {
		if !drop(field) {
			out.Content = append(out.Content, field.Key.yaml, field.Value.yaml)
		}
	}
	return Node{n.file, &out}
}

// MapScalars returns a copy with the text of each value replaced, and with no
// empty list items, which Butane passes over. The path holds the keys that
// lead to the value, and is valid only during the call.
func (n Node) MapScalars(replace func(path []string, value Node) string) Node {
	return n.mapScalars(nil, replace)
}

func (n Node) mapScalars(path []string, replace func([]string, Node) string) Node {
	if !n.Exists() {
		return n
	}
	if n.is(yaml.ScalarNode) {
		return n.withText(replace(path, n))
	}
	out := *n.yaml
	out.Content = make([]*yaml.Node, 0, len(n.yaml.Content))
	for _, field := range n.Fields() {
		out.Content = append(out.Content, field.Key.yaml, field.Value.mapScalars(append(path, field.Key.Text()), replace).yaml)
	}
	for _, item := range n.Items() {
		if item.Exists() {
			out.Content = append(out.Content, item.mapScalars(path, replace).yaml)
		}
	}
	return Node{n.file, &out}
}

func (n Node) withText(text string) Node {
	if text == n.yaml.Value {
		return n
	}
	out := *n.yaml
	out.Value, out.Tag = text, "!!str"
	// So that `uid: ${uid}` becomes a number.
	if tag := (&yaml.Node{Kind: yaml.ScalarNode, Value: text}).ShortTag(); out.Style == 0 && (tag == "!!int" || tag == "!!bool") {
		out.Tag = tag
	}
	return Node{n.file, &out}
}

// PositionIn is the line of the byte at offset in a scalar's text.
func (n Node) PositionIn(offset int) diag.Position {
	at := n.Position()
	if n.yaml != nil && n.yaml.Style&yaml.LiteralStyle != 0 {
		at.Line += 1 + strings.Count(n.yaml.Value[:offset], "\n")
		at.Column = 0
	}
	return at
}
