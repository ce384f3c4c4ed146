package yamldoc

import (
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/simmer-gitops/simmer/diag"
)

// Limits on one file, with its aliases expanded.
const (
	MaxFileSize = 4 << 20
	maxValues   = 200_000
	maxText     = 2 * MaxFileSize
	maxDepth    = 100
)

// expander copies documents into plain trees, with no alias or merge key.
type expander struct {
	file         string
	values, text int
	faults       diag.List
	tooLarge     bool
}

func newExpander(file string) *expander { return &expander{file: file} }

// document returns the root as it is if it passes a limit, so that its kind can still be read.
func (e *expander) document(root *yaml.Node) (*yaml.Node, diag.List) {
	e.faults, e.tooLarge = nil, false
	expanded := e.expand(root, 0)
	if e.tooLarge {
		return root, e.faults[len(e.faults)-1:]
	}
	return expanded, e.faults.Sorted()
}

func (e *expander) at(n *yaml.Node) diag.Position { return Node{file: e.file, yaml: n}.Position() }

func (e *expander) withinLimits(n *yaml.Node, depth int) bool {
	e.values++
	e.text += len(n.Value)
	switch {
	case e.tooLarge:
	case depth > maxDepth:
		e.faults.Errorf(e.at(n), "values are nested deeper than the limit of %d, or an alias refers to itself", maxDepth)
	case e.values > maxValues || e.text > maxText:
		e.faults.Errorf(e.at(n), "with its aliases expanded the file passes the limit of %d values or %d MiB; use fewer aliases or split it", maxValues, maxText>>20)
	default:
		return true
	}
	e.tooLarge = true
	return false
}

func (e *expander) expand(n *yaml.Node, depth int) *yaml.Node {
	if !e.withinLimits(n, depth) {
		return &yaml.Node{}
	}
	if n.Kind == yaml.AliasNode {
		return e.expand(n.Alias, depth+1)
	}
	if n.Tag != "" && n.Tag != "!" && !strings.HasPrefix(n.Tag, "!!") {
		e.faults.Errorf(e.at(n), "the YAML tag %s is not supported; write the value itself", n.Tag)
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
			e.faults.Errorf(e.at(key), "%q is already set on line %d; keep one of the two", key.Value, first.Line)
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
