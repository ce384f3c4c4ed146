package unitfile

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
)

// Link is a symbolic link in Dir that enables a unit.
type Link struct {
	Path, Target string
}

// IsAlias reports whether the link gives the unit another name.
func (l Link) IsAlias() bool { return path.Dir(l.Path) == Dir }

// dependencies maps settings of [Install] to the directories that they fill.
func dependencies() map[string]string {
	return map[string]string{"WantedBy": ".wants", "RequiredBy": ".requires", "UpheldBy": ".upholds"}
}

// Enable returns the links that `systemctl enable` makes, sorted. Like a preset, it ignores
// invalid names. It does not follow Also= to a unit for which skip is true.
func Enable(tree Tree, name Name, skip func(Name) bool) ([]Link, error) {
	units, err := withAlso(tree, name, skip)
	var links []Link
	for _, unit := range units {
		links = append(links, unit.links()...)
	}
	return sorted(links), err
}

// Disable returns the links that `systemctl disable` removes. It leaves out those of
// instances, and of units in Also=, for which skip is true.
func Disable(tree Tree, name Name, skip func(Name) bool) ([]Link, error) {
	units, err := withAlso(tree, name, skip)
	if err != nil {
		return nil, err
	}
	return linksTo(tree, func(linked Name) bool {
		return slices.ContainsFunc(units, func(u Unit) bool {
			return u.Name == linked || u.Name == linked.Template() && !skip(linked)
		})
	})
}

// Existing returns the links that enable the unit of exactly this name.
func Existing(tree Tree, name Name) ([]Link, error) {
	return linksTo(tree, func(linked Name) bool { return linked == name })
}

func sorted(links []Link) []Link {
	slices.SortStableFunc(links, func(a, b Link) int { return cmp.Compare(a.Path, b.Path) })
	return slices.CompactFunc(links, func(a, b Link) bool { return a.Path == b.Path })
}

func withAlso(tree Tree, name Name, skip func(Name) bool) ([]Unit, error) {
	var units []Unit
	names := []Name{name}
	for i := 0; i < len(names); i++ {
		unit, err := Load(tree, names[i])
		if err != nil {
			return nil, err
		}
		units = append(units, unit)
		for _, word := range unit.words("Install", "Also") {
			if also := unit.installedName().expand(word); also.Valid() && !skip(also) && !slices.Contains(names, also) {
				names = append(names, also)
			}
		}
	}
	return units, nil
}

// DependsOnHost reports whether a unit's [Install] has a specifier, such as %H, that only the running
// machine can fill in.
func (u Unit) DependsOnHost() bool {
	staysUnexpanded := func(word string) bool { return strings.Contains(string(u.Name.expand(word)), "%") }
	for _, key := range slices.AppendSeq([]string{"Alias", "Also", "DefaultInstance"}, maps.Keys(dependencies())) {
		if key == "DefaultInstance" && !u.Name.IsTemplate() {
			continue
		}
		if slices.ContainsFunc(u.words("Install", key), staysUnexpanded) {
			return true
		}
	}
	return false
}

// installedName is the unit's name, with the default instance for a template.
func (u Unit) installedName() Name {
	instance := u.Name.expand(u.last("Install", "DefaultInstance"))
	if named := u.Name.WithInstance(string(instance)); u.Name.IsTemplate() && named.Valid() {
		return named
	}
	return u.Name
}

func (u Unit) links() []Link {
	var links []Link
	name := u.installedName()
	for key, suffix := range dependencies() {
		for _, word := range u.words("Install", key) {
			// A template without an instance takes that of the unit that wants it.
			if by := name.expand(word); by.Valid() && (!name.IsTemplate() || strings.Contains(string(by), "@")) {
				links = append(links, Link{path.Join(Dir, string(by)+suffix, string(name)), u.Path})
			}
		}
	}
	for _, word := range u.words("Install", "Alias") {
		alias := name.expand(word)
		if alias.IsTemplate() {
			alias = alias.WithInstance(u.Name.Instance())
		}
		sameSort := alias.Type() == name.Type() && strings.Contains(string(alias), "@") == strings.Contains(string(name), "@")
		if alias.Valid() && alias != u.Name && sameSort {
			links = append(links, Link{path.Join(Dir, string(alias)), u.Path})
		}
	}
	return links
}

func linksTo(tree Tree, wanted func(Name) bool) ([]Link, error) {
	names, err := tree.Names(Dir)
	if err != nil {
		return nil, err
	}
	var links []Link
	for _, name := range names {
		candidates := []string{name}
		if isDependencyDir(name) {
			children, err := tree.Names(path.Join(Dir, name))
			if err != nil {
				return nil, err
			}
			candidates = nil
			for _, child := range children {
				candidates = append(candidates, path.Join(name, child))
			}
		}
		for _, candidate := range candidates {
			link := Link{Path: path.Join(Dir, candidate)}
			link.Target, err = tree.Target(link.Path)
			if err != nil {
				return nil, err
			}
			if slices.ContainsFunc(link.Units(), wanted) {
				links = append(links, link)
			}
		}
	}
	return links, nil
}

// Units returns the names of the units that the link enables, if it is such a link at all.
func (l Link) Units() []Name {
	if l.Target == "" || l.Target == MaskTarget {
		return nil
	}
	own := Name(path.Base(l.Path))
	pointed := Name(path.Base(l.Target)).WithInstance(own.Instance())
	dir := path.Dir(l.Path)
	switch {
	case l.IsAlias() && own != pointed:
		// A link under the unit's own name is the unit's file, and no alias.
		return []Name{pointed}
	case path.Dir(dir) == Dir && isDependencyDir(dir):
		return []Name{own, pointed}
	}
	return nil
}

func isDependencyDir(name string) bool {
	return slices.Contains(slices.Collect(maps.Values(dependencies())), path.Ext(name))
}

// HasLinks reports whether enabling the unit makes links of its own, besides those of Also=.
func (u Unit) HasLinks() bool { return len(u.links()) > 0 }

// Also returns the units that the text of a unit names in Also=.
func Also(text string) []Name {
	var names []Name
	for _, word := range (Unit{settings: Parse(text)}).words("Install", "Also") {
		names = append(names, Name(word))
	}
	return names
}
