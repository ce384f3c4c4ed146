package infer

import (
	"slices"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/load/unitgraph"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/render"
)

// Unit is a unit that a changed entry defines, extends or enables. It is never a template.
type Unit struct {
	Name string
	// User is as in disruption.Action.
	User string
	// Removed is set if the unit's file or quadlet goes. A node stops such a unit, whatever the rule.
	Removed bool
	// Off is set if the unit is removed or masked, or if a boot would have started it before and will not now.
	Off bool
	// Why says what has happened to it, as in "web.service is removed (web.bu:3)".
	Why string
}

// Units returns the units that a changed entry defines, extends or enables, sorted.
func (a *Analysis) Units(key render.Key) []Unit {
	var units []Unit
	for _, id := range a.unitsOf(key) {
		old, next := a.versions(id)
		if next.IsTemplate() {
			continue
		}
		unit := Unit{Name: string(id.Name), User: id.User, Removed: !next.Masked && !exists(old, next)}
		if next.Is(".slice") && unit.Removed {
			// Its services go on in one that systemd makes by itself.
			continue
		}
		notStarted := bootAfter(old, next) == unitgraph.NotStarted
		unit.Off = !exists(old, next) || notStarted && bootBefore(old, next) != unitgraph.NotStarted
		why := cause{what: unit.Name + " has changed", at: next.Origin}
		if change, changed := a.changes[key]; changed {
			why.at = change.Entry().Origin()
		}
		if unit.Off {
			why.what = decideStop(old, next).what
		}
		unit.Why = why.line("")
		units = append(units, unit)
	}
	return units
}

// Propagated returns the units of the config that systemd stops or restarts along with those in some actions, as
// further steps, with those that start again what must not stay down.
func (a *Analysis) Propagated(actions []disruption.Action) []disruption.Step {
	p := newPlanner(a)
	p.followsRules = true
	named := map[disruption.Action]bool{}
	carried := []disruption.ActionType{disruption.Stop, disruption.Restart, disruption.TryRestart}
	for _, action := range actions {
		named[disruption.Action{Unit: action.Unit, User: action.User}] = true
		if slices.Contains(carried, action.Type) {
			p.carryAlong(carry{unitgraph.ID{User: action.User, Name: unitfile.Name(action.Unit)}, action.Type})
		}
	}
	var steps []disruption.Step
	for _, step := range p.schedule.steps() {
		if !named[disruption.Action{Unit: step.Unit, User: step.User}] {
			steps = append(steps, step.Step)
		}
	}
	return steps
}
