package fleet

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/render"
)

// Edit names an entry that a change touches. It says no more than a plan does, so it may be published.
type Edit struct {
	render.Key
	Removed bool `json:"removed,omitempty"`
	// Rotated names the entry's secrets whose values change.
	Rotated []string `json:"rotated,omitempty"`
}

// Edits are all that a target's change takes from git, on the way to one config.
type Edits struct {
	Config  string `json:"config"`
	Entries []Edit `json:"entries,omitempty"`
}

// Edits returns those of the change that the target has pending, is making or has failed.
// It returns nil if they are not known, as for a node that has been deleted.
func (t *Target) Edits() *Edits {
	var changes []render.Change
	switch {
	case t.Desired == nil:
		return nil
	case t.Peer != nil && t.Peer.Edits != nil && t.Desired.Is(t.Peer.Edits.Config):
		return t.Peer.Edits
	case t.Change != nil && len(t.Change.Rulings) > 0:
		changes = t.Change.fromGit()
	case t.Running != nil:
		changes = render.Diff(t.Running, t.Desired)
	case !t.Desired.Is(t.Config):
		return nil
	}
	edits := &Edits{Config: t.Desired.ID}
	for _, change := range changes {
		edit := Edit{Key: change.Key, Removed: change.Op == render.Removed}
		edit.Rotated = append(edit.Rotated, change.Rotated...)
		edits.Entries = append(edits.Entries, edit)
	}
	return edits
}

// fromGit leaves out the repairs of drift, and what only new machines get.
func (c *Change) fromGit() []render.Change {
	repairs := sets.New(c.Repairs...)
	var changes []render.Change
	for _, ruling := range c.Rulings {
		if ruling.Level != disruption.LevelUnchanged && !repairs.Has(ruling.Key) {
			changes = append(changes, ruling.Change)
		}
	}
	return changes
}
