// Package node holds what passes between a fleet and the code on one machine:
// an Assignment goes to the machine, and a Report comes back.
package node

import (
	"errors"
	"time"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/render"
)

// ErrMismatch means that a node is not in the state that an assignment was
// planned from. Nothing was written, and the node is planned again.
var ErrMismatch = errors.New("the node is not on the config that the plan starts from")

// Requests are the counters that `simmer retry` and `simmer repair` raise for a pool.
type Requests struct {
	Retry  int `json:"retry,omitempty"`
	Repair int `json:"repair,omitempty"`
}

// Assignment is one planned change for one node. With no Write and no Actions
// the node only records To as its config.
type Assignment struct {
	// Plan is the commit of the plan that allows the change.
	Plan string `json:"plan"`
	// From is the Revision of the config that the node must be on; "" for a first-seen node.
	From string         `json:"from,omitempty"`
	To   *render.Config `json:"to"`
	// Born is set if the change of a first-seen node starts from its stamp, which must name the config with that ID.
	Born string `json:"born,omitempty"`
	// Write names the only entries that may be touched: each is made as To
	// says, or removed if To has none.
	Write []render.Key `json:"write,omitempty"`
	// Repairs are those of Write that are written only because they drifted.
	Repairs []render.Key `json:"repairs,omitempty"`
	// Reset names the entries whose Own sides are written too, because `simmer repair` asked for it.
	Reset []render.Key `json:"reset,omitempty"`
	// Keep names entries that differ on a first-seen node and are accepted as
	// they are: they are not drift until a later assignment writes them.
	Keep    []render.Key        `json:"keep,omitempty"`
	Actions []disruption.Action `json:"actions,omitempty"`
	// Group names the change; it is the same for all nodes that get the same one.
	Group string `json:"group,omitempty"`
	// Soak is how long the node must stay healthy before the change counts as done.
	Soak     time.Duration      `json:"soak,omitempty"`
	Checks   []disruption.Check `json:"checks,omitempty"`
	Requests Requests           `json:"requests,omitzero"`
	// OSUpdate is set if the reboot among the Actions is to start that update.
	OSUpdate *OSUpdate `json:"osUpdate,omitempty"`
}

// Work is the assignment as a change that starts now.
func (a Assignment) Work(now time.Time) Work {
	return Work{Config: a.To.ID, Group: a.Group, Level: disruption.LevelOf(a.Actions), Step: Preparing, Since: now}
}

// Report is what a node says of itself. No text in it holds a secret, bytes of
// the node's files, or a check's output, because that text goes to git.
type Report struct {
	// Current is the last config that the node reached; nil if it is first-seen.
	Current *render.Config
	// Differences are the entries where the machine differs from Current or,
	// if it is first-seen, from its target. Empty while there is Work.
	Differences []Difference
	// Birth is set on an idle first-seen node that has a stamp, once it has a target.
	Birth *Birth
	// UpdateLockedSince is set while an OS update is staged and finalization-locked. Zero while there is Work.
	UpdateLockedSince time.Time
	// Work is the change in flight, if any.
	Work *Work
	// Group is that of the last assignment, if it succeeded.
	Group string
	// Failure is how the last assignment failed, if it did.
	Failure *Failure
	// Requests are those of the last assignment, however it ended.
	Requests Requests
	// OS is nil on a machine with no update_engine. While there is Work, it tells only of a failed update.
	OS *OSStatus
}

// Step is the part of a change that a node is in.
type Step string

// The steps, in order.
const (
	Preparing   Step = "preparing"
	Writing     Step = "writing"
	Acting      Step = "acting"
	Rebooting   Step = "rebooting"
	Verifying   Step = "verifying"
	RollingBack Step = "rolling back"
)

// Work is a change in flight.
type Work struct {
	Config string           `json:"config"`
	Group  string           `json:"group,omitempty"`
	Level  disruption.Level `json:"level"`
	Step   Step             `json:"step"`
	Since  time.Time        `json:"since"`
}

// Failure is an assignment that was refused by the node or undone.
type Failure struct {
	// Config and Revision are those of the config that failed.
	Config   string           `json:"config"`
	Revision string           `json:"revision,omitempty"`
	Level    disruption.Level `json:"level"`
	Cause    string           `json:"cause"`
	At       time.Time        `json:"at"`
	// Degraded is set if the node is not healthy on its old config either.
	Degraded bool `json:"degraded,omitempty"`
	// Retry is set if the cause may lie outside the config, so that this node may try it once more.
	Retry bool `json:"retry,omitempty"`
	// Owed are the actions that a node still needs, if it is degraded or has yet to confirm an OS update.
	Owed []disruption.Action `json:"owed,omitempty"`
}
