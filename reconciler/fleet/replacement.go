package fleet

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/simmer-gitops/simmer/policy/disruption"
)

// NoProvider is the NoReplace of a fleet that nothing wraps.
const NoProvider = "it takes a new machine, and there is no --provider to make one"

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

// Replacing returns the change that replaces a target for a trigger, and so also makes
// the change that it was due. request tells one cycle from the next.
func Replacing(target *Target, trigger Trigger, request int) *Change {
	change := &Change{Trigger: trigger}
	var due string
	if target.Change != nil {
		change.Rulings, change.Remarks, change.Repairs = target.Change.Rulings, target.Change.Remarks, target.Change.Repairs
		if target.Change.Level != disruption.LevelUnchanged {
			due = target.Change.Group
		}
	}
	change.Level, change.Actions = disruption.LevelReplace, []disruption.Action{{Type: disruption.Replace}}
	change.Group = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%s %s %d %s", target.Pool.Config.ID, trigger, request, due)))
	return change
}

// Refuse turns a triggered replacement into a refused one.
func (c *Change) Refuse(reason string) {
	c.Level, c.Actions, c.Refusal = disruption.LevelRefused, nil, reason
}

// Replaces reports whether the target's change is to be replaced.
func (t *Target) Replaces() bool { return t.Change != nil && t.Change.Level == disruption.LevelReplace }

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

// Admitting returns the change by which a machine that was just made from its pool's config
// takes that as its own, with no action, and proves by the pool's checks and soak that a group is sound.
func Admitting(target *Target, group string) *Change {
	change := &Change{Group: group, Keep: target.Change.Keep}
	change.Level, change.Actions, change.Rulings = disruption.LevelNone, []disruption.Action{{Type: disruption.None}}, target.Change.Rulings
	return change
}
