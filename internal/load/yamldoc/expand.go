package yamldoc

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/simmer-gitops/simmer/diag"
)

// Limits on one file.
const (
	MaxFileSize = 4 << 20
	// MaxWeight bounds the memory that parsing takes; see Weight.
	MaxWeight = 200_000
	maxDepth  = 100
	// Butane and Ignition, which read a config next, take time quadratic in the size of a mapping or list.
	maxKeys  = 1000
	maxItems = 10_000
	// maxNodes is the limit on the keys of a Pool's nodeVars, which neither of them reads.
	maxNodes = 10_000

	// Against alias bombs, an expanded file may have spareValues plus two values for each of its bytes,
	// at most maxValues in all, and at most maxText bytes of text.
	spareValues = 1000
	maxValues   = 200_000
	maxText     = 2 * MaxFileSize
)

// expander copies documents into plain trees, with no alias or merge key.
type expander struct {
	file                 string
	valuesLeft, textLeft int
	faults               diag.List
	tooLarge             bool
	// nodeVars is the mapping to which maxNodes applies, if the document has one.
	nodeVars *yaml.Node
}

func newExpander(file string, size int) *expander {
	return &expander{file: file, valuesLeft: min(maxValues, spareValues+2*size), textLeft: maxText}
}

// document expands one document. If that passes a limit, it returns the root unexpanded, so that the
// caller can still read its kind and decide whether the fault matters.
func (e *expander) document(root *yaml.Node) (*yaml.Node, diag.List) {
	e.faults, e.tooLarge = nil, false
	e.nodeVars = writtenValue(writtenValue(root, "spec"), "nodeVars")
	expanded := e.expand(root, 0)
	if e.tooLarge {
		return root, e.faults[len(e.faults)-1:]
	}
	return expanded, e.faults.Sorted()
}

// writtenValue returns the value of a key in a mapping that is not yet expanded, or nil.
func writtenValue(mapping *yaml.Node, key string) *yaml.Node {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return nil
	}
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return nil
}

func (e *expander) at(n *yaml.Node) diag.Position { return Node{file: e.file, yaml: n}.Position() }

func (e *expander) withinLimits(n *yaml.Node, depth, keys int) bool {
	e.valuesLeft--
	e.textLeft -= len(n.Value)
	switch {
	case e.tooLarge:
	case depth > maxDepth:
		e.faults.Errorf(e.at(n), "values are nested deeper than the limit of %d, or an alias refers to itself", maxDepth)
	case e.valuesLeft < 0 || e.textLeft < 0:
		e.faults.Errorf(e.at(n),
			"with its aliases expanded the file passes the limit on its size; use fewer aliases or split it")
	case n.Kind == yaml.MappingNode && len(n.Content) > 2*keys:
		e.faults.Errorf(e.at(n), "this mapping passes the limit of %d keys", keys)
	case n.Kind != yaml.MappingNode && len(n.Content) > maxItems:
		e.faults.Errorf(e.at(n), "this list passes the limit of %d items; split the file", maxItems)
	default:
		return true
	}
	e.tooLarge = true
	return false
}

func (e *expander) expand(n *yaml.Node, depth int) *yaml.Node {
	keys := maxKeys
	if n == e.nodeVars {
		keys = maxNodes
	}
	if !e.withinLimits(n, depth, keys) {
		return &yaml.Node{}
	}
	if n.Kind == yaml.AliasNode {
		return e.expand(n.Alias, depth+1)
	}
	if n.Tag != "" && n.Tag != "!" && !strings.HasPrefix(n.Tag, "!!") {
		e.faults.Errorf(e.at(n), "YAML tags are not supported; write the value itself, in quotes if it starts with !")
	}
	out := *n
	out.Content = nil
	for _, child := range n.Content {
		if e.tooLarge {
			return &out
		}
		out.Content = append(out.Content, e.expand(child, depth+1))
	}
	if n.Kind == yaml.MappingNode && !e.tooLarge {
		out.Content = e.fields(out.Content)
		e.withinLimits(&out, depth, keys)
	}
	return &out
}

// fields checks a mapping's keys and folds in what its merge keys name.
func (e *expander) fields(pairs []*yaml.Node) []*yaml.Node {
	var own, merged []*yaml.Node
	seen := map[string]*yaml.Node{}
	for i := 0; i+1 < len(pairs); i += 2 {
		key, value := pairs[i], pairs[i+1]
		switch first := seen[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			e.faults.Errorf(e.at(key), "%s", templateAdvice)
		case key.Tag == "!!merge":
			merged = append(merged, e.mergedFields(value)...)
		case first != nil:
			e.faults.Errorf(e.at(key), "this key is already set on line %d; keep one of the two", first.Line)
		default:
			seen[key.Value] = key
			own = append(own, key, value)
		}
	}
	for i := 0; i+1 < len(merged); i += 2 {
		if key := merged[i]; seen[key.Value] == nil {
			seen[key.Value] = key
			own = append(own, key, merged[i+1])
		}
	}
	return own
}

func (e *expander) mergedFields(value *yaml.Node) []*yaml.Node {
	mappings := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		mappings = value.Content
	}
	var pairs []*yaml.Node
	for _, mapping := range mappings {
		if mapping.Kind != yaml.MappingNode {
			e.faults.Errorf(e.at(mapping), "<< takes a mapping or a list of mappings")
			continue
		}
		pairs = append(pairs, mapping.Content...)
	}
	return pairs
}
