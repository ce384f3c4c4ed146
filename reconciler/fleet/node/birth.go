package node

import "github.com/simmer-gitops/simmer/render"

// Birth is what the stamp of `simmer render` tells of a first-seen node.
type Birth struct {
	// Fault says why the stamp cannot be read. Nothing else is set then.
	Fault string
	// Config is the ID of the config that the node was provisioned from.
	Config string
	// Node is the name that it was provisioned under, if that is not the one that it has now.
	Node string
	// Changes lead from that config to the node's target.
	Changes []BirthChange
	// Edits are the entries that are neither as they were at birth, nor as the target has them.
	Edits []Difference
}

// BirthChange is an entry that git has changed since a node was provisioned.
type BirthChange struct {
	render.Key
	Op render.Op
	// Old is nil if the entry was edited, and once the change has left the machine.
	Old *render.Entry
	// Rotated names the entry's secrets that have other values now.
	Rotated []string
	// Removed outlines a removed unit or quadlet, in case there is no Old.
	Removed UnitOutline
}

// UnitOutline says which parts a unit had, and not what they held.
type UnitOutline struct {
	Contents bool     `json:"contents,omitempty"`
	Dropins  []string `json:"dropins,omitempty"`
	Enabled  *bool    `json:"enabled,omitempty"`
	Mask     *bool    `json:"mask,omitempty"`
	// Service is that of a quadlet which names its own.
	Service string `json:"service,omitempty"`
}
