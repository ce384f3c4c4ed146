package infer

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/load/unitgraph"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/render"
)

// serviceOfOSNamedIn returns a service of the OS that the config enables or extends, and whose name a path in /etc
// has, as /etc/samba/smb.conf has that of smb.service. The config does not show what such a service reads.
func (p *planner) serviceOfOSNamedIn(name string) *unitgraph.Unit {
	below, isInEtc := strings.CutPrefix(name, "/etc/")
	if !isInEtc {
		return nil
	}
	// A package keeps its files in a folder of its own name, or names them so at the top of a folder.
	folder, rest, _ := strings.Cut(below, "/")
	for _, part := range []string{folder, rest} {
		stem := strings.TrimSuffix(part, path.Ext(part))
		if strings.Contains(stem, "/") {
			continue
		}
		for _, service := range []string{stem + ".service", stem + "d.service"} {
			unit := p.next.Unit(unitgraph.ID{Name: unitfile.Name(service)})
			if !unit.Own && (machine{p.Analysis}).HasUnit(service) {
				return unit
			}
		}
	}
	return nil
}

// withStaleMounts says of a file of the OS that needs no action if a container has it as a mount of its own.
// The new file takes the place of the old one by a rename, which such a mount does not follow.
func (p *planner) withStaleMounts(result outcome, changed changedPath) outcome {
	if result.action.Type != disruption.None || changed.old == nil || changed.old.Kind != render.KindFile {
		return result
	}
	for _, use := range p.next.Uses(changed.path) {
		if use.Verb != unitgraph.Mounts || use.Path != changed.path || len(use.Units) == 0 {
			continue
		}
		result.notInEffect = cmp.Or(result.notInEffect, fmt.Sprintf(
			"%s mounts the file %s, and keeps the old one until it restarts; "+
				"write a rule that restarts it, or mount the folder",
			use.Units[0].Name, use.Spelling))
	}
	return result
}
