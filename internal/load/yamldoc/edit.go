package yamldoc

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/simmer-gitops/simmer/diag"
)

// An edit returns a new value and leaves the old one as it was. What it puts in keeps its own
// file and line: the file's name travels in the node's comment, behind a byte that YAML forbids.
const graftMark = "\x00"

func (n Node) child(index int) Node {
	child := n.yaml.Content[index]
	if file, grafted := strings.CutPrefix(child.FootComment, graftMark); grafted {
		return Node{file, child}
	}
	return Node{n.file, child}
}

func (n Node) graft() *yaml.Node {
	out := *n.yaml
	out.FootComment = graftMark + n.file
	return &out
}

func (n Node) isEdited() bool {
	return n.yaml != nil && slices.ContainsFunc(n.yaml.Content, func(child *yaml.Node) bool {
		return strings.HasPrefix(child.FootComment, graftMark) || Node{yaml: child}.isEdited()
	})
}

// NewText returns a string that counts as written at a position.
func NewText(at diag.Position, text string) Node {
	return Node{at.File, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: text, Line: at.Line, Column: at.Column}}
}

// NewMapping returns an empty mapping that counts as written at a position.
func NewMapping(at diag.Position) Node {
	return Node{at.File, &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map", Line: at.Line, Column: at.Column}}
}

// With returns a mapping with the field added, or in place of the one of its name.
func (n Node) With(field Field) Node {
	start, end := len(n.yaml.Content), len(n.yaml.Content)
	for i := 0; i+1 < len(n.yaml.Content); i += 2 {
		if n.yaml.Content[i].Value == field.Key.yaml.Value {
			start, end = i, i+2
		}
	}
	return n.Splice(start, end, field.Key, field.Value)
}

// Splice returns a sequence with the items from start to end replaced.
func (n Node) Splice(start, end int, items ...Node) Node {
	out := *n.yaml
	out.Content = slices.Clone(n.yaml.Content[:start])
	for _, item := range items {
		out.Content = append(out.Content, item.graft())
	}
	out.Content = append(out.Content, n.yaml.Content[end:]...)
	return Node{n.file, &out}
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

// Equal reports whether two values mean the same as JSON.
func (n Node) Equal(other Node) bool {
	switch {
	case !n.Exists() || !other.Exists():
		return n.Exists() == other.Exists()
	case n.yaml.Kind != other.yaml.Kind || len(n.yaml.Content) != len(other.yaml.Content):
		return false
	case n.IsMapping():
		return !slices.ContainsFunc(n.Fields(), func(field Field) bool {
			theirs, found := other.Field(field.Key.Text())
			return !found || !field.Value.Equal(theirs.Value)
		})
	case n.IsList():
		return slices.EqualFunc(n.Items(), other.Items(), Node.Equal)
	}
	return n.yaml == other.yaml || jsonScalar(n.yaml) == jsonScalar(other.yaml)
}

// ParseText reads the YAML that a string holds. Its positions are those in the outer file.
func (n Node) ParseText() ([]Document, diag.List) {
	documents, faults := Parse(n.file, Normalize([]byte(n.Text())))
	outer := func(line int) int {
		if n.yaml.Style&yaml.LiteralStyle != 0 {
			return n.yaml.Line + line
		}
		return n.yaml.Line
	}
	moveFaults := func(faults diag.List) {
		for i := range faults {
			faults[i].Position.Line, faults[i].Position.Column = outer(faults[i].Position.Line), 0
		}
	}
	var move func(*yaml.Node)
	move = func(node *yaml.Node) {
		node.Line, node.Column = outer(node.Line), 0
		for _, child := range node.Content {
			move(child)
		}
	}
	moveFaults(faults)
	for _, document := range documents {
		moveFaults(document.Faults)
		move(document.yaml)
	}
	return documents, faults
}
