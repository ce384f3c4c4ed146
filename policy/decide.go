package policy

import (
	"cmp"
	"slices"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/render"
)

// Reason says why a change has its level.
type Reason string

// The reasons.
const (
	ByRule        Reason = "rule"
	NoRule        Reason = "noRule"
	AlwaysReboots Reason = "alwaysReboots"
	// FirstBoot changes are refused, unless the pool replaces its nodes for them.
	FirstBoot Reason = "firstBoot"
	// AlwaysReplaces is for every other change in a pool with replace.always.
	AlwaysReplaces Reason = "alwaysReplaces"
	// NewNodesOnly changes reach only new machines, and leave running nodes as they are.
	NewNodesOnly Reason = "newNodesOnly"
)

// Ruling is what one change asks for.
type Ruling struct {
	render.Change
	Level   disruption.Level
	Actions []disruption.Action
	Reason  Reason
	// Rule is the file and line of the rule, or "default"; "" if no rule applies.
	Rule string
}

// Decision is what a node must do for a set of changes.
type Decision struct {
	Level disruption.Level
	// Actions is empty if the level is Unchanged or Refused.
	Actions []disruption.Action
	Rulings []Ruling
}

// Decide gives the least disruptive actions that the pool's rules allow for
// the changes. owed are actions that a node has yet to run for an earlier change; they are merged in last.
func (p *Pool) Decide(changes []render.Change, owed ...disruption.Action) Decision {
	decision := Decision{Level: disruption.LevelOf(owed)}
	changedUnits := map[string]bool{}
	for _, change := range changes {
		ruling := p.rule(change)
		decision.Rulings = append(decision.Rulings, ruling)
		decision.Level = decision.Level.Max(ruling.Level)
		if unit := unitOf(change.Entry()); unit != "" {
			changedUnits[unit] = true
		}
	}
	if decision.Level == disruption.LevelUnchanged || decision.Level == disruption.LevelRefused {
		return decision
	}
	if decision.Level == disruption.LevelReplace {
		decision.Actions = []disruption.Action{{Type: disruption.Replace}}
		return decision
	}
	var lists [][]disruption.Action
	for _, ruling := range slices.SortedStableFunc(slices.Values(decision.Rulings), inActionOrder) {
		lists = append(lists, withDaemonReload(ruling.Actions, changedUnits))
	}
	decision.Actions = mergeActions(append(lists, owed))
	return decision
}

// inActionOrder puts files by path first, then units, then accounts.
func inActionOrder(a, b Ruling) int {
	first, _ := subjectOf(a.Kind)
	second, _ := subjectOf(b.Kind)
	return cmp.Or(cmp.Compare(first, second), a.Compare(b.Key))
}

// rule decides on one change.
func (p *Pool) rule(change render.Change) Ruling {
	only := func(action disruption.ActionType, reason Reason) Ruling {
		actions := []disruption.Action{{Type: action}}
		return Ruling{Change: change, Level: disruption.LevelOf(actions), Actions: actions, Reason: reason}
	}
	_, canHaveRule := subjectOf(change.Kind)
	rules := bestRules(p.rules, change.Entry())
	switch {
	case change.Kind.IsFirstBoot() && p.FirstBootChanges == FirstBootNewNodesOnly:
		return Ruling{Change: change, Level: disruption.LevelUnchanged, Reason: NewNodesOnly}
	case change.Kind.IsFirstBoot() && (p.FirstBootChanges == FirstBootReplace || p.Replace.Always):
		return only(disruption.Replace, FirstBoot)
	case change.Kind.IsFirstBoot():
		return Ruling{Change: change, Level: disruption.LevelRefused, Reason: FirstBoot}
	case p.Replace.Always:
		return only(disruption.Replace, AlwaysReplaces)
	case !canHaveRule:
		return only(disruption.Reboot, AlwaysReboots)
	case len(rules) == 0:
		return only(disruption.Reboot, NoRule)
	}
	// Load refuses rules that match an entry equally well and disagree, but it cannot see an entry
	// that is being removed. For such an entry, the actions of all those rules are run.
	var lists [][]disruption.Action
	for _, r := range rules {
		lists = append(lists, p.actionsOf(r, change))
	}
	actions := mergeActions(lists)
	return Ruling{
		Change:  change,
		Level:   disruption.LevelOf(actions),
		Actions: actions,
		Reason:  ByRule,
		Rule:    rules[0].source(),
	}
}

// actionsOf spells out a rule's actions for one change.
func (p *Pool) actionsOf(r *rule, change render.Change) []disruption.Action {
	var actions []disruption.Action
	if r.special && !registriesChangeIsSafe(change) {
		actions = append(actions, disruption.Action{Type: disruption.Drain})
	}
	for _, action := range r.actions {
		if action.Unit != "" || action.Type != disruption.Reload && action.Type != disruption.Restart {
			actions = append(actions, action)
			continue
		}
		units := unitsToActOn(unitOf(change.Entry()), p.Config)
		if len(units) == 0 {
			actions = append(actions, disruption.Action{Type: disruption.DaemonReload})
		}
		for _, unit := range units {
			actions = append(actions, disruption.Action{Type: action.Type, Unit: unit})
		}
	}
	return actions
}

// withDaemonReload makes sure that systemd has read a changed unit before it is restarted or reloaded.
func withDaemonReload(actions []disruption.Action, changedUnits map[string]bool) []disruption.Action {
	for i, action := range actions {
		if action.Type == disruption.DaemonReload {
			break
		}
		if changedUnits[action.Unit] || changedUnits[templateOf(action.Unit)] {
			return slices.Insert(slices.Clone(actions), i, disruption.Action{Type: disruption.DaemonReload})
		}
	}
	return actions
}
