package fleet

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// Change is what a target must do to reach its desired config.
// Targets may share one Change if they get it from the same config, and none of them has failed.
type Change struct {
	// Group is the same for targets that get the same change.
	Group string
	policy.Decision
	// Trigger is set for a replacement that its rulings alone would not call for.
	Trigger Trigger
	// OSUpdate is set if the change's reboot starts that update, and onlyOSUpdate if it is for nothing else.
	OSUpdate     *node.OSUpdate
	onlyOSUpdate bool
	// Refusal says why the change is refused, if its rulings do not: a line for each reason.
	Refusal string
	// LeavesUnits is set if a unit that is removed keeps running.
	LeavesUnits bool
	// Leaves are the removed files that stay on the node, because others have written to them.
	Leaves []render.Key
	// LostSecrets says which entries would get a placeholder as text, in the place of a secret. Its nodes are held.
	LostSecrets Reason
	// Remarks say more about some of the rulings: how a node differs, or why a fleet refuses.
	Remarks map[render.Key]string
	// Repairs, Reset and Keep are as in node.Assignment.
	Repairs, Reset, Keep []render.Key
}

// NewChange returns the change that carries a decision out, on the way to what a pool's ConfigID names.
// refusal says why the fleet cannot follow one of the rulings, or returns "". One such ruling refuses the whole change.
func NewChange(configID string, decision policy.Decision, refusal func(policy.Ruling) string) *Change {
	change := &Change{Decision: decision, Remarks: map[render.Key]string{}, LostSecrets: lossOfSecrets(decision)}
	for i, ruling := range change.Rulings {
		if reason := refusal(ruling); reason != "" {
			change.Rulings[i] = policy.Ruling{Change: ruling.Change, Level: disruption.LevelRefused}
			change.Remarks[ruling.Key] = reason
			change.Level = disruption.LevelRefused
			change.Actions = nil
		}
	}
	// Nodes and plans store the group, so this digest is part of their formats.
	digest := sha256.New()
	for _, ruling := range change.Rulings {
		fmt.Fprintf(digest, "%q %s\n", ruling.Key, ruling.Op)
	}
	fmt.Fprintf(digest, "%s %q", configID, change.Actions)
	change.Group = fmt.Sprintf("%.8x", digest.Sum(nil))
	return change
}

// RuledActions lists the actions that the rulings call for, before a heavier one such as a reboot absorbs the rest.
// It passes over the rulings on the given entries.
func (c *Change) RuledActions(except ...render.Key) []disruption.Action {
	var actions []disruption.Action
	excepted := sets.New(except...)
	for _, ruling := range c.Rulings {
		if !excepted.Has(ruling.Key) {
			actions = append(actions, ruling.Actions...)
		}
	}
	return actions
}

// OnlyRepairs reports whether the change holds no more than putting back what the node's config already says.
func (c *Change) OnlyRepairs() bool { return len(c.Repairs) >= len(c.Rulings) }

// Raise makes the change count as at least that level, for what only live nodes could tell.
func (c *Change) Raise(level disruption.Level) {
	if !level.Above(c.Level) {
		return
	}
	c.Level = level
	c.Actions = nil
	if level.Above(disruption.LevelDrain) {
		c.Actions = []disruption.Action{{Type: disruption.ActionType(level)}}
	}
}

// Refuse turns the change into a refused one, for a reason that lies in none of its rulings.
func (c *Change) Refuse(reason string) {
	c.Level = disruption.LevelRefused
	c.Actions = nil
	c.Refusal = reason
}

// addRemarks keeps the remarks that the change already has, since those say why it is refused.
func (c *Change) addRemarks(remarks map[render.Key]string) {
	for key, remark := range remarks {
		c.Remarks[key] = cmp.Or(c.Remarks[key], remark)
	}
}
