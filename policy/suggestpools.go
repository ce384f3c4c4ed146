package policy

import (
	"io/fs"
	"slices"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/dedupe"
	"github.com/simmer-gitops/simmer/internal/load/kustomize"
	"github.com/simmer-gitops/simmer/internal/load/layout"
	"github.com/simmer-gitops/simmer/render"
)

// Suggestion is the Pools for a folder that has none.
type Suggestion struct {
	// Declared is set, and nothing else, if the folder has a pool there.
	Declared *diag.Position
	// File names the file for the Pools, and Text is what it should hold. Text is "" if no machine was found.
	File, Text string
	// Pools describes each in a line.
	Pools []string
	// Steps are what the user has left to do. If one is an error, the Pools do not load or do not start before it.
	Steps diag.List
	// LeftOut are the configs that none of the Pools has, each with the reason.
	LeftOut diag.List
}

// SuggestPools works out a Pool for each machine that the configs of a tree describe.
// It returns faults instead if a config, or what may be a Pool, cannot be read.
func SuggestPools(fsys fs.FS) (Suggestion, diag.List) {
	found := discover(fsys, nil)
	if at := found.firstPool(); at != nil {
		return Suggestion{Declared: at}, nil
	}
	isOfTree := func(fault diag.Diagnostic) bool { return fault.Position.File == "" }
	if found.poolsUnknown || slices.ContainsFunc(found.faults, isOfTree) {
		return Suggestion{}, found.faults.Sorted()
	}
	var butane []string
	for _, file := range found.files {
		if found.sameAs[file.name] != "" {
			continue
		}
		if file.broken {
			butane = append(butane, file.name)
		} else if file.sources[0].IsButane() {
			butane = append(butane, file.sources[0].Position.File)
		}
	}
	machines, faults := layout.Find(layout.Folder{Tree: fsys, Butane: dedupe.InOrder(butane), Files: found.allFiles})
	if faults.HasErrors() {
		return Suggestion{}, faults
	}
	suggestion := Suggestion{
		File:    layout.File,
		Text:    layout.YAML(machines.Pools...),
		Steps:   machines.Steps,
		LeftOut: machines.LeftOut,
	}
	for _, pool := range machines.Pools {
		suggestion.Pools = append(suggestion.Pools, pool.String())
	}
	if isKustomized(fsys) {
		suggestion.Steps.Errorf(diag.Position{File: kustomize.Files(fsys, ".")[0]},
			"name this file in %s, or list %s in its resources", ignoreFile, layout.File)
	}
	return suggestion, nil
}

// firstPool returns the place of a Pool, a MachineConfigPool or a config with a role, or nil.
func (c *contents) firstPool() *diag.Position {
	for _, object := range c.objects {
		if kind := object.Get("kind").Text(); kind == kindPool || kind == kindMachineConfigPool {
			return new(object.Position())
		}
	}
	for _, source := range c.sources() {
		if source.Labels[render.RoleLabel] != "" {
			return &source.Position
		}
	}
	return nil
}

// suggestPools writes two YAML files for the user to choose from: one Pool with all configs, or one for each machine.
func (l *loader) suggestPools() string {
	text := "# pools.yaml for one machine, or for several that all get every config:\n" +
		layout.YAML(layout.Pool{Name: defaultPool, Configs: l.impliedConfigs()})
	folder := layout.Folder{Tree: l.tree, Files: l.allFiles}
	for _, source := range l.implied.input.Sources {
		folder.Butane = append(folder.Butane, source.Position.File)
	}
	machines, faults := layout.Find(folder)
	if faults.HasErrors() {
		return text + "\n# For several machines: " + faults[0].String() + "\n"
	}
	return text + "\n# pools.yaml for each machine that the configs seem to describe, as `simmer init` writes it:\n" +
		layout.YAML(machines.Pools...)
}
