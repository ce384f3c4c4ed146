package infer

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/dedupe"
	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/load/unitgraph"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/policy/osfiles"
	"github.com/simmer-gitops/simmer/render"
)

// machine answers the table's questions about the new config.
type machine struct{ *Analysis }

func (m machine) OS() osfiles.OS { return m.os }

func (m machine) HasUnit(name string) bool {
	unit := m.next.Unit(unitgraph.ID{Name: unitfile.Name(name)})
	return unit.Origin.File != "" && !unit.Masked && ptr.Deref(unit.Enabled, true)
}

func (m machine) Folder(folder string) []osfiles.Change {
	names := slices.Concat(m.old.List(folder), m.next.List(folder))
	slices.Sort(names)
	var files []osfiles.Change
	for _, name := range slices.Compact(names) {
		file := path.Join(folder, name)
		files = append(files, osfiles.Change{Path: file, Old: versionOf(m.old.At(file)), New: versionOf(m.next.At(file))})
	}
	return files
}

// osFile goes by the table of the OS's files, under each name that the path has.
func (p *planner) osFile(changed changedPath) outcome {
	change := osfiles.Change{Old: versionOf(changed.old), New: versionOf(changed.next)}
	change.Old.Opaque = change.Old.Opaque || changed.uncertain
	change.Access = changed.old != nil && changed.next != nil && !changed.old.SameAccessAs(changed.next)
	at := changed.node().Entry.Origin()
	var result outcome
	for _, name := range dedupe.InOrder(append(p.next.Names(changed.path), p.old.Names(changed.path)...)) {
		change.Path = name
		verdict, known := osfiles.Lookup(machine{p.Analysis}, change)
		if !known {
			continue
		}
		for _, step := range verdict.Steps {
			result = result.or(p.osStep(step.Action, cause{what: step.Why, at: at}))
		}
		if verdict.HostServices != "" {
			result = result.leadingTo(p.restartAll(false, verdict.HostServices, at))
		}
		if verdict.Containers != "" {
			result = result.leadingTo(p.restartAll(true, verdict.Containers, at))
		}
		for _, written := range verdict.Writes {
			result = result.leadingTo(p.readersOfWritten(written, changed))
		}
	}
	return result
}

// readersOfWritten touches the units that read or mount a path which the OS writes because of a changed file.
func (p *planner) readersOfWritten(written string, changed changedPath) outcome {
	resolved, _ := p.next.Resolve(written)
	uses := slices.Concat(p.next.Uses(resolved), p.next.UsesBelow(resolved))
	// A mount of a folder such as /etc/pki is too wide to explain a file, but it does hold this one.
	for folder := path.Dir(resolved); strings.HasPrefix(folder, "/etc/"); folder = path.Dir(folder) {
		uses = append(uses, p.next.Uses(folder)...)
	}
	entry := changed.node().Entry
	var result outcome
	for _, use := range uses {
		if !use.Verb.Interprets() && use.Verb != unitgraph.Mounts {
			continue
		}
		for _, unit := range use.Units {
			what := fmt.Sprintf("%s %s %s, which changes with %s", unit.Name, use.Verb, objectOf(use), entry.Name)
			why := cause{what: what, at: entry.Origin()}
			result = result.or(p.touch(touch{id: unit.ID, staleness: inputChanged}, why))
		}
	}
	return result
}

func versionOf(node *unitgraph.Node) osfiles.Version {
	if node == nil {
		return osfiles.Version{Kind: osfiles.Absent}
	}
	kinds := map[render.Kind]osfiles.Kind{
		render.KindFile:      osfiles.File,
		render.KindDirectory: osfiles.Directory,
		render.KindLink:      osfiles.Link,
	}
	return osfiles.Version{Kind: kinds[node.Kind], Text: node.Text, Opaque: node.Opaque}
}

// osStep schedules a step of the table, with what the config's own units need because of it.
func (p *planner) osStep(action disruption.Action, why cause) outcome {
	result := outcome{action: action, cause: why}
	if action.Type == disruption.None || action.Type == disruption.Reboot {
		return result
	}
	if action.Type == disruption.DaemonReload {
		// Each systemd fills facts of the machine, such as its name, into its own units.
		for _, unit := range p.next.AllUnits() {
			if unit.Own {
				p.schedule.daemonReload(unit.User, why)
			}
		}
	}
	if !action.Type.OnUnit() {
		p.schedule.addForOS(action, why.line(""))
		return result
	}
	id := unitgraph.ID{User: action.User, Name: unitfile.Name(action.Unit)}
	unit := p.next.Unit(id)
	if unit.Masked {
		result = only(disruption.None, why, ", and is masked")
		result.readerIsMasked = true
		return result
	}
	p.schedule.add(action.Type, id, why.line(""))
	p.schedule.putFirst(id)
	if action.Type == disruption.Reload {
		return result
	}
	return result.leadingTo(p.carryAlong(carry{id, action.Type}))
}

// restartAll touches each service of the config that keeps running: either those that are containers, or the others.
func (p *planner) restartAll(containers bool, because string, at diag.Position) outcome {
	if result, found := p.restartedAll[containers]; found {
		return result
	}
	var result outcome
	for _, unit := range p.next.AllUnits() {
		keepsProcesses := !unit.IsOneshot() || unit.RunsContainer()
		isService := unit.Own && unit.Is(".service") && !unit.IsTemplate() && !unit.IsJob()
		if isService && keepsProcesses && unit.RunsContainer() == containers {
			why := cause{what: string(unit.Name) + " " + because, at: at}
			result = result.or(p.touch(touch{id: unit.ID, staleness: inputChanged}, why))
		}
	}
	p.restartedAll[containers] = result
	return result
}
