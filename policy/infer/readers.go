package infer

import (
	"slices"

	"github.com/simmer-gitops/simmer/internal/load/unitgraph"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/render"
)

// useFilter says whether a use of a path counts.
type useFilter func(use *unitgraph.Use, name string) bool

// namesItself picks the units that need a file of the OS for their own work, such as an EnvironmentFile=.
// Containers mount such files out of habit, and scripts name them in passing.
func namesItself(use *unitgraph.Use, name string) bool {
	return use.Path == name && use.Verb.Interprets()
}

// useVisit is a use, and whether the files that name its path are followed too.
type useVisit struct {
	use       *unitgraph.Use
	withFiles bool
	// isProgram is set if the changed path is one that a unit runs.
	isProgram bool
}

// readers touches the units that use a path in either config. With a filter, it follows only the uses that pass
// and that units make themselves. The outcome is not known if no use shows what the path is for.
func (p *planner) readers(changed changedPath, filter useFilter) outcome {
	var result outcome
	for _, graph := range []*unitgraph.Graph{p.next, p.old} {
		for _, name := range graph.Names(changed.path) {
			uses := graph.Uses(name)
			isProgram := isRunByUnit(uses)
			for _, use := range uses {
				if filter == nil || filter(use, name) {
					result = result.or(p.reader(graph, changed, useVisit{use, filter == nil, isProgram}))
				}
			}
		}
	}
	return result
}

func (p *planner) reader(graph *unitgraph.Graph, changed changedPath, visit useVisit) outcome {
	use := visit.use
	switch {
	case use.Verb == unitgraph.Tests && !changesPresence(changed):
		return outcome{}
	case use.Variables && !changed.uncertain && unitgraph.SameVariables(changed.old, changed.next):
		entry := changed.next.Entry
		return only(disruption.None, cause{what: "only comments in " + entry.Name + " have changed", at: entry.Origin()}, "")
	}
	found := p.followUse(graph, visit, "")
	if !explains(use, changed, found) {
		return outcome{}
	}
	return found
}

func isRunByUnit(uses []*unitgraph.Use) bool {
	return slices.ContainsFunc(uses, func(use *unitgraph.Use) bool {
		return use.Verb == unitgraph.Runs && len(use.Units) > 0
	})
}

func changesPresence(changed changedPath) bool {
	isEmpty := func(node *unitgraph.Node) bool { return node.Text == "" }
	return changed.old == nil || changed.next == nil || changed.uncertain || isEmpty(changed.old) != isEmpty(changed.next)
}

// explains reports whether a use shows what a path is for. A backup or a condition does not: the file's real reader
// may be one that the config does not show.
func explains(use *unitgraph.Use, changed changedPath, found outcome) bool {
	switch use.Verb {
	case unitgraph.Copies:
		return found.level().Above(disruption.LevelNone)
	case unitgraph.Tests:
		node := changed.node()
		return node.Text == "" || node.Kind != render.KindFile || found.level() == disruption.LevelReboot
	default:
		return true
	}
}

// followUse touches those who make a use. named is the changed path, if the use is of a file that only leads to that.
func (p *planner) followUse(graph *unitgraph.Graph, visit useVisit, named string) outcome {
	if result, seen := p.ofUse[visit]; seen {
		return result
	}
	p.ofUse[visit] = outcome{}
	use := visit.use
	var result outcome
	for _, unit := range use.Units {
		why := cause{what: string(unit.Name) + " " + string(use.Verb) + " " + objectOf(use), at: unit.Origin, names: named}
		found := p.touchReader(unit, use.Verb, why)
		isLeftAlone := found.action.Type == disruption.None && use.Verb != unitgraph.RunsLater
		if isLeftAlone && !visit.isProgram && p.hasLeftServices(unit.ID) {
			found = only(disruption.Reboot, why, ", and leaves something running that may read it too")
		}
		found.cause = cause{what: why.what, at: why.at}
		result = result.or(found)
	}
	if visit.withFiles {
		for _, file := range use.Files {
			found := p.followFile(graph, file, visit.isProgram, objectOf(use))
			// Of a long chain of files, only the two ends are told.
			found.names = objectOf(use)
			result = result.or(found)
		}
	}
	p.ofUse[visit] = result
	return result
}

// hasLeftServices reports whether a job that is not run now may have handed a file to something that still runs.
func (p *planner) hasLeftServices(id unitgraph.ID) bool {
	old, next := p.versions(id)
	return existed(old, next) && !old.IsTemplate() && old.LeavesServices()
}

func objectOf(use *unitgraph.Use) string {
	if use.HasWildcard() {
		return "files in " + use.Spelling
	}
	return use.Spelling
}

// followFile touches those who run or read a file on the host.
func (p *planner) followFile(graph *unitgraph.Graph, file *unitgraph.Node, isProgram bool, named string) outcome {
	var result outcome
	for _, name := range graph.Names(file.Path) {
		for _, use := range graph.Uses(name) {
			if use.Verb.Interprets() {
				result = result.or(p.followUse(graph, useVisit{use, true, isProgram}, named))
			}
		}
	}
	return result
}

func (p *planner) touchReader(unit *unitgraph.Unit, verb unitgraph.Verb, why cause) outcome {
	switch verb {
	case unitgraph.Watches:
		return p.watched(unit.ID, why)
	case unitgraph.RunsLater:
		return only(disruption.None, why, ", and reads it only then")
	case unitgraph.Tests:
		return p.touch(touch{id: unit.ID, staleness: conditionChanged}, why)
	default:
		return p.touch(touch{id: unit.ID, staleness: inputChanged}, why)
	}
}

// watched tells what a path unit does by itself when the path is written.
func (p *planner) watched(id unitgraph.ID, why cause) outcome {
	watcher := p.next.Unit(id)
	if watcher.Boot == unitgraph.NotStarted || len(watcher.Triggers) == 0 {
		return outcome{}
	}
	started := watcher.Triggers[len(watcher.Triggers)-1]
	remark := ", and will start " + string(started.Name)
	if p.rebootedBy(started) != nil {
		return only(disruption.Reboot, why, remark+", which may reboot the machine")
	}
	return only(disruption.None, why, remark)
}
