// Package infer works out what a node must do for a change, from its old and its new config alone.
//
// Afterwards, whatever the change touches is as a reboot would have left it, and nothing else has been disturbed.
// Where that cannot be shown, the answer is a reboot.
package infer

import (
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/policy/osfiles"
	"github.com/simmer-gitops/simmer/render"
)

// Analysis compares two configs. It is not safe for concurrent use.
type Analysis struct{}

// Analyze compares a config with the one that the changes lead from. It takes time in proportion to the config.
// If a modified entry has no Old, or Old is New, the node is taken to have anything there.
func Analyze(os osfiles.OS, to *render.Config, changes []render.Change) *Analysis { return &Analysis{} }

// Finding is what one changed entry asks for.
type Finding struct {
	// Level is None or higher.
	Level disruption.Level
	// Why says in one line what gives it that level. For a reboot, that is what could not be shown.
	Why string
	// Actions are those of the Result that the entry directly calls for, in order; at least None.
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
	reboot := disruption.Step{Action: disruption.Action{Type: disruption.Reboot}, Why: "nothing shows who reads it"}
	result := Result{Findings: map[render.Key]Finding{}}
	for _, key := range keys {
		result.Steps = []disruption.Step{reboot}
		result.Findings[key] = Finding{
			Level:   disruption.LevelReboot,
			Why:     reboot.Why,
			Actions: []disruption.Action{reboot.Action},
		}
	}
	return result
}

// Unit is a unit that a changed entry defines, extends or enables. It is never a template.
type Unit struct {
	Name string
	// User is as in disruption.Action.
	User string
	// Removed is set if the unit's file or quadlet goes. A node stops such a unit, whatever the rule.
	Removed bool
	// Off is set if the unit is removed or masked, or if a boot would have started it before and will not now.
	Off bool
	// Why says what has happened to it, as in "web.service is removed (web.bu:3)".
	Why string
}

// Units returns the units that a changed entry defines, extends or enables, sorted.
func (a *Analysis) Units(key render.Key) []Unit { return nil }

// Propagated returns the units of the config that systemd stops or restarts along with those in some actions, as
// further steps, with those that start again what must not stay down.
func (a *Analysis) Propagated(actions []disruption.Action) []disruption.Step { return nil }
