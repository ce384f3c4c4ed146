package render

import (
	"path"
	"strings"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/unitfile"
)

// Links returns the link entries in an order in which they can be made: that of their keys, except that a hard link
// comes after the hard link that is its target.
func (c *Config) Links() []*Entry {
	var ordered []*Entry
	seen := map[*Entry]bool{}
	var visit func(*Entry)
	visit = func(entry *Entry) {
		if entry == nil || seen[entry] {
			return
		}
		seen[entry] = true
		visit(c.hardLinkBehind(entry))
		ordered = append(ordered, entry)
	}
	for i := range c.Entries {
		if c.Entries[i].Link != nil {
			visit(&c.Entries[i])
		}
	}
	return ordered
}

// hardTarget names a hard link's target as a Key would. Ignition starts a relative target at the root.
func hardTarget(link *Link) string { return path.Join("/", unmark(link.Target)) }

// hardLinkBehind returns the target of a hard link, if that is a hard link of the config too.
func (c *Config) hardLinkBehind(entry *Entry) *Entry {
	if !entry.Link.Hard {
		return nil
	}
	target := c.Lookup(Key{KindLink, hardTarget(entry.Link)})
	if target == nil || !target.Link.Hard {
		return nil
	}
	return target
}

// checkHardLinks finds the hard links whose target the config itself rules out.
func checkHardLinks(c *Config) (faults diag.List) {
	made := map[*Entry]bool{}
	for _, entry := range c.Links() {
		if !entry.Link.Hard {
			continue
		}
		target := hardTarget(entry.Link)
		behind := c.hardLinkBehind(entry)
		switch unit := c.unitThatWrites(target); {
		case behind != nil && !made[behind]:
			faults.Errorf(entry.Origin(), "the hard link %s leads back to itself; give it a file as its target", entry.Name)
		case target == "/" || c.Lookup(Key{KindDirectory, target}) != nil:
			faults.Errorf(entry.Origin(), "the target of the hard link %s is a directory; use a symbolic link", entry.Name)
		case unit != nil:
			faults.Errorf(entry.Origin(),
				"the target of the hard link %s is written by %s (%s), and Ignition makes links before units; "+
					"use a symbolic link", entry.Name, unit.Key, unit.Origin().FileLine())
		}
		made[entry] = true
	}
	return faults
}

// unitThatWrites returns the unit whose contents, mask or drop-in is at a path.
func (c *Config) unitThatWrites(name string) *Entry {
	below, found := strings.CutPrefix(name, unitfile.Dir+"/")
	if !found {
		return nil
	}
	unitName, dropinName, isDropin := strings.Cut(below, ".d/")
	entry := c.unit(unitName)
	if entry == nil {
		return nil
	}
	if !isDropin && (entry.Unit.Contents != "" || entry.Unit.isMasked()) {
		return entry
	}
	for _, dropin := range entry.Unit.Dropins {
		if unmark(dropin.Name) == dropinName {
			return entry
		}
	}
	return nil
}
