package nodeconfig

import "github.com/simmer-gitops/simmer/reconciler/fleet/node"

// Birth is a node.Birth as it is stored.
type Birth struct {
	Fault   string        `json:"fault,omitempty"`
	Config  string        `json:"config,omitempty"`
	Node    string        `json:"node,omitempty"`
	Changes []BirthChange `json:"changes,omitempty"`
	Edits   []Difference  `json:"edits,omitempty"`
}

// BirthChange is a node.BirthChange without its old entry, whose contents must stay on the node.
type BirthChange struct {
	Change
	Rotated []string         `json:"rotated,omitempty"`
	Removed node.UnitOutline `json:"removed,omitzero"`
}

func birthOf(from *node.Birth) *Birth {
	if from == nil {
		return nil
	}
	birth := &Birth{Fault: from.Fault, Config: from.Config, Node: from.Node}
	for _, c := range from.Changes {
		birth.Changes = append(birth.Changes, BirthChange{Change{c.Key, c.Op}, c.Rotated, c.Removed})
	}
	for _, edit := range from.Edits {
		birth.Edits = append(birth.Edits, differenceOf(edit))
	}
	return birth
}

// Parse returns the birth that the agent reported, or nil if it reported none.
func (b *Birth) Parse() *node.Birth {
	if b == nil {
		return nil
	}
	birth := &node.Birth{Fault: b.Fault, Config: b.Config, Node: b.Node}
	for _, c := range b.Changes {
		birth.Changes = append(birth.Changes, node.BirthChange{Key: c.Key, Op: c.Op, Rotated: c.Rotated, Removed: c.Removed})
	}
	for _, edit := range b.Edits {
		birth.Edits = append(birth.Edits, edit.Parse())
	}
	return birth
}
