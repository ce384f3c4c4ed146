package policy

import (
	"path"
	"slices"
	"sync"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/policy/infer"
	"github.com/simmer-gitops/simmer/policy/osfiles"
	"github.com/simmer-gitops/simmer/render"
)

// changeSet is some changes that lead to a pool's config.
type changeSet struct {
	pool    *Pool
	changes []render.Change
	// analysis is made at its first use, since it takes time in proportion to the whole config.
	analysis func() *infer.Analysis
	units    map[render.Key][]infer.Unit
}

func (p *Pool) changeSet(changes []render.Change) *changeSet {
	return &changeSet{
		pool:     p,
		changes:  changes,
		analysis: sync.OnceValue(func() *infer.Analysis { return infer.Analyze(p.os(), p.Config, changes) }),
		units:    map[render.Key][]infer.Unit{},
	}
}

// os is the operating system that the pool's configs are written for.
func (p *Pool) os() osfiles.OS {
	system := osfiles.FedoraCoreOS
	for _, source := range p.input.Sources {
		if source.Variant == "flatcar" {
			return osfiles.Flatcar
		}
		if source.IsOpenShift() {
			system = osfiles.RHELCoreOS
		}
	}
	return system
}

// unitsOf returns the units that a changed entry defines, extends or enables.
func (s *changeSet) unitsOf(key render.Key) []infer.Unit {
	units, known := s.units[key]
	if known || !mayDefineUnits(key) {
		return units
	}
	units = s.analysis().Units(key)
	// The analysis knows no unit for a drop-in whose quadlet comes with the OS, but a rule can still act on it.
	// It knows none for a removed slice either, whose stop would end the services in it.
	named := unitByName(key)
	switch {
	case isTemplate(named):
		units = slices.DeleteFunc(units, s.staysOff)
	case len(units) == 0 && named != "" && !isDropinPrefix(named) && path.Ext(named) != ".slice":
		units = []infer.Unit{{Name: named}}
	}
	s.units[key] = units
	return units
}

// staysOff reports whether a unit is switched off before and after the change. Its template's rule must not start it.
func (s *changeSet) staysOff(unit infer.Unit) bool {
	entry := s.pool.Config.Lookup(render.Key{Kind: render.KindUnit, Name: unit.Name})
	return !unit.Off && unit.User == "" && entry != nil && isSwitchedOff(entry.Unit)
}

// unitID names a unit in the systemd of the system or of a user.
type unitID struct{ name, user string }

func idOf(unit infer.Unit) unitID { return unitID{unit.Name, unit.User} }

func actedOn(action disruption.Action) unitID { return unitID{action.Unit, action.User} }

func (id unitID) action(actionType disruption.ActionType) disruption.Action {
	return disruption.Action{Type: actionType, Unit: id.name, User: id.user}
}

// changedUnits returns the units and templates that systemd has to read again.
func (s *changeSet) changedUnits() map[unitID]bool {
	changed := map[unitID]bool{}
	for _, change := range s.changes {
		for _, unit := range s.unitsOf(change.Key) {
			changed[idOf(unit)] = true
		}
		named := unitByName(change.Key)
		if isTemplate(named) {
			changed[unitID{name: named}] = true
		}
	}
	return changed
}

// WithUnknownOld returns changes as they are for a node that may have anything in the place of each entry.
// It leaves out those that remove an entry.
func WithUnknownOld(changes []render.Change) []render.Change {
	var unknown []render.Change
	for _, change := range changes {
		if change.New != nil {
			unknown = append(unknown, render.Change{Key: change.Key, Op: render.Modified, New: change.New})
		}
	}
	return unknown
}
