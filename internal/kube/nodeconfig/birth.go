package nodeconfig

import "github.com/simmer-gitops/simmer/reconciler/fleet/node"

// Birth is a node.Birth as it is stored, without the old entries.
type Birth struct {
	Fault   string             `json:"fault,omitempty"`
	Config  string             `json:"config,omitempty"`
	Node    string             `json:"node,omitempty"`
	Changes []node.BirthChange `json:"changes,omitempty"`
	Edits   []Difference       `json:"edits,omitempty"`
}

func birthOf(from *node.Birth) *Birth {
	if from == nil {
		return nil
	}
	birth := &Birth{Fault: from.Fault, Config: from.Config, Node: from.Node, Changes: from.Changes}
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
	birth := &node.Birth{Fault: b.Fault, Config: b.Config, Node: b.Node, Changes: b.Changes}
	for _, edit := range b.Edits {
		birth.Edits = append(birth.Edits, edit.Parse())
	}
	return birth
}
