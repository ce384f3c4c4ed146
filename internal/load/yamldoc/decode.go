package yamldoc

import (
	"encoding"
	"maps"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/simmer-gitops/simmer/diag"
)

// At is a decoded value that knows where it was written.
type At[T any] struct {
	Value    T
	Position diag.Position
}

// IsSet reports whether the document gave the value.
func (a At[T]) IsSet() bool { return a.Position.Line > 0 }

// Or returns the value if it is set, else the fallback.
func (a At[T]) Or(fallback T) T {
	if a.IsSet() {
		return a.Value
	}
	return fallback
}

func (a *At[T]) locate(position diag.Position) reflect.Value {
	a.Position = position
	return reflect.ValueOf(&a.Value).Elem()
}

type locatable interface {
	locate(diag.Position) reflect.Value
}

// Decode fills target from n by its `yaml` tags, and reports every unknown field
// and every value of the wrong type. A field of type Node takes any value.
func Decode[T any](n Node, target *T) diag.List {
	d := decoder{unknown: namedUnknownField}
	d.decode(n, reflect.ValueOf(target).Elem(), "the document")
	return d.faults
}

// DecodeConfig is Decode for a document that holds the contents of files. A wrong indent can turn
// such contents into keys, so its messages quote an unknown key only if that resembles a known field.
func DecodeConfig[T any](n Node, target *T) diag.List {
	d := decoder{unknown: UnknownField}
	d.decode(n, reflect.ValueOf(target).Elem(), "the document")
	return d.faults
}

type decoder struct {
	faults diag.List
	// unknown gives the message for a key that is none of the known ones.
	unknown func(key string, known []string) string
}

func (d *decoder) decode(n Node, v reflect.Value, name string) {
	if !n.Exists() {
		return
	}
	switch target := v.Addr().Interface().(type) {
	case *Node:
		*target = n
		return
	case locatable:
		d.decode(n, target.locate(n.Position()), name)
		return
	case encoding.TextUnmarshaler:
		if d.expect(n, yaml.ScalarNode, name, "a single value") {
			if err := target.UnmarshalText([]byte(n.Text())); err != nil {
				d.faults.Errorf(n.Position(), "%s: %v", name, err)
			}
		}
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		d.decodeStruct(n, v, name)
	case reflect.Map:
		d.decodeMap(n, v, name)
	case reflect.Slice:
		d.decodeList(n, v, name)
	case reflect.Bool:
		if n.yaml.Decode(v.Addr().Interface()) != nil {
			d.faults.Errorf(n.Position(), "%s must be true or false", name)
		}
	default:
		if d.expect(n, yaml.ScalarNode, name, "a single value") {
			v.SetString(n.Text())
		}
	}
}

func (d *decoder) expect(n Node, kind yaml.Kind, name, what string) bool {
	if !n.is(kind) {
		d.faults.Errorf(n.Position(), "%s must be %s", name, what)
	}
	return n.is(kind)
}

func (d *decoder) decodeStruct(n Node, v reflect.Value, name string) {
	if !d.expect(n, yaml.MappingNode, name, "a mapping") {
		return
	}
	known := map[string][]int{}
	for _, field := range reflect.VisibleFields(v.Type()) {
		if tag := field.Tag.Get("yaml"); tag != "" {
			known[tag] = field.Index
		}
	}
	for _, field := range n.Fields() {
		key := field.Key.Text()
		if index, ok := known[key]; ok {
			d.decode(field.Value, v.FieldByIndex(index), key)
		} else {
			d.faults.Errorf(field.Key.Position(), "%s", d.unknown(key, slices.Sorted(maps.Keys(known))))
		}
	}
}

func (d *decoder) decodeList(n Node, v reflect.Value, name string) {
	if !d.expect(n, yaml.SequenceNode, name, "a list") {
		return
	}
	items := n.Items()
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if !item.Exists() {
			d.faults.Errorf(item.Position(), "an item of %s is empty; fill it in or remove it", name)
		}
		d.decode(item, v.Index(i), "an item of "+name)
	}
}

func (d *decoder) decodeMap(n Node, v reflect.Value, name string) {
	if !d.expect(n, yaml.MappingNode, name, "a mapping") {
		return
	}
	v.Set(reflect.MakeMap(v.Type()))
	for _, field := range n.Fields() {
		value := reflect.New(v.Type().Elem()).Elem()
		d.decode(field.Value, value, QuoteKey(field.Key.Text()))
		v.SetMapIndex(reflect.ValueOf(field.Key.Text()), value)
	}
}
