package machine

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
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

func containsUnit(list []unitfile.Name, name unitfile.Name) bool {
	return slices.Contains(list, name) || slices.Contains(list, name.Template())
}

// removedUnitFiles lists the units whose only file the plan removes.
func (p *planner) removedUnitFiles() ([]unitfile.Name, error) {
	dir, _, err := p.unplanned().lookUp(rootfs.Follow, unitfile.Dir)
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
				return unitChanges{}, entryError(e.Key, err)
			}
			if name := unitfile.FromQuadlet(e.Path, text); found && name.Valid() {
				*list = append(*list, name)
			}
		}
	}
	for _, name := range quadlets {
		if !containsUnit(changes.arriving, name) {
			changes.removed = append(changes.removed, name)
		}
	}
	return changes, nil
}

func touchesUnitFiles(edits []edit) bool {
	return slices.ContainsFunc(edits, func(e edit) bool { return node.IsUnitFile(e.Path) })
}

// unitPlanner enters in the journal the units that a change acts on, and those whose health counts afterwards.
type unitPlanner struct{ *change }

// planTouched records the touched units, and checks that each can do its actions.
func (up unitPlanner) planTouched(ctx context.Context, p *planner) error {
	changes, err := p.unitChanges(up.journal.Edits)
	if err != nil {
		return err
	}
	a := &up.journal.Assignment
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
		if !slices.ContainsFunc(touched, func(t string) bool { return render.FillName(t, up.node) == string(name) }) {
			touched = append(touched, string(name))
		}
	}
	for _, name := range without(distinct(touched), []string{""}) {
		if err := up.planUnit(ctx, p, changes, name); err != nil {
			return entryError(render.Key{Kind: render.KindUnit, Name: name}, err)
		}
	}
	return nil
}

// planUnit records one touched unit, given its name as the config has it.
func (up unitPlanner) planUnit(ctx context.Context, p *planner, changes unitChanges, declared string) error {
	a := &up.journal.Assignment
	key := render.Key{Kind: render.KindUnit, Name: declared}
	f := unitFacts{
		declared: declared,
		name:     unitfile.Name(render.FillName(declared, up.node)),
		entry:    a.To.Lookup(key),
		written:  writes(a, key),
		reloads:  slices.Contains(a.Actions, disruption.Action{Type: disruption.Reload, Unit: declared}),
		restarts: slices.Contains(a.Actions, disruption.Action{Type: disruption.Restart, Unit: declared}),
		reboots:  up.journal.reboots(),
		changes:  changes,
	}
	if f.name.IsTemplate() && !f.hasAction() {
		return nil
	}
	var err, errBefore, errAfter error
	f.state, err = up.system.Unit(ctx, string(f.name))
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
	up.journal.Units = append(up.journal.Units, unit)
	return f.checkActions(unit)
}

// planOtherServices records the untouched services whose health counts after a reboot. It must come after
// planTouched.
func (up unitPlanner) planOtherServices(ctx context.Context) error {
	if !up.journal.reboots() {
		return nil
	}
	services, err := up.system.BootServices(ctx)
	if err != nil {
		return err
	}
	for _, name := range services {
		is := func(declared string) bool { return render.FillName(declared, up.node) == name }
		if node.IsSimmerUnit(name) || slices.ContainsFunc(up.journal.Units, func(u touchedUnit) bool { return is(u.Name) }) {
			continue
		}
		enabled := slices.ContainsFunc(up.journal.Assignment.To.Entries, func(e render.Entry) bool {
			return e.Unit != nil && is(e.Name) && isTrue(e.Unit.Enabled)
		})
		up.journal.OtherServices = append(up.journal.OtherServices, otherService{name, enabled})
	}
	return nil
}
