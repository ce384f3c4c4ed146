package machine

import (
	"errors"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/render"
)

var (
	errNoUnit       = errors.New("the node has no such unit; correct its name, or give its contents")
	errMasked       = errors.New("the unit is masked on the node; set mask: false, or change the rule")
	errCannotReload = errors.New("the unit cannot reload; give it ExecReload=, or use Restart in the rule")
)

// unitFacts are what decides how a change treats one unit.
type unitFacts struct {
	// declared is the name as the config gives it, and name has the node's name filled in.
	declared string
	name     unitfile.Name
	// entry is that of the new config, if it has one.
	entry *render.Entry
	// These say what the assignment does.
	written, reloads, restarts, reboots bool
	changes                             unitChanges
	state                               UnitState
	// before and after are the unit's files as they are, and as they will be.
	before, after unitfile.Unit
	// fileIsManaged is set if the file that the unit comes from now is the old config's.
	fileIsManaged bool
}

func (f unitFacts) hasAction() bool { return f.reloads || f.restarts }

func (f unitFacts) touchedUnit() touchedUnit {
	declaredMasked := f.entry != nil && isTrue(f.entry.Unit.Mask)
	return touchedUnit{
		Name:    f.declared,
		Existed: f.state.Exists && !f.state.Masked,
		Ran:     f.state.running(),
		Removed: f.isRemoved(),
		Masked:  f.after.Masked && (!f.before.Masked || declaredMasked),
		Enabled: f.entry != nil && isTrue(f.entry.Unit.Enabled),
	}
}

func (f unitFacts) isRemoved() bool {
	leavesConfig := f.entry == nil && f.written
	switch {
	case containsUnit(f.changes.arriving, f.name):
		return false
	case containsUnit(f.changes.removed, f.name):
		return true
	case !leavesConfig:
		return false
	case f.name != f.name.Template() && f.fileIsManaged:
		// An instance goes with its entry if the template is the config's own.
		return true
	default:
		return (!f.state.Exists || f.before.Masked) && f.after.Path == ""
	}
}

// willBeMasked also holds for a mask that is in none of the files, such as one in /run.
func (f unitFacts) willBeMasked() bool { return f.after.Masked || f.state.Masked && !f.before.Masked }

// checkActions fails if the unit will not be able to do what the change asks of it.
func (f unitFacts) checkActions(unit touchedUnit) error {
	if unit.leaves() {
		return nil
	}
	// What a quadlet or a system extension brings cannot be seen until systemd has loaded it.
	generated := containsUnit(f.changes.arriving, f.name) || f.changes.extensions
	exists := f.state.Exists || f.after.Path != "" || generated
	mustExist := f.hasAction() || unit.Enabled && !f.reboots
	canReload := f.state.CanReload || f.after.CanReload() || generated
	switch {
	case mustExist && !exists:
		return errNoUnit
	case f.hasAction() && f.willBeMasked():
		return errMasked
	case f.reloads && !canReload:
		return errCannotReload
	}
	return nil
}
