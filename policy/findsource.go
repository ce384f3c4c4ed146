package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/dedupe"
	"github.com/simmer-gitops/simmer/internal/load/kustomize"
	"github.com/simmer-gitops/simmer/internal/load/tree"
	"github.com/simmer-gitops/simmer/render"
)

// sourceCandidate is a Butane config that may be the source of a generated file, because it has the same base name.
type sourceCandidate struct {
	*render.Source
	// distance counts the steps between their folders.
	distance int
	// remoteness does too, but leaves out the folders at the end that one tree mirrors of the other.
	remoteness int
}

// sourceCandidatesOf lists the Butane configs that are named like a generated file, the nearest first.
func (l *loader) sourceCandidatesOf(generated string) []sourceCandidate {
	var candidates []sourceCandidate
	for _, source := range l.butaneNamedLike(generated) {
		one, other := path.Dir(generated), path.Dir(source.Position.File)
		candidates = append(candidates, sourceCandidate{source, stepsBetween(one, other), stepsBetweenTrees(one, other)})
	}
	slices.SortStableFunc(candidates, func(a, b sourceCandidate) int { return a.remoteness - b.remoteness })
	return candidates
}

func (l *loader) butaneNamedLike(generated string) []*render.Source {
	// With a kustomization the tree is never read whole, so only the folders around the file are searched.
	if l.overlay != nil {
		folder := path.Dir(generated)
		here := l.overlay.butaneNamedLike(generated, folder)
		above := l.overlay.butaneNamedLike(generated, path.Join(folder, ".."))
		return dedupe.InOrder(append(here, above...))
	}
	if l.butaneByName == nil {
		l.butaneByName = map[string][]*render.Source{}
		for _, source := range l.sources() {
			if name := baseName(source.Position.File); source.IsButane() {
				l.butaneByName[name] = append(l.butaneByName[name], source)
			}
		}
	}
	return l.butaneByName[baseName(generated)]
}

// butaneBeside lists the Butane configs that are named like a generated file and lie in its folder.
func (l *loader) butaneBeside(generated string) []*render.Source {
	folder := path.Dir(generated)
	var sources []*render.Source
	if l.overlay != nil {
		sources = l.overlay.butaneNamedLike(generated, folder)
	} else {
		sources = slices.Clone(l.butaneNamedLike(generated))
	}
	return slices.DeleteFunc(sources, func(source *render.Source) bool { return path.Dir(source.Position.File) != folder })
}

// butaneNamedLike looks in a folder, and in those just below it.
func (o *overlay) butaneNamedLike(generated, folder string) []*render.Source {
	var sources []*render.Source
	for _, name := range o.near(folder).byStem[stem(generated)] {
		if baseName(name) == baseName(generated) {
			sources = append(sources, o.read(name).sources...)
		}
	}
	return sources
}

// baseName is a file's name without its extensions: base for base.ign, base.bu.yaml and base.bu.ign.
func baseName(file string) string {
	name := strings.TrimSuffix(path.Base(file), path.Ext(file))
	if render.IsButaneFile(name) {
		return strings.TrimSuffix(name, path.Ext(name))
	}
	return name
}

// stepsBetween counts the folders to leave and to enter on the way from one to the other.
func stepsBetween(one, other string) int {
	split := func(folder string) []string {
		return slices.DeleteFunc(strings.Split(folder, "/"), func(name string) bool { return name == "." })
	}
	up := split(one)
	down := split(other)
	for len(up) > 0 && len(down) > 0 && up[0] == down[0] {
		up, down = up[1:], down[1:]
	}
	return len(up) + len(down)
}

// stepsBetweenTrees makes butane/web/tls as near to ignition/web/tls as butane is to ignition.
func stepsBetweenTrees(one, other string) int {
	for path.Base(one) == path.Base(other) && path.Dir(one) != "." && path.Dir(other) != "." {
		one, other = path.Dir(one), path.Dir(other)
	}
	return stepsBetween(one, other)
}

// stem is a file's name up to the first dot.
func stem(file string) string {
	stem, _, _ := strings.Cut(path.Base(file), ".")
	return stem
}

// nearbyFiles are the files in a folder, and in the folders just below it that have no kustomization.
// The sources of its generated files are among them.
type nearbyFiles struct {
	files []string
	// These index the Butane files: by metadata.name, by file name up to the first dot, and those that cannot be read.
	byName map[string][]*render.Source
	byStem map[string][]string
	broken []string
}

func (o *overlay) near(folder string) *nearbyFiles {
	if known := o.nearbyFiles[folder]; known != nil {
		return known
	}
	near := &nearbyFiles{byName: map[string][]*render.Source{}, byStem: map[string][]string{}}
	o.nearbyFiles[folder] = near
	resolved, info, err := tree.Resolve(o.tree, folder)
	if err != nil || !info.IsDir() || o.ignore.covers(resolved, true) {
		return near
	}
	found := listFiles(o.tree, o.ignore, resolved, func(below string) bool {
		return path.Dir(below) == resolved && len(kustomize.Files(o.tree, below)) == 0
	})
	o.faults = append(o.faults, found.faults...)
	for _, name := range found.names {
		near.files = append(near.files, o.followed(name))
	}
	near.files = dedupe.InOrder(near.files)
	for _, name := range near.files {
		if !o.isButane(name) {
			continue
		}
		near.byStem[stem(name)] = append(near.byStem[stem(name)], name)
		if r := o.read(name); len(r.sources) > 0 {
			near.byName[r.sources[0].Name] = append(near.byName[r.sources[0].Name], r.sources[0])
		} else {
			near.broken = append(near.broken, name)
		}
	}
	return near
}
