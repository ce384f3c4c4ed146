package render

import (
	"strings"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/unitfile"
)

func (c *Config) unit(name string) *Entry { return c.Lookup(Key{KindUnit, name}) }

func (u *Unit) isMasked() bool   { return u.Mask != nil && *u.Mask }
func (u *Unit) isUnmasked() bool { return u.Mask != nil && !*u.Mask }
func (u *Unit) isEnabled() bool  { return u.Enabled != nil && *u.Enabled }
func (u *Unit) isDisabled() bool { return u.Enabled != nil && !*u.Enabled }

// OverridingUnit returns the unit that undoes a file, directory or link of the config, or nil. Ignition handles
// units after paths. So `mask: true` replaces whatever is at the unit's path, `mask: false` removes a link to
// /dev/null there, and `enabled: false` removes a link that enables the unit.
func (c *Config) OverridingUnit(e *Entry) *Entry {
	below, found := strings.CutPrefix(e.Name, unitfile.Dir+"/")
	if !found || !e.Kind.IsPath() {
		return nil
	}
	top, _, _ := strings.Cut(below, "/")
	sameName := c.unit(top)
	if sameName != nil && sameName.Unit.isMasked() {
		return sameName
	}
	if e.Link == nil || e.Link.Hard {
		return nil
	}
	if sameName != nil && sameName.Unit.isUnmasked() && top == below && e.Link.Target == unitfile.MaskTarget {
		return sameName
	}
	return c.unitThatDisables(unitfile.Link{Path: e.Name, Target: e.Link.Target})
}

// unitThatDisables returns the unit for which Ignition runs the `systemctl disable` that removes a link.
func (c *Config) unitThatDisables(link unitfile.Link) *Entry {
	for _, name := range link.Units() {
		entry := c.unit(string(name))
		if entry != nil && entry.Unit.isDisabled() && !entry.Unit.isMasked() && !name.IsTemplated() {
			return entry
		}
	}
	return nil
}

// warnOfUnits names what a config says about units that has no effect at first boot.
func warnOfUnits(c *Config) (faults diag.List) {
	for i := range c.Entries {
		entry := &c.Entries[i]
		unit := c.OverridingUnit(entry)
		isMask := entry.Link != nil && entry.Link.Target == unitfile.MaskTarget
		if unit != nil && (!isMask || !unit.Unit.isMasked()) {
			faults.Warnf(entry.Origin(), "%s is overridden by %s at %s", entry.Key, unit.Key, unit.Origin().FileLine())
		}
		if entry.Unit != nil && !entry.Unit.isMasked() {
			faults = append(faults, warnOfIgnoredDisabling(c, entry)...)
		}
	}
	return faults
}

func warnOfIgnoredDisabling(c *Config, entry *Entry) (faults diag.List) {
	if entry.Unit.isDisabled() && unitfile.Name(entry.Name).IsTemplated() {
		faults.Warnf(entry.Origin(),
			"Ignition ignores `enabled: false` for a template or an instance, so a new machine keeps %s as its OS has it; "+
				"to keep it from starting, set `mask: true`", entry.Name)
	}
	if !entry.Unit.isEnabled() {
		return faults
	}
	for _, name := range unitfile.Also(entry.Unit.Contents) {
		also := c.unit(string(name))
		if also != nil && also.Unit.isDisabled() && !also.Unit.isMasked() {
			faults.Warnf(also.Origin(),
				"Ignition ignores `enabled: false` for %s, because %s enables it with Also=; "+
					"take it out of that line, or set `mask: true`", also.Name, entry.Name)
		}
	}
	return faults
}
