package machine

import (
	"errors"
	"slices"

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
	// id has the name as the config gives it, and name has the node's name filled in.
	id   unitID
	name unitfile.Name
	// entry is that of the new config, if it has one.
	entry *render.Entry
	// These say what the assignment does.
	written, reloads, starts, reboots bool
	changes                           unitChanges
	state                             UnitState
	// before and after are the unit's files as they are, and as they will be.
	before, after unitfile.Unit
	// fileIsManaged is set if the file that the unit comes from now is the old config's.
	fileIsManaged bool
}

// hasAction reports whether an action needs the unit. Stop and TryRestart do nothing on a machine that lacks it.
func (f unitFacts) hasAction() bool { return f.reloads || f.starts }

func (f unitFacts) touchedUnit() touchedUnit {
	declaredMasked := f.entry != nil && isTrue(f.entry.Unit.Mask)
	return touchedUnit{
		Name:    f.id.name,
		User:    f.id.user,
		Existed: f.state.Exists && !f.state.Masked,
		Ran:     f.state.running(),
		Removed: f.isRemoved(),
		Masked:  f.after.Masked && (!f.before.Masked || declaredMasked),
		Enabled: f.entry != nil && isTrue(f.entry.Unit.Enabled),

		MustLoad:   f.mustLoad(),
		WasInvalid: f.state.Invalid,
		Quadlet:    f.changes.quadletOf(f.name),
		Finished:   f.state.Started && f.state.ActiveState == "inactive",
		Invocation: f.state.Invocation,

		WasIdle:     f.state.idle(),
		Oneshot:     f.state.Oneshot,
		Conditional: f.after.IsConditional(),
	}
}

// mustLoad reports whether it is a fault of the new config if systemd cannot load the unit. A drop-in for a unit that
// the machine does not have is none, and neither is disabling a unit that was broken already.
func (f unitFacts) mustLoad() bool {
	switch {
	case f.changes.quadletOf(f.name) != "":
		return true
	case f.state.Invalid && f.before.SameSettings(f.after):
		return f.entry != nil && isTrue(f.entry.Unit.Enabled)
	case f.changes.extensions && f.after.IsVendors():
		// It can leave with its extension.
		return false
	default:
		return f.after.Path != "" || slices.Contains(f.changes.written.own, f.name)
	}
}

func (f unitFacts) isRemoved() bool {
	leavesConfig := f.entry == nil && f.written
	switch {
	case f.changes.quadletOf(f.name) != "":
		return false
	case containsUnit(f.changes.removed, f.name):
		// A unit's file can take the place of a quadlet.
		return f.after.Path == ""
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
	generated := f.changes.quadletOf(f.name) != "" || f.changes.extensions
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
