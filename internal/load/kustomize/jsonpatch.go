package kustomize

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

type operation string

const (
	opAdd     operation = "add"
	opRemove  operation = "remove"
	opReplace operation = "replace"
	opMove    operation = "move"
	opCopy    operation = "copy"
	opTest    operation = "test"
)

// maxSteps bounds how deep operations can nest a value at a time.
const maxSteps = 100

// applyOperation applies one operation of a JSON patch (RFC 6902), and also returns the value that it put in.
func applyOperation(root, written yamldoc.Node) (patched, added yamldoc.Node, err error) {
	op := operation(written.Get("op").Text())
	if !slices.Contains([]operation{opAdd, opRemove, opReplace, opMove, opCopy, opTest}, op) {
		return root, added, errors.New("op must be add, remove, replace, move, copy or test")
	}
	path, err := parsePointer(written, "path")
	if err != nil {
		return root, added, err
	}
	value, hasValue := written.Field("value")
	added = value.Value
	switch {
	case op == opRemove:
	case op == opMove || op == opCopy:
		root, added, err = take(root, written, op)
		if err != nil {
			return root, added, err
		}
		op = opAdd
	case !hasValue:
		return root, added, fmt.Errorf("%s needs a value", op)
	case op == opTest:
		if found, _ := path.get(root); !found.Equal(added) {
			err = fmt.Errorf("the test of %s failed", path.text)
		}
		return root, added, err
	}
	patched, err = path.edit(root, path.steps, op, added)
	return patched, added, err
}

// take returns the value that a move or copy starts from.
func take(root, written yamldoc.Node, op operation) (rest, value yamldoc.Node, err error) {
	from, err := parsePointer(written, "from")
	if err != nil {
		return root, value, err
	}
	value, found := from.get(root)
	switch {
	case !found:
		err = from.missing()
	case op == opMove:
		root, err = from.edit(root, from.steps, opRemove, value)
	}
	return root, value, err
}

type pointer struct {
	text  string
	steps []string
}

func parsePointer(written yamldoc.Node, field string) (pointer, error) {
	p := pointer{text: written.Get(field).Text()}
	if !strings.HasPrefix(p.text, "/") || strings.Count(p.text, "/") > maxSteps {
		return p, fmt.Errorf("%s must start with / and have at most %d parts, such as /spec/paused", field, maxSteps)
	}
	for step := range strings.SplitSeq(p.text[1:], "/") {
		p.steps = append(p.steps, strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~"))
	}
	return p, nil
}

func (p pointer) missing() error {
	return fmt.Errorf("it has no %s; list items count from 0, and a / in a key is written ~1", p.text)
}

func (p pointer) get(node yamldoc.Node) (_ yamldoc.Node, found bool) {
	for _, step := range p.steps {
		if index, err := strconv.Atoi(step); node.IsList() && err == nil && index >= 0 {
			node, found = node.Item(index)
		} else {
			var field yamldoc.Field
			field, found = node.Field(step)
			node = field.Value
		}
	}
	return node, found
}

// edit adds, replaces or removes the value at steps below node.
func (p pointer) edit(node yamldoc.Node, steps []string, op operation, value yamldoc.Node) (yamldoc.Node, error) {
	step, isLast := steps[0], len(steps) == 1
	if node.IsList() {
		return p.editList(node, steps, op, value)
	}
	field, found := node.Field(step)
	switch {
	// As in kustomize, replace also adds a key that is missing.
	case !node.IsMapping(), !found && (!isLast || op == opRemove):
		return node, p.missing()
	case isLast && op == opRemove:
		return node.Delete(step), nil
	case isLast:
		return node.Set(value, step), nil
	}
	inner, err := p.edit(field.Value, steps[1:], op, value)
	return node.With(yamldoc.Field{Key: field.Key, Value: inner}), err
}

func (p pointer) editList(list yamldoc.Node, steps []string, op operation, value yamldoc.Node) (yamldoc.Node, error) {
	length := len(list.Items())
	isLast := len(steps) == 1
	index, err := strconv.Atoi(steps[0])
	if steps[0] == "-" {
		index, err = length, nil
	}
	switch {
	case err != nil || index < 0 || index > length:
		return list, p.missing()
	case isLast && op == opAdd:
		return list.Splice(index, index, value), nil
	case index == length:
		return list, p.missing()
	case isLast && op == opRemove:
		return list.Splice(index, index+1), nil
	case !isLast:
		item, _ := list.Item(index)
		value, err = p.edit(item, steps[1:], op, value)
	}
	return list.Splice(index, index+1, value), err
}
