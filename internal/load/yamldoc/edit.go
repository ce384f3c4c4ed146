package yamldoc

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/simmer-gitops/simmer/diag"
)

// NewText returns a string that counts as written at a position.
func NewText(at diag.Position, text string) Node {
	return newNode(at.File, &yaml.Node{
		Kind:   yaml.ScalarNode,
		Tag:    "!!str",
		Style:  yaml.DoubleQuotedStyle,
		Value:  text,
		Line:   at.Line,
		Column: at.Column,
	})
}

// NewMapping returns an empty mapping that counts as written at a position.
func NewMapping(at diag.Position) Node {
	return newNode(at.File, &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map", Line: at.Line, Column: at.Column})
}

// With returns a mapping with the field added, or in place of the one of its name.
func (n Node) With(field Field) Node {
	if i := n.indexOf(field.Key.yaml.Value); i >= 0 {
		return n.Splice(i, i+2, field.Key, field.Value)
	}
	end := len(n.children())
	return n.Splice(end, end, field.Key, field.Value)
}

// Splice returns a sequence with the items from start to end replaced. The new items keep their own file and line.
func (n Node) Splice(start, end int, items ...Node) Node {
	children := n.children()
	n.content = &content{children: slices.Concat(children[:start], items, children[end:]), edited: true}
	return n
}

// Set returns a mapping with the value below the keys, and with mappings on the way to it.
func (n Node) Set(value Node, keys ...string) Node {
	if len(keys) == 0 {
		return value
	}
	if !n.IsMapping() {
		n = NewMapping(value.Position())
	}
	field, found := n.Field(keys[0])
	if !found || len(keys) == 1 {
		field.Key = NewText(value.Position(), keys[0])
	}
	return n.With(Field{field.Key, field.Value.Set(value, keys[1:]...)})
}

// Delete returns a mapping less one field.
func (n Node) Delete(key string) Node {
	return n.Without(func(field Field) bool { return field.Key.Text() == key })
}

// Without returns a mapping less the fields that drop picks.
func (n Node) Without(drop func(Field) bool) Node {
	if !n.IsMapping() {
		return n
	}
	var kept []Node
	for _, field := range n.Fields() {
		if !drop(field) {
			kept = append(kept, field.Key, field.Value)
		}
	}
	return n.withChildren(kept)
}

// MapScalars returns a copy with the text of each value replaced, and with no
// empty list items, which Butane ignores. The path holds the keys that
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
	children := make([]Node, 0, len(n.children()))
	for _, field := range n.Fields() {
		value := field.Value.mapScalars(append(path, field.Key.Text()), replace)
		children = append(children, field.Key, value)
	}
	for _, item := range n.Items() {
		if item.Exists() {
			children = append(children, item.mapScalars(path, replace))
		}
	}
	return n.withChildren(children)
}

func (n Node) withChildren(children []Node) Node {
	n.content = &content{children: children, edited: n.isEdited()}
	return n
}

func (n Node) withText(text string) Node {
	if text == n.yaml.Value {
		return n
	}
	scalar := *n.yaml
	scalar.Value = text
	scalar.Tag = "!!str"
	// An unquoted value gets the type of its new text, so that `uid: ${uid}` becomes a number.
	implied := (&yaml.Node{Kind: yaml.ScalarNode, Value: text}).ShortTag()
	if scalar.Style == 0 && (implied == "!!int" || implied == "!!bool") {
		scalar.Tag = implied
	}
	n.yaml = &scalar
	return n
}
