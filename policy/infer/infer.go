// Package infer works out what a node must do for a change, from its old and its new config alone.
//
// Afterwards, whatever the change touches is as a reboot would have left it, and nothing else has been disturbed.
// Where that cannot be shown, the answer is a reboot.
//
// Each changed entry is followed to the units that it defines or that read it (entry.go, readers.go, osfile.go). Each
// of those is touched: it gets a verdict from its own two versions (verdict.go), which spreads to the units around it
// (spread.go, followers.go, dependents.go). A schedule gathers the actions, and puts them in order (order.go).
package infer

import (
	"slices"
	"sync"

	"github.com/simmer-gitops/simmer/internal/load/unitgraph"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/policy/osfiles"
	"github.com/simmer-gitops/simmer/render"
)

// Analysis compares two configs. It is not safe for concurrent use.
type Analysis struct {
	os        osfiles.OS
	old, next *unitgraph.Graph
	changes   map[render.Key]render.Change
	// unstarted and signatureKeys are worked out at their first use.
	unstarted     func() *unitgraph.Unit
	signatureKeys func() map[string]*unitgraph.Node
}

// Analyze compares a config with the one that the changes lead from. It takes time in proportion to the config.
// If a modified entry has no Old, or Old is New, the node is taken to have anything there.
func Analyze(os osfiles.OS, to *render.Config, changes []render.Change) *Analysis {
	a := &Analysis{os: os, changes: map[render.Key]render.Change{}}
	var old []*render.Entry
	for _, change := range changes {
		a.changes[change.Key] = change
		if change.Old != nil {
			old = append(old, change.Old)
		}
	}
	next := unitgraph.EntriesOf(to)
	for _, entry := range next {
		change, changed := a.changes[entry.Key]
		if !changed || change.Op == render.Modified && change.Old == nil {
			old = append(old, entry)
		}
	}
	slices.SortFunc(old, func(a, b *render.Entry) int { return a.Compare(b.Key) })

	platform := unitgraph.CoreOS()
	if os == osfiles.Flatcar {
		platform = unitgraph.Flatcar()
	}
	a.old = unitgraph.Build(platform, old)
	a.next = unitgraph.Build(platform, next)
	a.old.LeaveOut(func(unit *unitgraph.Unit) bool { return isMissing(unit, a.next.Unit(unit.ID)) })
	a.next.LeaveOut(func(unit *unitgraph.Unit) bool { return isMissing(unit, a.old.Unit(unit.ID)) })
	a.unstarted = sync.OnceValue(a.findUnstarted)
	a.signatureKeys = sync.OnceValue(a.findSignatureKeys)
	return a
}

// Finding is what one changed entry asks for.
type Finding struct {
	// Level is None or higher.
	Level disruption.Level
	// Why says in one line what gives it that level. For a reboot, that is what could not be shown.
	Why string
	// Actions has the one that gives it its level, and those that no entry before it has called for.
	Actions []disruption.Action
	// NotInEffect, if set, says that running nodes get the entry's files but not their effect, as with a run-once
	// unit or a volume that podman keeps. It is a sentence with the way out.
	NotInEffect string
}

// Result is what a node must do for some of the changed entries.
type Result struct {
	// Steps are in the order in which they must run, each once, with the DaemonReload that they need and with what
	// systemd stops and restarts along with them. They are a lone Reboot if any finding is one, and may be empty.
	Steps    []disruption.Step
	Findings map[render.Key]Finding
}

// Infer decides on some of the changed paths and units. The rest are taken to be dealt with by rules.
// It takes time in proportion to what those entries affect.
func (a *Analysis) Infer(keys ...render.Key) Result {
	p := newPlanner(a)
	result := Result{Findings: map[render.Key]Finding{}}
	outcomes := make([]outcome, len(keys))
	var reboot []disruption.Step
	for i, key := range keys {
		outcomes[i] = p.entry(i, a.changes[key])
		if outcomes[i].action.Type == disruption.Reboot && reboot == nil {
			reboot = []disruption.Step{{Action: outcomes[i].action, Why: outcomes[i].why()}}
		}
	}
	steps := p.schedule.steps()
	actions := make([][]disruption.Action, len(keys))
	for _, step := range steps {
		actions[step.entry] = append(actions[step.entry], step.Action)
		result.Steps = append(result.Steps, step.Step)
	}
	for i, key := range keys {
		result.Findings[key] = p.finding(outcomes[i], actions[i])
	}
	if reboot != nil {
		result.Steps = reboot
	}
	return result
}

func (p *planner) finding(o outcome, actions []disruption.Action) Finding {
	main := p.schedule.final(o.action)
	if main.Type == disruption.Reboot {
		actions = nil
	}
	if !slices.Contains(actions, main) && (main.Type != disruption.None || len(actions) == 0) {
		actions = append(actions, main)
	}
	return Finding{Level: disruption.LevelOf(actions), Why: o.why(), Actions: actions, NotInEffect: o.notInEffect}
}
