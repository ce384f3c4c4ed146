package fleet

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/render"
)

// DefaultFirstSoak is how long the first real machine of a group must stay healthy.
const DefaultFirstSoak = 10 * time.Second

// Traits are the ways in which fleets of single machines differ when they plan.
type Traits struct {
	Adopt policy.Adopt
	// Cluster is set if a pool with neither nodes nor nodeSelector takes no node.
	Cluster bool
	// Refuse, if set, says why the fleet cannot make a change, or returns "".
	Refuse func(render.Change) string
	// NoReplace, if set, says why the fleet cannot replace a node.
	NoReplace string
	// Doubt, if set, says why the fleet cannot serve a pool as it is declared, or returns "".
	Doubt func(*policy.Pool) string
	// Foresee, if set, predicts the change between two commits' pools, for a fleet that does not go
	// by Simmer's own rules. old is nil for a new pool. It also returns warnings.
	Foresee func(head *policy.Repository, old, pool *policy.Pool) (*Change, []string)
}

// Decide turns changes into what a target of the fleet must do.
func (t Traits) Decide(pool *policy.Pool, changes []render.Change, owed ...disruption.Action) *Change {
	change := &Change{Decision: pool.Decide(changes, owed...), Remarks: map[render.Key]string{}}
	digest := sha256.New()
	for i, ruling := range change.Rulings {
		reason := t.refusal(ruling.Change)
		if reason == "" && ruling.Level == disruption.LevelReplace {
			reason = t.NoReplace
		}
		if reason != "" {
			change.Rulings[i] = policy.Ruling{Change: ruling.Change, Level: disruption.LevelRefused}
			change.Level, change.Actions, change.Remarks[ruling.Key] = disruption.LevelRefused, nil, reason
		}
		fmt.Fprintf(digest, "%q %s\n", ruling.Key, ruling.Op)
	}
	fmt.Fprintf(digest, "%s %q", pool.Config.ID, change.Actions)
	change.Group = fmt.Sprintf("%.8x", digest.Sum(nil))
	return change
}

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

func (t Traits) refusal(change render.Change) string {
	if t.Refuse == nil {
		return ""
	}
	return t.Refuse(change)
}

// RefuseImageChanges is the Refuse of a fleet that cannot change a machine's OS image.
func RefuseImageChanges(change render.Change) string {
	switch change.Kind {
	case render.KindExtensions, render.KindKernelType, render.KindOSImage:
		return fmt.Sprintf("this fleet cannot apply %s; take it out of the config", change.Kind)
	default:
		return ""
	}
}
