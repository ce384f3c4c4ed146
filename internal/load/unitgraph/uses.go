package unitgraph

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/glob"
	"github.com/simmer-gitops/simmer/render"
)

// Use is one way in which a path, or what is below it, is used.
type Use struct {
	useKey
	// Spelling is Path as the config first writes it, where that differs only by a link of the OS.
	Spelling string
	// Units name the path in their settings.
	Units []*Unit
	// Files name it in their text, and units on the host run or read those.
	Files []*Node
}

type useKey struct {
	// Path is resolved. With a wildcard, it is the folder before that.
	Path string
	Verb Verb
	// Variables is set if the path is read as a file of environment variables.
	Variables bool
	// pattern, if set, is the whole path with its wildcards.
	pattern string
	// isLink is set if Path is a link that the use only goes through.
	isLink bool
}

// HasWildcard reports whether only some of the files in Path are used.
func (u *Use) HasWildcard() bool { return u.pattern != "" }

// Interprets reports whether the file's text has a meaning on the host, so that the paths in it count.
func (v Verb) Interprets() bool { return v == Runs || v == Reads }

func (u *Use) covers(name string) bool {
	onlyItself := u.Verb == Tests || u.Verb == Watches
	switch {
	case u.pattern != "" && onlyItself:
		return glob.Match(u.pattern, name)
	case u.pattern != "":
		return glob.Match(u.pattern, name) || glob.Match(u.pattern+"/**", name)
	case u.Path == name:
		return true
	}
	return !onlyItself && !u.isLink && u.Verb != Runs && !isShared(u.Path)
}

// Uses returns the uses of a resolved path, the nearest first.
func (g *Graph) Uses(name string) []*Use {
	var uses []*Use
	for folder := range upwards(name) {
		for _, use := range g.useIndex().byPath[folder] {
			if use.covers(name) {
				uses = append(uses, use)
			}
		}
	}
	return uses
}

// IsInSharedMount reports whether a unit mounts a folder such as /etc/ssl above a resolved path. That is too wide to
// show that the unit reads the path, and too narrow to rule it out.
func (g *Graph) IsInSharedMount(name string) bool {
	for folder := range upwards(name) {
		isMounted := slices.ContainsFunc(g.useIndex().byPath[folder], func(use *Use) bool { return use.Verb == Mounts })
		if isMounted && isShared(folder) && strings.HasPrefix(folder, "/etc/") {
			return true
		}
	}
	return false
}

// UsesBelow returns the uses of the paths inside a resolved folder.
func (g *Graph) UsesBelow(folder string) []*Use {
	index := g.useIndex()
	if index.paths == nil {
		index.paths = slices.Sorted(maps.Keys(index.byPath))
	}
	var uses []*Use
	i, _ := slices.BinarySearch(index.paths, folder+"/")
	for ; i < len(index.paths) && strings.HasPrefix(index.paths[i], folder+"/"); i++ {
		uses = append(uses, index.byPath[index.paths[i]]...)
	}
	return uses
}

type useIndex struct {
	graph  *Graph
	byKey  map[useKey]*Use
	byPath map[string][]*Use
	// paths are the keys of byPath, sorted.
	paths []string
	// searched has the files whose text is in the index, and followed the uses whose files all are.
	searched map[*Node]bool
	followed map[*Use]bool
}

func (g *Graph) useIndex() *useIndex {
	if g.uses != nil {
		return g.uses
	}
	g.uses = &useIndex{
		graph:    g,
		byKey:    map[useKey]*Use{},
		byPath:   map[string][]*Use{},
		searched: map[*Node]bool{},
		followed: map[*Use]bool{},
	}
	for _, unit := range g.loaded {
		if unit.Masked {
			continue
		}
		// A template stands for the instances that the config does not name, with a wildcard in place of the name.
		for _, found := range unit.references() {
			for _, use := range g.uses.usesFor(found, unit.Quadlet == "" || unit.Quadlet == "Kube") {
				use.Units = appendOnce(use.Units, unit)
			}
		}
	}
	return g.uses
}

// appendOnce drops only a direct repeat, which is the common one. Any other does no harm.
func appendOnce[T comparable](list []T, value T) []T {
	if len(list) > 0 && list[len(list)-1] == value {
		return list
	}
	return append(list, value)
}

