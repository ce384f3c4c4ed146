package infer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitgraph"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/policy/osfiles"
	"github.com/simmer-gitops/simmer/render"
)

// mounted touches the units that use what a new mount will cover.
func (p *planner) mounted(mount *unitgraph.Unit) outcome {
	where := mount.MountPoint()
	spellings := p.next.Spellings(where)
	for _, file := range p.filesOfOS() {
		if slices.ContainsFunc(spellings, func(name string) bool { return strings.Contains(file.Text, name) }) {
			why := cause{what: file.Path + " names what " + string(mount.Name) + " mounts", at: file.Entry.Origin()}
			return only(disruption.Reboot, why, ", so a program of the OS may use that")
		}
	}
	var result outcome
	for _, use := range slices.Concat(p.next.Uses(where), p.next.UsesBelow(where)) {
		result = result.or(p.followUse(p.next, useVisit{use: use, withFiles: true, isProgram: true}, ""))
	}
	for _, unit := range mount.Dependents {
		why := cause{what: string(unit.Name) + " needs " + string(mount.Name), at: unit.Origin}
		if unit.Is(".service") {
			result = result.or(p.touch(touch{id: unit.ID, staleness: inputChanged}, why))
		}
	}
	return result
}

// filesOfOS returns the files of the new config that the OS reads itself, sorted.
func (p *planner) filesOfOS() []*unitgraph.Node {
	if p.knownFiles != nil {
		return p.knownFiles
	}
	p.knownFiles = []*unitgraph.Node{}
	for node := range p.next.Nodes() {
		change := osfiles.Change{Path: node.Path, New: versionOf(node)}
		if _, known := osfiles.Lookup(machine{p.Analysis}, change); known && node.Kind == render.KindFile {
			p.knownFiles = append(p.knownFiles, node)
		}
	}
	slices.SortFunc(p.knownFiles, func(a, b *unitgraph.Node) int { return cmp.Compare(a.Path, b.Path) })
	return p.knownFiles
}
