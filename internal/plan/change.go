package plan

import (
	"fmt"

	"github.com/simmer-gitops/simmer/internal/fleet"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/render"
)

// Change is one entry that differs.
type Change struct {
	Kind render.Kind `json:"kind"`
	Name string      `json:"name"`
	Op   render.Op   `json:"op"`
	// Source is where the entry is declared, and Rule where its rule is, as file:line.
	Source     string        `json:"source"`
	Rule       string        `json:"rule"`
	Disruption policy.Level  `json:"disruption"`
	Reason     policy.Reason `json:"reason,omitempty"`
	// Details say what the diff does not: a new mode, a rotated secret, why there is no diff.
	Details []string `json:"details,omitempty"`
	Diff    string   `json:"diff"`
}

func (b *builder) changes(pool *policy.Pool, change *fleet.Change) []Change {
	changes := []Change{}
	if change == nil {
		return changes
	}
	private := privateDirectories(pool.Config, change.Rulings)
	for _, ruling := range change.Rulings {
		shown := Change{
			Kind: ruling.Kind, Name: ruling.Name, Op: ruling.Op, Source: ruling.Entry().Origin().FileLine(),
			Rule: ruling.Rule, Disruption: ruling.Level, Reason: ruling.Reason,
		}
		shown.Diff, shown.Details = b.scrub.describe(ruling.Change, private)
		if ruling.Op == render.Removed && ruling.Kind == render.KindUnit && ruling.Old.Unit.Contents != "" && !change.LeavesUnits {
			shown.Details = append([]string{"it is stopped and disabled"}, shown.Details...)
		}
		if remark := change.Remarks[ruling.Key]; remark != "" {
			shown.Details = append([]string{remark}, shown.Details...)
		}
		changes = append(changes, shown)
	}
	return changes
}

// warnOf adds what a reviewer must know of a change and cannot see in its diff.
func (b *builder) warnOf(pool *policy.Pool, change *fleet.Change) {
	for _, ruling := range change.Rulings {
		at := ruling.Entry().Origin().FileLine()
		switch {
		case ruling.Reason == policy.NewNodesOnly:
			b.warn(fmt.Sprintf("%s: %s is %s for new machines only; the running nodes of %s stay as they are", at, ruling.Key, ruling.Op, pool.Name))
		case ruling.Kind == render.KindKernelArguments && change.Level != policy.LevelReplace:
			b.warn(at + ": Simmer cannot roll back a kernel that will not boot; have console access to the first node")
		case ruling.Kind == render.KindUnit && ruling.Name == "simmer.service" && ruling.Op == render.Removed:
			b.warn(at + ": removing simmer.service stops Simmer for good on a host that has no earlier copy of the unit, and that host keeps its slot until `simmer forget`")
		case ruling.Kind == render.KindUser && hasKeys(ruling.Old) && !hasKeys(ruling.New):
			b.warn(fmt.Sprintf("%s: the user %s loses the last SSH key that the config gave it", at, ruling.Name))
		}
	}
	if len(change.Keep) > 0 {
		var names []string
		for _, key := range change.Keep {
			names = append(names, key.Name)
		}
		b.warn("kept as it is on a first-seen node until git changes it: " + fleet.Enumerate(names))
	}
}

func hasKeys(entry *render.Entry) bool {
	return entry != nil && !entry.User.Absent && len(entry.User.SSHKeys) > 0
}
