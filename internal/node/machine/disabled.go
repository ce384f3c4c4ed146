package machine

import (
	"path"
	"slices"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/render"
)

// splitIgnored parts the links that a filled unit must not have into those that count, and those that a machine has
// although Ignition made it from this config. On a first-seen node the latter are worked out. After that the state
// lists them, until a change writes the unit.
func (m *Machine) splitIgnored(
	v *view, current *state, config *render.Config, e *render.Entry, links []desiredPath,
) (counted, ignored []desiredPath, err error) {
	if len(links) == 0 || links[0].role != roleAbsent {
		return links, nil, nil
	}
	var survivors []string
	if current.Config == nil {
		survivors, err = m.linksThatSurviveIgnition(v, config, unitfile.Name(e.Unit.Name), links)
		if err != nil {
			return nil, nil, err
		}
	}
	for _, want := range links {
		at, err := v.resolve(want)
		if err != nil {
			return nil, nil, err
		}
		record := current.Paths[at]
		isRecorded := record.Role == roleEnabling && slices.Contains(record.Owners, want.owner)
		if isRecorded || slices.Contains(survivors, want.path) {
			ignored = append(ignored, want)
		} else {
			counted = append(counted, want)
		}
	}
	return counted, ignored, nil
}

// linksThatSurviveIgnition picks the links that are there after a first boot with `enabled: false` for a unit.
func (m *Machine) linksThatSurviveIgnition(
	v *view, config *render.Config, name unitfile.Name, links []desiredPath,
) ([]string, error) {
	survivors, err := m.linksOfEnabledUnits(v, config)
	if err != nil {
		return nil, err
	}
	disables, err := ignitionDisables(v, name)
	if err != nil || disables {
		return survivors, err
	}
	byPreset, err := unitfile.PresetsEnable(v, name)
	if err != nil {
		return nil, err
	}
	for _, link := range links {
		inImage, err := v.mayBeVendors(link.path)
		if err != nil {
			return nil, err
		}
		if inImage || byPreset {
			survivors = append(survivors, link.path)
		}
	}
	return survivors, nil
}

// linksOfEnabledUnits lists what Ignition's preset makes, which follows Also= even to a unit that is disabled.
func (m *Machine) linksOfEnabledUnits(v *view, config *render.Config) ([]string, error) {
	var paths []string
	for i := range config.Entries {
		entry := &config.Entries[i]
		if entry.Unit == nil || !isTrue(entry.Unit.Enabled) {
			continue
		}
		links, err := unitfile.Enable(v, unitfile.Name(render.FillName(entry.Name, m.node)), skipNone)
		if err != nil {
			return nil, err
		}
		for _, link := range links {
			paths = append(paths, link.Path)
		}
	}
	return paths, nil
}

func skipNone(unitfile.Name) bool { return false }

// ignitionDisables reports whether Ignition acts on `enabled: false`. It does so only if `systemctl is-enabled`
// succeeds on the OS image, and for a template or an instance it passes a name with which that never does.
func ignitionDisables(v *view, name unitfile.Name) (bool, error) {
	unit, err := unitfile.Load(v, name)
	if err != nil || name.IsTemplated() || unit.Masked || unit.Path == "" {
		return false, err
	}
	if unit.Name != name || !unit.HasLinks() {
		// An alias, a static unit and one with nothing but Also= all count as enabled.
		return true, nil
	}
	links, err := unitfile.Existing(v, name)
	if err != nil {
		return false, err
	}
	for _, link := range links {
		if inImage, err := v.mayBeVendors(link.Path); err != nil || inImage {
			return inImage, err
		}
	}
	return false, nil
}

// leaveIgnored returns the links of a unit that count. It records the others as their own originals, so that they
// stay when the unit leaves the config.
func (p *planner) leaveIgnored(e *render.Entry, links []desiredPath) ([]desiredPath, error) {
	counted, ignored, err := p.machine.splitIgnored(p.view, &state{}, p.assignment.To, e, links)
	if err != nil {
		return nil, err
	}
	for _, want := range ignored {
		at, found, err := p.lookUp(rootfs.Resolve, want.path)
		if err != nil {
			return nil, err
		}
		record, isRecorded := p.records[at]
		if !isRecorded {
			record.Role = roleEnabling
			record.Original, err = p.saveOriginal(found, false)
			if err != nil {
				return nil, err
			}
		}
		p.records[at] = record.sharedWith(want.owner)
		if !isTrue(e.Unit.Mask) {
			p.machine.log.Warn("left a link that Ignition does not remove for `enabled: false`; "+
				"to keep the unit from starting, set `mask: true`", "unit", e.Name, "path", at)
		}
	}
	return counted, nil
}

// adoptRemovedLinks records the vendor's links that Ignition took away for `enabled: false` or `mask: false`, so
// that they come back when the unit leaves the config.
func (p *planner) adoptRemovedLinks(e *render.Entry) error {
	image, err := p.image()
	if err != nil || image == nil {
		return err
	}
	removed, err := linksToRemove(image, e)
	if err != nil {
		return err
	}
	for _, want := range removed {
		at, found, err := p.lookUp(rootfs.Resolve, want.path)
		if err != nil {
			return err
		}
		if _, isRecorded := p.records[at]; at != "" && found.Kind == rootfs.Absent && !isRecorded {
			p.records[at] = pathRecord{Owners: []owner{want.owner}, Role: roleAbsent, Adopted: true}
		}
	}
	return nil
}

// linksToRemove lists the links of an OS image that a filled unit takes away.
func linksToRemove(image *imageTree, e *render.Entry) ([]desiredPath, error) {
	var removed []desiredPath
	if isFalse(e.Unit.Enabled) {
		links, err := unitfile.Disable(image, unitfile.Name(e.Unit.Name), skipNone)
		if err != nil {
			return nil, err
		}
		removed = linksAsPaths(e.Key, roleAbsent, links)
	}
	file := path.Join(unitfile.Dir, e.Unit.Name)
	target, err := image.Target(file)
	if isFalse(e.Unit.Mask) && target == unitfile.MaskTarget {
		removed = append(removed, desiredPath{owner: owner{Key: e.Key}, role: roleAbsent, path: file})
	}
	return removed, err
}
