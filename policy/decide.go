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
	// NewNodesOnly changes pass running nodes by.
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
// the changes. Actions that a node still owes are merged in last.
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

func (p *Pool) rule(change render.Change) Ruling {
	ruling := Ruling{Change: change, Level: disruption.LevelReboot, Actions: []disruption.Action{{Type: disruption.Reboot}}}
	_, ruled := subjectOf(change.Kind)
	rules := bestRules(p.rules, change.Entry())
	switch {
	case change.Kind.IsFirstBoot() && p.FirstBootChanges == FirstBootNewNodesOnly:
		return Ruling{Change: change, Level: disruption.LevelUnchanged, Reason: NewNodesOnly}
	case change.Kind.IsFirstBoot() && (p.FirstBootChanges == FirstBootReplace || p.Replace.Always):
		return Ruling{Change: change, Level: disruption.LevelReplace, Actions: []disruption.Action{{Type: disruption.Replace}}, Reason: FirstBoot}
	case change.Kind.IsFirstBoot():
		return Ruling{Change: change, Level: disruption.LevelRefused, Reason: FirstBoot}
	case p.Replace.Always:
		return Ruling{Change: change, Level: disruption.LevelReplace, Actions: []disruption.Action{{Type: disruption.Replace}}, Reason: AlwaysReplaces}
	case !ruled:
		ruling.Reason = AlwaysReboots
	case len(rules) == 0:
		ruling.Reason = NoRule
	default:
		// Load refuses a conflicting tie over an entry that it sees. Over a removed one, all the rules count.
		var lists [][]disruption.Action
		for _, r := range rules {
			lists = append(lists, p.actionsOf(r, change))
		}
		ruling.Actions = mergeActions(lists)
		ruling.Level, ruling.Reason, ruling.Rule = disruption.LevelOf(ruling.Actions), ByRule, rules[0].source()
	}
	return ruling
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
		units := runnable(unitOf(change.Entry()), p.Config)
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
