package fleet

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/simmer-gitops/simmer/policy/disruption"
)

// NoProvider is the NoReplace of a fleet that has nothing to make machines with.
const NoProvider = "it takes a new machine, and there is no --provider to make one"

// ReplacementRole is a target's part in the replacement of a node. The budget counts each role in its own way.
type ReplacementRole int

const (
	// NoRole is an ordinary member of its pool.
	NoRole ReplacementRole = iota
	// HasSuccessor is an old node whose successor exists, or is being made. It counts against maxSurge.
	HasSuccessor
	// NeedsSuccessor is an old node that was deleted first, and has yet to get a successor.
	NeedsSuccessor
	// Surplus is a node that does not count towards the size of its pool, such as a successor beside its old node.
	Surplus
)

// Trigger is why a node is replaced, if not for a change of its config.
type Trigger string

// The triggers.
const (
	Cycle     Trigger = "cycle"
	Unhealthy Trigger = "unhealthy"
	// Unfinished is for a node whose replacement has begun, and stopped half-way.
	Unfinished Trigger = "unfinished"
	// Template is for a node that goes with the others, because its provider replaces all that one template made.
	Template Trigger = "template"
)

// Replacement is one node giving way to another, as notes and `status` show it.
type Replacement struct {
	Pool string `json:"pool,omitempty" yaml:"-"`
	// Old and New name the nodes, as far as they are known.
	Old string `json:"old,omitempty" yaml:"old,omitempty"`
	New string `json:"new,omitempty" yaml:"new,omitempty"`
	// Step is what it is doing or waiting for, or how it ended.
	Step string `json:"step" yaml:"step"`
	// Created and Ready are of the new machine, and Deleted of the old.
	Started time.Time `json:"started,omitzero" yaml:"started,omitempty"`
	Created time.Time `json:"created,omitzero" yaml:"created,omitempty"`
	Ready   time.Time `json:"ready,omitzero" yaml:"ready,omitempty"`
	Deleted time.Time `json:"deleted,omitzero" yaml:"deleted,omitempty"`
}

// Replaces reports whether the target's change is to be replaced.
func (t *Target) Replaces() bool { return t.Change != nil && t.Change.Level == disruption.LevelReplace }

// Replacing returns the change that replaces a target for a trigger, and so also makes
// the change that it was due. request tells one cycle from the next.
func Replacing(target *Target, trigger Trigger, request int) *Change {
	change := &Change{Trigger: trigger}
	var dueGroup string
	if due := target.Change; due != nil && !target.OnlyOSUpdate() {
		change.Rulings = due.Rulings
		change.Remarks = due.Remarks
		change.Repairs = due.Repairs
		if due.Level != disruption.LevelUnchanged {
			dueGroup = due.Group
		}
	}
	change.Level = disruption.LevelReplace
	change.Actions = []disruption.Action{{Type: disruption.Replace}}
	identity := fmt.Appendf(nil, "%s %s %d %s", target.OwnPool().ConfigID(), trigger, request, dueGroup)
	change.Group = fmt.Sprintf("%.8x", sha256.Sum256(identity))
	if target.Pool.HasNodeVars() {
		change.Refuse(whyNotReplaced(target.Pool, trigger))
	}
	return change
}

// Admitting returns the change by which a machine that was just made from its desired config takes that as its own,
// with no action. The pool's checks and soak then show whether the group is sound.
func Admitting(target *Target, group string) *Change {
	change := &Change{Group: group}
	change.Level = disruption.LevelNone
	change.Actions = []disruption.Action{{Type: disruption.None}}
	if target.Change != nil {
		change.Rulings = target.Change.Rulings
		change.Keep = target.Change.Keep
	}
	return change
}
