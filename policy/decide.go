package policy

import (
	"cmp"
	"slices"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/render"
)

// Decision is what a node must do for a set of changes.
type Decision struct {
	Level disruption.Level
	// Actions is empty if the level is Unchanged or Refused.
	Actions []disruption.Action
	// Why has a line for each action. It is kept apart from them, as a reason is no part of a change's identity.
	Why     map[disruption.Action]string
	Rulings []Ruling
	// ByOperator is set if OpenShift's operator makes the change, and not Simmer.
	ByOperator bool
}

// Decide gives the least disruptive actions for the changes: those of the pool's rules, and for the entries that no
// rule covers, those that the pool's WithoutRule asks for. owed are actions that a node has yet to run for an earlier
// change; they are merged in last.
func (p *Pool) Decide(changes []render.Change, owed ...disruption.Action) Decision {
	set := p.changeSet(changes)
	rulings := set.applyRules()
	var inferred []disruption.Step
	if p.WithoutRule == WithoutRuleInfer {
		inferred = set.infer(rulings)
	}
	set.noteIneffective(rulings)
	decision := Decision{Level: disruption.LevelOf(owed), Rulings: rulings}
	for _, ruling := range rulings {
		decision.Level = decision.Level.Max(ruling.Level)
	}
	switch decision.Level {
	case disruption.LevelUnchanged, disruption.LevelRefused:
		return decision
	case disruption.LevelReboot, disruption.LevelReplace:
		decision.Actions = []disruption.Action{{Type: disruption.ActionType(decision.Level)}}
		decision.Why = reasonsFor(rulings)
	default:
		decision.Actions, decision.Why = set.combine(rulings, inferred, owed)
		decision.Level = decision.Level.Max(disruption.LevelOf(decision.Actions))
	}
	for _, action := range owed {
		decision.Why[action] = cmp.Or(decision.Why[action], "an earlier change failed, and left this undone")
	}
	return decision
}

// ApplyRules gives each change its ruling by the rules alone. One that no rule covers has the reason NoRule.
func (p *Pool) ApplyRules(changes []render.Change) []Ruling { return p.changeSet(changes).applyRules() }

// reasonsFor explains each action of the rulings by the first ruling that calls for it.
func reasonsFor(rulings []Ruling) map[disruption.Action]string {
	why := map[disruption.Action]string{}
	for _, ruling := range rulings {
		for _, action := range ruling.Actions {
			if why[action] == "" {
				why[action] = ruling.explain()
			}
		}
	}
	return why
}

// inActionOrder puts files by path first, then units, then accounts.
func inActionOrder(rulings []Ruling) []Ruling {
	return slices.SortedStableFunc(slices.Values(rulings), func(a, b Ruling) int {
		first, _ := subjectOf(a.Kind)
		second, _ := subjectOf(b.Kind)
		return cmp.Or(cmp.Compare(first, second), a.Compare(b.Key))
	})
}
