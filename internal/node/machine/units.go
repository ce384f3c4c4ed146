package machine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

var (
	errNoUnit       = errors.New("the node has no such unit; correct its name, or give its contents")
	errMasked       = errors.New("the unit is masked on the node; set mask: false, or change the rule")
	errCannotReload = errors.New("the unit cannot reload; give it ExecReload=, or use Restart in the rule")
)

// touchedUnit is a unit that a change acts on, writes or removes.
type touchedUnit struct {
	// Name is as the config gives it.
	Name string `json:"name"`
	// Existed and Ran say whether it could be started, and was active, before the change.
	Existed bool `json:"existed,omitempty"`
	Ran     bool `json:"ran,omitempty"`
	// Removed and Masked say why it cannot run afterwards.
	Removed bool `json:"removed,omitempty"`
	Masked  bool `json:"masked,omitempty"`
	// Enabled is set if the new config has it started at boot.
	Enabled bool `json:"enabled,omitempty"`
}

func (u touchedUnit) leaves() bool { return u.Removed || u.Masked }

// isGone reports whether the unit cannot run on the new config or, in a rollback, on the old one.
func (u touchedUnit) isGone(rollingBack bool) bool {
	if rollingBack {
		return !u.Existed
	}
	return u.leaves()
}

// unitChanges is what a plan does to the files that units come from.
type unitChanges struct {
	removed, arriving []unitfile.Name
	// extensions is set if system extensions change, which can bring any unit.
	extensions bool
}

func names(list []unitfile.Name, name unitfile.Name) bool {
	return slices.Contains(list, name) || slices.Contains(list, name.Template())
}

// removedUnitFiles lists the units whose only file the plan removes.
func (p *planner) removedUnitFiles() ([]unitfile.Name, error) {
	dir, _, err := p.unplanned().reach(rootfs.Follow, unitfile.Dir)
	if err != nil {
		return nil, err
	}
	var removed []unitfile.Name
	for _, at := range slices.Sorted(maps.Keys(p.planned)) {
		name := unitfile.Name(path.Base(at))
		if path.Dir(at) != dir || !name.Valid() || p.planned[at].Kind != rootfs.Absent {
			continue
		}
		before, errBefore := unitfile.Load(p.unplanned(), name)
		after, errAfter := unitfile.Load(p.view, name)
		if err := errors.Join(errBefore, errAfter); err != nil {
			return nil, err
		}
		if before.Name == name && before.Path != "" && after.Path == "" {
			removed = append(removed, name)
		}
	}
	return removed, nil
}

func (p *planner) unitChanges(edits []edit) (unitChanges, error) {
	removed, err := p.removedUnitFiles()
	if err != nil {
		return unitChanges{}, err
	}
	changes := unitChanges{removed: removed}
	var quadlets []unitfile.Name
	for _, e := range edits {
		if within(e.Path, "/etc/extensions") || within(e.Path, "/var/lib/extensions") {
			changes.extensions = true
		}
		if !within(e.Path, node.QuadletDir) || within(e.Path, node.QuadletDir+"/users") {
			continue
		}
		for tree, list := range map[*view]*[]unitfile.Name{p.unplanned(): &quadlets, p.view: &changes.arriving} {
			text, found, err := tree.Text(e.Path)
			if err != nil {
				return unitChanges{}, about(e.Key, err)
			}
			if name := unitfile.FromQuadlet(e.Path, text); found && name.Valid() {
				*list = append(*list, name)
			}
		}
	}
	for _, name := range quadlets {
		if !names(changes.arriving, name) {
			changes.removed = append(changes.removed, name)
		}
	}
	return changes, nil
}

func touchesUnitFiles(edits []edit) bool {
	return slices.ContainsFunc(edits, func(e edit) bool { return node.IsUnitFile(e.Path) })
}

// planUnits records the touched units, and checks that each can do its actions.
func (r *run) planUnits(ctx context.Context, p *planner) error {
	changes, err := p.unitChanges(r.journal.Edits)
	if err != nil {
		return err
	}
	a := &r.journal.Assignment
	var touched []string
	for _, action := range a.Actions {
		touched = append(touched, action.Unit)
	}
	for _, key := range a.Write {
		if key.Kind == render.KindUnit && writes(a, key) {
			touched = append(touched, key.Name)
		}
	}
	for _, name := range changes.removed {
		if !slices.ContainsFunc(touched, func(t string) bool { return render.FillName(t, r.node) == string(name) }) {
			touched = append(touched, string(name))
		}
	}
	for _, name := range without(distinct(touched), []string{""}) {
		if err := r.planUnit(ctx, p, changes, name); err != nil {
			return about(render.Key{Kind: render.KindUnit, Name: name}, err)
		}
	}
	return nil
}

// planUnit records one touched unit, given its name as the config has it.
func (r *run) planUnit(ctx context.Context, p *planner, changes unitChanges, declared string) error {
	a := &r.journal.Assignment
	key := render.Key{Kind: render.KindUnit, Name: declared}
	f := unitFacts{
		declared: declared,
		name:     unitfile.Name(render.FillName(declared, r.node)),
		entry:    a.To.Lookup(key),
		written:  writes(a, key),
		reloads:  slices.Contains(a.Actions, disruption.Action{Type: disruption.Reload, Unit: declared}),
		restarts: slices.Contains(a.Actions, disruption.Action{Type: disruption.Restart, Unit: declared}),
		reboots:  r.journal.reboots(),
		changes:  changes,
	}
	if f.name.IsTemplate() && !f.hasAction() {
		return nil
	}
	var err, errBefore, errAfter error
	f.state, err = r.system.Unit(ctx, string(f.name))
	if err != nil {
		return err
	}
	f.before, errBefore = unitfile.Load(p.unplanned(), f.name)
	f.after, errAfter = unitfile.Load(p.view, f.name)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return err
	}
	f.fileIsManaged = len(p.current.Paths[f.before.Path].Owners) > 0

	unit := f.touchedUnit()
	r.journal.Units = append(r.journal.Units, unit)
	return f.checkActions(unit)
}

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
	case names(f.changes.arriving, f.name):
		return false
	case names(f.changes.removed, f.name):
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
	generated := names(f.changes.arriving, f.name) || f.changes.extensions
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

// stopRemoved stops units while the files that they need to stop are still there.
func (r *run) stopRemoved(ctx context.Context, own bool) error {
	for _, unit := range r.journal.Units {
		if unit.Removed && node.IsSimmerUnit(unit.Name) == own {
			if err := r.system.Stop(ctx, render.FillName(unit.Name, r.node)); err != nil {
				return fmt.Errorf("stopping the removed unit %s: %w", unit.Name, err)
			}
		}
	}
	return nil
}
