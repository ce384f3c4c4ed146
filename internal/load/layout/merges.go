package layout

import (
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/yamldoc"
)

// references lists what a config merges or is replaced by.
func (c *config) references() []yamldoc.Node {
	written := c.root.Get("ignition", "config")
	references := written.Get("merge").Items()
	if replace := written.Get("replace"); replace.Get("local").Exists() || replace.Get("source").Exists() {
		references = append(references, replace)
	}
	return references
}

// linkMerges finds the configs that others merge. A merge names the Ignition file, which is often not committed, or
// lies in another folder than its source, or on a web server. So configs are found by their base name.
func (s *survey) linkMerges() {
	byName := map[string][]*config{}
	for _, c := range s.configs {
		byName[baseName(c.file)] = append(byName[baseName(c.file)], c)
	}
	for _, parent := range s.configs {
		for _, reference := range parent.references() {
			local := reference.Get("local").Text()
			name := path.Clean(local)
			if local == "" {
				name, _, _ = strings.Cut(reference.Get("source").Text(), "?")
			}
			candidates := slices.DeleteFunc(slices.Clone(byName[baseName(name)]), func(c *config) bool { return c == parent })
			child := parent.link(name, candidates)
			// What a URL serves may differ from the file, and the loader merges what it serves.
			if child != nil && local != "" {
				parent.children = append(parent.children, child)
			}
		}
	}
}

// link marks the Ignition file and the Butane file that a name fits best, and returns the one that people edit.
func (c *config) link(name string, candidates []*config) (child *config) {
	fit := func(candidate *config) int {
		nearby := likeness(path.Join(c.folder(), path.Dir(name)), candidate.folder())
		return max(nearby, likeness(path.Dir(name), candidate.folder()))
	}
	for _, isIgnition := range []bool{true, false} {
		var best *config
		for _, candidate := range candidates {
			if candidate.isIgnition == isIgnition && (best == nil || fit(candidate) > fit(best)) {
				best = candidate
			}
		}
		// A machine that is merely named like an installer's file in another folder is not its source.
		if best == nil || child != nil && best.folder() != child.folder() && best.hostname() != child.hostname() {
			continue
		}
		best.isMerged = true
		child = best
	}
	return child
}

// roots are the configs that no other merges. Of a config that is there in several forms, they hold the Butane file,
// or else what was made from the template.
func (s *survey) roots() []*part {
	var butane, generated, templates []*part
	for _, c := range s.configs {
		switch {
		case c.isIgnition:
			generated = append(generated, s.newPart(c))
		case c.isTemplate:
			templates = append(templates, s.newPart(c))
		default:
			butane = append(butane, s.newPart(c))
		}
	}
	sources := indexParts(butane)
	generated = slices.DeleteFunc(generated, sources.hasSourceOf)
	made := indexParts(generated)
	templates = slices.DeleteFunc(templates, func(template *part) bool {
		name := baseName(template.file)
		return sources.places[path.Join(template.folder(), name)] || made.names[name] || made.overlaps(template)
	})
	roots := slices.DeleteFunc(slices.Concat(butane, generated, templates), func(p *part) bool { return p.isMerged })
	slices.SortFunc(roots, func(a, b *part) int { return strings.Compare(a.file, b.file) })
	return roots
}

// partIndex tells what a set of parts has.
type partIndex struct {
	// places are folders with a base name.
	names, places, folders, hostnames, entries map[string]bool
}

func indexParts(parts []*part) partIndex {
	i := partIndex{map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}}
	for _, p := range parts {
		i.names[baseName(p.file)] = true
		i.places[path.Join(p.folder(), baseName(p.file))] = true
		i.folders[p.folder()] = true
		i.hostnames[p.hostname] = true
		for entry := range p.entries {
			i.entries[entry] = true
		}
	}
	return i
}

func (i partIndex) overlaps(p *part) bool {
	for entry := range p.entries {
		if i.entries[entry] {
			return true
		}
	}
	return false
}

// hasSourceOf reports whether an Ignition file seems to be made from one of the parts.
func (i partIndex) hasSourceOf(generated *part) bool {
	name := baseName(generated.file)
	if genericName.MatchString(name) && generated.hostname == "" {
		isInOutputFolder := genericName.MatchString(path.Base(generated.folder()))
		return i.folders[generated.folder()] || isInOutputFolder && i.overlaps(generated)
	}
	return i.places[path.Join(generated.folder(), name)] ||
		i.names[name] && !genericName.MatchString(name) ||
		genericName.MatchString(name) && i.folders[generated.folder()] ||
		generated.hostname != "" && i.hostnames[generated.hostname]
}
