package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/dedupe"
	"github.com/simmer-gitops/simmer/render"
)

// sourceCandidate is a Butane config that may be the source of a generated file, because it has the same base name.
type sourceCandidate struct {
	*render.Source
	// distance counts the steps between their folders.
	distance int
}

// sourceCandidatesOf lists the Butane configs that are named like a generated file, the nearest first.
func (l *loader) sourceCandidatesOf(generated string) []sourceCandidate {
	var candidates []sourceCandidate
	for _, source := range l.butaneNamedLike(generated) {
		distance := stepsBetween(path.Dir(generated), path.Dir(source.Position.File))
		candidates = append(candidates, sourceCandidate{source, distance})
	}
	slices.SortStableFunc(candidates, func(a, b sourceCandidate) int { return a.distance - b.distance })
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
