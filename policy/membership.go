package policy

import (
	"maps"
	"slices"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

// Repository is the pools of a config repository, sorted by name.
type Repository struct {
	Pools []*Pool
}

// Pool returns the pool of that name, or nil.
func (r *Repository) Pool(name string) *Pool {
	if i := slices.IndexFunc(r.Pools, func(p *Pool) bool { return p.Name == name }); i >= 0 {
		return r.Pools[i]
	}
	return nil
}

// PoolsOf returns the pools that claim a host or sandbox node. More than one
// means that the node must be held.
func (r *Repository) PoolsOf(node string, labels map[string]string) []*Pool {
	var pools []*Pool
	for _, pool := range r.Pools {
		if pool.Selects(node, labels) {
			pools = append(pools, pool)
		}
	}
	return byPrecedence(pools)
}

// TakesAll reports whether the pool has neither nodeSelector nor nodes. Every host
// and sandbox node joins such a pool, and no Node of a cluster does.
func (p *Pool) TakesAll() bool { return p.selector == nil && p.nodes == nil }

func (p *Pool) followsPrecedence() bool { return p.byRole || p.isOpenShift() }

// byPrecedence follows OpenShift: master beats one custom pool, which beats worker.
func byPrecedence(pools []*Pool) []*Pool {
	if len(pools) < 2 || slices.ContainsFunc(pools, func(p *Pool) bool { return !p.followsPrecedence() }) {
		return pools
	}
	pools = slices.DeleteFunc(pools, func(p *Pool) bool { return p.Name == roleWorker })
	if master := slices.IndexFunc(pools, func(p *Pool) bool { return p.Name == roleMaster }); master >= 0 && len(pools) == 2 {
		return pools[master : master+1]
	}
	return pools
}

// selector is a Kubernetes label selector.
type selector struct {
	MatchLabels      map[string]string         `yaml:"matchLabels"`
	MatchExpressions []yamldoc.At[requirement] `yaml:"matchExpressions"`
}

type requirement struct {
	Key      string   `yaml:"key"`
	Operator operator `yaml:"operator"`
	Values   []string `yaml:"values"`
}

type operator string

const (
	operatorIn           operator = "In"
	operatorNotIn        operator = "NotIn"
	operatorExists       operator = "Exists"
	operatorDoesNotExist operator = "DoesNotExist"
)

func (o *operator) UnmarshalText(text []byte) error {
	return oneOf(o, text, operatorIn, operatorNotIn, operatorExists, operatorDoesNotExist)
}

func labelSelector(key, value string) *selector {
	return &selector{MatchLabels: map[string]string{key: value}}
}

func (s *selector) isEmpty() bool { return len(s.MatchLabels)+len(s.MatchExpressions) == 0 }

func (s *selector) check() (faults diag.List) {
	for _, expression := range s.MatchExpressions {
		r := expression.Value
		switch takesValues := r.Operator == operatorIn || r.Operator == operatorNotIn; {
		case r.Key == "" || r.Operator == "":
			faults.Errorf(expression.Position, "an expression needs a key and an operator")
		case takesValues != (len(r.Values) > 0):
			faults.Errorf(expression.Position, "In and NotIn need values, and the other operators take none")
		}
	}
	return faults
}

// matches is false for a nil selector.
func (s *selector) matches(labels map[string]string) bool {
	if s == nil {
		return false
	}
	for key, want := range s.MatchLabels {
		if value, found := labels[key]; !found || value != want {
			return false
		}
	}
	for _, expression := range s.MatchExpressions {
		value, found := labels[expression.Value.Key]
		if !expression.Value.accepts(value, found) {
			return false
		}
	}
	return true
}

// accepts judges what a node has for the requirement's key.
func (r requirement) accepts(value string, found bool) bool {
	if len(r.Values) > 0 {
		found = found && slices.Contains(r.Values, value)
	}
	return found == (r.Operator == operatorIn || r.Operator == operatorExists)
}

// requirements gives the whole selector as expressions.
func (s *selector) requirements() []requirement {
	if s == nil {
		return nil
	}
	var all []requirement
	for _, key := range slices.Sorted(maps.Keys(s.MatchLabels)) {
		all = append(all, requirement{Key: key, Operator: operatorIn, Values: []string{s.MatchLabels[key]}})
	}
	for _, expression := range s.MatchExpressions {
		all = append(all, expression.Value)
	}
	return all
}

func (s *selector) equal(other *selector) bool {
	return (s == nil) == (other == nil) && slices.EqualFunc(s.requirements(), other.requirements(), func(a, b requirement) bool {
		return a.Key == b.Key && a.Operator == b.Operator && slices.Equal(a.Values, b.Values)
	})
}
