package policy

import (
	"fmt"
	"path"
	"slices"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/render"
)

// addImpliedPool gives a repository that has no pool at all one for every Butane file.
func (l *loader) addImpliedPool() {
	butane := slices.DeleteFunc(l.sources(), func(s *render.Source) bool { return !s.IsButane() })
	if len(l.repository.Pools) > 0 || len(butane) == 0 {
		return
	}
	l.implied = newPool(defaultPool, butane[0].Position)
	l.implied.input.Sources = butane
	l.addPool(l.implied)
}

// checkImpliedPool refuses to merge configs that may be meant for different
// machines, each of which would get the files and keys of the others.
func (l *loader) checkImpliedPool(rendered render.Rendered) (faults diag.List) {
	// A broken file may be the one that merges the others.
	if l.hasBrokenFile() {
		return nil
	}
	roots := slices.DeleteFunc(rendered.Outlines(), func(o render.Outline) bool {
		return l.merged[o.Source.Position.File]
	})
	sign, found := findSecondFolder(roots)
	if !found {
		sign, found = findOverlap(roots)
	}
	if !found {
		return nil
	}
	return diag.List{{
		Position:  sign.at,
		Severity:  diag.Error,
		Ambiguous: true,
		Message: sign.reason + ", and no Pool says whether these configs are for one machine or for several; " +
			"add one of the sets of Pools that `simmer validate` prints",
		Snippet: l.suggestPools(),
	}}
}

// impliedConfigs returns the spec.configs with which a declared Pool gets the same config as the implied one.
func (l *loader) impliedConfigs() []string {
	sources := l.implied.input.Sources
	// The whole folder would also take MachineConfigs, and what a kustomization leaves out.
	if l.overlay == nil && len(sources) == len(l.sources()) {
		return []string{"."}
	}
	var files []string
	for _, source := range sources {
		files = append(files, source.Position.File)
	}
	return files
}

// ambiguity is a sign that configs are for different machines.
type ambiguity struct {
	at     diag.Position
	reason string
}

func folderOf(config render.Outline) string { return path.Dir(config.Source.Position.File) }

func findSecondFolder(configs []render.Outline) (ambiguity, bool) {
	for _, config := range configs {
		if first := configs[0]; folderOf(config) != folderOf(first) {
			reason := "this config lies in another folder than " + first.Source.Position.File
			return ambiguity{config.Source.Position, reason}, true
		}
	}
	return ambiguity{}, false
}

func findOverlap(configs []render.Outline) (ambiguity, bool) {
	owners := map[render.Key]*render.Source{}
	for _, config := range configs {
		for _, declared := range config.Declarations {
			key := declared.Key
			// A file, a directory and a link compete for one path.
			if key.Kind.IsPath() {
				key.Kind = render.KindFile
			}
			if owner := owners[key]; owner != nil && owner != config.Source {
				reason := fmt.Sprintf("both %s and %s declare the %s",
					owner.Position.File, config.Source.Position.File, declared.Key)
				return ambiguity{declared.Position, reason}, true
			}
			owners[key] = config.Source
		}
	}
	return ambiguity{}, false
}
