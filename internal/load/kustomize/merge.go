package kustomize

import (
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

const directive = "$patch"

// mergeValue applies a strategic merge patch as kustomize does for a kind whose schema it lacks: mappings
// merge, null deletes, and a list is replaced whole. For a deleted value it returns a Node that does not exist.
func mergeValue(base, patch yamldoc.Node) (merged yamldoc.Node, faults diag.List) {
	switch {
	case !patch.Exists():
		return merged, nil
	case base.Exists() && (base.IsMapping() != patch.IsMapping() || base.IsList() != patch.IsList()):
		faults.Errorf(patch.Position(), "this value is of another type than the one at %s that it patches",
			base.Position().FileLine())
		return base, faults
	case patch.IsList():
		if key := firstDirective(patch); key.Exists() {
			faults.Errorf(key.Position(),
				"%s in a list is not supported: a patch replaces the whole list; to change one item, use a JSON patch",
				key.Text())
		}
		return patch, faults
	case !patch.IsMapping():
		return patch, nil
	}
	switch how := patch.Get(directive); how.Text() {
	case "delete":
		return merged, nil
	case "replace":
		base = yamldoc.Node{}
	case "", "merge":
	default:
		faults.Errorf(how.Position(), "%s must be delete, replace or merge", directive)
	}
	merged, more := mergeFields(base, patch.Delete(directive))
	return merged, append(faults, more...)
}

func mergeFields(merged, patch yamldoc.Node) (_ yamldoc.Node, faults diag.List) {
	if !merged.Exists() {
		merged = yamldoc.NewMapping(patch.Position())
	}
	for _, field := range patch.Fields() {
		name := field.Key.Text()
		if isDirective(name) {
			faults.Errorf(field.Key.Position(), "%s is not supported; use a JSON patch", name)
			continue
		}
		old, _ := merged.Field(name)
		value, more := mergeValue(old.Value, field.Value)
		faults = append(faults, more...)
		switch {
		case !value.Exists():
			merged = merged.Delete(name)
		case old.Value.IsMapping():
			merged = merged.With(yamldoc.Field{Key: old.Key, Value: value})
		default:
			merged = merged.With(yamldoc.Field{Key: field.Key, Value: value})
		}
	}
	return merged, faults
}

func isDirective(key string) bool {
	name, _, _ := strings.Cut(key, "/")
	return slices.Contains([]string{directive, "$retainKeys", "$setElementOrder", "$deleteFromPrimitiveList"}, name)
}

// search returns the first key or value, at any depth, that is wanted.
func search(node yamldoc.Node, wanted func(node yamldoc.Node, isKey bool) bool) yamldoc.Node {
	if wanted(node, false) {
		return node
	}
	children := node.Items()
	for _, field := range node.Fields() {
		if wanted(field.Key, true) {
			return field.Key
		}
		children = append(children, field.Value)
	}
	for _, child := range children {
		if found := search(child, wanted); found.Exists() {
			return found
		}
	}
	return yamldoc.Node{}
}

func firstDirective(node yamldoc.Node) yamldoc.Node {
	return search(node, func(node yamldoc.Node, isKey bool) bool { return isKey && isDirective(node.Text()) })
}

func firstList(node yamldoc.Node) yamldoc.Node {
	return search(node, func(node yamldoc.Node, _ bool) bool { return node.IsList() })
}
