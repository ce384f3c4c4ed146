package nodeconfig

import (
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/policy/disruption"
)

// Protocol is the version that this agent speaks. Version 1, which no status names, knows the actions None,
// DaemonReload, Reload, Restart, Drain and Reboot, and would run those of a user in the system's systemd.
const Protocol = 2

// fromPrefix is before the From of an assignment that needs version 2. An agent of version 1 takes that for a config
// which it is not on, and ends the assignment without touching the machine.
const fromPrefix = "v2:"

// Knows reports whether the agent that wrote the status can carry out some actions.
func (s *Status) Knows(actions []disruption.Action) bool {
	return s.Protocol >= Protocol || !slices.ContainsFunc(actions, disruption.Action.NeedsVersion2)
}

// SetFrom names the config that the node must be on, or none. It must be called after the actions are set.
func (a *Assignment) SetFrom(ref Ref) {
	a.From = string(ref)
	if slices.ContainsFunc(a.Actions, disruption.Action.NeedsVersion2) {
		a.From = fromPrefix + a.From
	}
}

// FromRef returns what SetFrom was given.
func (a *Assignment) FromRef() Ref { return Ref(strings.TrimPrefix(a.From, fromPrefix)) }
