package policy

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

// selectorSpec is a Kubernetes label selector as it is written, with the line of each expression.
type selectorSpec struct {
	MatchLabels      map[string]string            `yaml:"matchLabels"`
	MatchExpressions []yamldoc.At[expressionSpec] `yaml:"matchExpressions"`
}

type expressionSpec struct {
	Key      string   `yaml:"key"`
	Operator operator `yaml:"operator"`
	Values   []string `yaml:"values"`
}

// operator is the library's operator, read from its name in a manifest.
type operator selection.Operator

func (o *operator) UnmarshalText(text []byte) error {
	var name string
	err := oneOf(&name, text, "In", "NotIn", "Exists", "DoesNotExist")
	*o = map[string]operator{
		"In":           operator(selection.In),
		"NotIn":        operator(selection.NotIn),
		"Exists":       operator(selection.Exists),
		"DoesNotExist": operator(selection.DoesNotExist),
	}[name]
	return err
}

func (s selectorSpec) check() (faults diag.List) {
	for _, written := range s.MatchExpressions {
		expression := written.Value
		op := selection.Operator(expression.Operator)
		takesValues := op == selection.In || op == selection.NotIn
		switch {
		case expression.Key == "" || op == "":
			faults.Errorf(written.Position, "an expression needs a key and an operator")
		case takesValues != (len(expression.Values) > 0):
			faults.Errorf(written.Position, "In and NotIn need values, and the other operators take none")
		}
	}
	return faults
}

func (s selectorSpec) selector() labels.Selector {
	var requirements labels.Requirements
	for _, key := range slices.Sorted(maps.Keys(s.MatchLabels)) {
		requirements = append(requirements, newRequirement(key, selection.In, s.MatchLabels[key]))
	}
	for _, written := range s.MatchExpressions {
		expression := written.Value
		op := selection.Operator(expression.Operator)
		requirements = append(requirements, newRequirement(expression.Key, op, expression.Values...))
	}
	return labels.NewSelector().Add(requirements...)
}

// selectorOr returns the selector that a field holds, or the fallback if the field is not set.
func selectorOr(field yamldoc.At[selectorSpec], fallback labels.Selector) labels.Selector {
	if !field.IsSet() {
		return fallback
	}
	return field.Value.selector()
}

// newRequirement accepts any key and values, because the labels of hosts and sandboxes need not be valid in
// Kubernetes ("rack: Row 3"). The library returns a working requirement along with its complaints about them.
func newRequirement(key string, op selection.Operator, values ...string) labels.Requirement {
	requirement, _ := labels.NewRequirement(key, op, values)
	return *requirement
}

// requirementsOf is empty for a nil selector.
func requirementsOf(selector labels.Selector) labels.Requirements {
	if selector == nil {
		return nil
	}
	requirements, _ := selector.Requirements()
	return requirements
}

// sameSelector reports whether two selectors, which may be nil, have the same requirements.
func sameSelector(a, b labels.Selector) bool {
	return (a == nil) == (b == nil) && slices.EqualFunc(requirementsOf(a), requirementsOf(b), labels.Requirement.Equal)
}