// usesFor returns the uses that a reference stands for. If it is made on the host, the files that it leads to are
// searched for further paths.
func (x *useIndex) usesFor(found reference, onHost bool) []*Use {
	fixed, wild := splitPattern(found.path)
	resolved, links := x.graph.Resolve(fixed)
	key := useKey{Path: resolved, Verb: found.verb, Variables: found.variables}
	if wild != "" {
		key.pattern = path.Join(resolved, wild)
	}
	if (wild == "*" || strings.HasPrefix(wild, "*/")) && isShared(resolved) {
		return nil
	}
	use := x.use(key)
	if len(links) == 0 && len(use.Units)+len(use.Files) == 0 {
		use.Spelling = fixed
	}
	uses := []*Use{use}
	for _, link := range links {
		uses = append(uses, x.use(useKey{Path: link.Path, Verb: found.verb, isLink: true}))
	}
	if found.verb.Interprets() && !x.followed[use] && (onHost || found.verb == Runs) {
		x.followed[use] = true
		x.search(use, resolved)
	}
	return uses
}

// splitPattern parts a path before the first of its elements that has a wildcard.
func splitPattern(name string) (fixed, wild string) {
	first := glob.Prefix(name)
	if first < 0 || glob.Check(name) != nil {
		return name, ""
	}
	end := strings.LastIndexByte(name[:first], '/')
	return name[:max(end, 1)], name[end+1:]
}

func (x *useIndex) use(key useKey) *Use {
	if x.byKey[key] == nil {
		x.byKey[key] = &Use{useKey: key, Spelling: key.Path}
		x.byPath[key.Path] = append(x.byPath[key.Path], x.byKey[key])
	}
	return x.byKey[key]
}

// search enters the paths in each file that a use covers, at or below a resolved path.
func (x *useIndex) search(use *Use, name string) {
	node := x.graph.At(name)
	if node != nil && node.Kind == render.KindFile && use.covers(name) {
		x.searchFile(node)
	}
	if use.pattern == "" && isShared(name) {
		return
	}
	for _, child := range x.graph.children[name] {
		x.search(use, path.Join(name, child))
	}
}

func (x *useIndex) searchFile(file *Node) {
	// The paths in a unit's file are that unit's, also if another reads the folder that it is in.
	if x.searched[file] || len(x.graph.UnitsOf(file.Entry.Key)) > 0 {
		return
	}
	x.searched[file] = true
	for _, found := range x.graph.referencesIn(file) {
		for _, use := range x.usesFor(found, true) {
			use.Files = appendOnce(use.Files, file)
		}
	}
}

// referencesIn returns the paths that a script or a config file names.
func (g *Graph) referencesIn(file *Node) []reference {
	folder := path.Dir(file.Path)
	c := &collector{folder: folder}
	for _, call := range commandsIn(file) {
		if file.isScript() && call.program == "" {
			// What a script does with a variable shows where that is used.
			c.reclassify(func() { c.addCommand(call) }, func(found *reference) { found.verb = Copies })
			continue
		}
		c.addCommand(call)
		if call.readsNoArgument() {
			continue
		}
		// A neighbour is often named in a way that only running the script would resolve, as "$(dirname $0)/lib.sh" is.
		for _, word := range append([]string{call.program}, call.args...) {
			relative, _, _ := strings.Cut(word, ":")
			for _, name := range []string{path.Join(folder, relative), path.Join(folder, path.Base(relative))} {
				if node := g.At(name); node != nil && node != file && node.Kind != render.KindDirectory {
					c.add(Reads, name)
				}
			}
		}
	}
	if matchesAny(path.Base(file.Path), "*compose*.y*ml") {
		c.add(Reads, ".env")
	}
	// Most words are no programs, so only those count that the config has.
	return slices.DeleteFunc(c.found, func(found reference) bool {
		return found.verb == Runs && !glob.Is(found.path) && !g.has(found.path)
	})
}

func (t *Tree) has(name string) bool {
	resolved, links := t.Resolve(name)
	return len(links) > 0 || t.exists(resolved)
}
