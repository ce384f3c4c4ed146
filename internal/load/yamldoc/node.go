package yamldoc

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/simmer-gitops/simmer/diag"
)

// Node is a value in a document, with the file and line that it came from. Looking up what is not there gives a
// Node that does not exist, so lookups can be chained. A Node is immutable: an edit returns a new one.
type Node struct {
	file string
	// yaml gives the kind, tag, text and line. Its Content is not used, as yaml.Node has no place for a file.
	yaml *yaml.Node
	// content is nil for a scalar. It is a pointer so that a Node can be the key of a map.
	content *content
}

// content is the inside of a mapping or a list. After a patch, its parts can come from different files.
type content struct {
	// children are the items of a list, or the keys and values of a mapping in turn.
	children []Node
	// edited is set once the children are no longer the lines of one file in their order.
	edited bool
}

// Field is a key of a mapping and its value.
type Field struct{ Key, Value Node }

// newNode records the file in each value of a parsed tree. It does not follow aliases.
func newNode(file string, parsed *yaml.Node) Node {
	n := Node{file: file, yaml: parsed}
	if len(parsed.Content) == 0 {
		return n
	}
	children := make([]Node, len(parsed.Content))
	for i, child := range parsed.Content {
		children[i] = newNode(file, child)
	}
	n.content = &content{children: children}
	return n
}

func (n Node) children() []Node {
	if n.content == nil {
		return nil
	}
	return n.content.children
}

func (n Node) isEdited() bool { return n.content != nil && n.content.edited }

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
	for _, child := range n.children() {
		if child.yaml.Anchor != "" {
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
	children := n.children()
	fields := make([]Field, 0, len(children)/2)
	for i := 0; i+1 < len(children); i += 2 {
		fields = append(fields, Field{children[i], children[i+1]})
	}
	return fields
}

// Field returns the field of that name.
func (n Node) Field(name string) (Field, bool) {
	i := n.indexOf(name)
	if i < 0 {
		return Field{Node{file: n.file}, Node{file: n.file}}, false
	}
	children := n.children()
	return Field{children[i], children[i+1]}, true
}

// indexOf returns where a key stands among the children of a mapping, or -1.
func (n Node) indexOf(key string) int {
	if !n.IsMapping() {
		return -1
	}
	children := n.children()
	for i := 0; i+1 < len(children); i += 2 {
		if children[i].yaml.Value == key {
			return i
		}
	}
	return -1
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
	return slices.Clone(n.children())
}

// Item returns one item of a sequence.
func (n Node) Item(index int) (Node, bool) {
	if !n.IsList() || index >= len(n.children()) {
		return Node{file: n.file}, false
	}
	return n.children()[index], true
}

// Size counts the values in a tree from Parse, and the bytes of their text.
func (n Node) Size() (values, text int) {
	if n.yaml == nil {
		return 0, 0
	}
	values = 1
	text = len(n.yaml.Value)
	for _, child := range n.children() {
		childValues, childText := child.Size()
		values += childValues
		text += childText
	}
	return values, text
}

// IsBinary reports whether the value is tagged as base64.
func (n Node) IsBinary() bool { return n.yaml != nil && n.yaml.Tag == "!!binary" }

// Equal reports whether two values mean the same as JSON.
func (n Node) Equal(other Node) bool {
	switch {
	case !n.Exists() || !other.Exists():
		return n.Exists() == other.Exists()
	case n.yaml.Kind != other.yaml.Kind || len(n.children()) != len(other.children()):
		return false
	case n.IsMapping():
		return !slices.ContainsFunc(n.Fields(), func(field Field) bool {
			theirs, found := other.Field(field.Key.Text())
			return !found || !field.Value.Equal(theirs.Value)
		})
	case n.IsList():
		return slices.EqualFunc(n.children(), other.children(), Node.Equal)
	}
	return n.yaml == other.yaml || jsonScalar(n.yaml) == jsonScalar(other.yaml)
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
