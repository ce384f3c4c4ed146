package plan

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// Change is one entry that differs.
type Change struct {
	Kind render.Kind `json:"kind"`
	Name string      `json:"name"`
	Op   render.Op   `json:"op"`
	// Source is where the entry is declared, and Rule where its rule is, as file:line.
	Source     string           `json:"source"`
	Rule       string           `json:"rule"`
	Disruption disruption.Level `json:"disruption"`
	Reason     policy.Reason    `json:"reason,omitempty"`
	// Why is what inference has found. Under a rule, it is set only if a removed unit raises the level.
	Why string `json:"why,omitempty"`
	// NotInEffect, if set, says that running nodes get the entry but not its effect, and what to do about that.
	NotInEffect string `json:"notInEffect,omitempty"`
	// Details say what is safe to publish: a new mode, a rotated secret, how many SSH keys come and go.
	Details []string `json:"details,omitempty"`
	// Lines is nil if no line changes, the contents are binary, or the other side is known only to a node.
	Lines *LineCount `json:"lines,omitempty"`
	// Diff is set only in a plan that was built with Head.Diffs.
	Diff string `json:"diff,omitempty"`

	// diffNote is the one of Details that says why there is no Diff.
	diffNote string
	// origin is Source in its parts, and link its address on the forge.
	origin diag.Position
	link   string
}

func (b *builder) changes(pool *policy.Pool, change *fleet.Change) []Change {
	changes := []Change{}
	if change == nil {
		return changes
	}
	private := privateDirectories(pool.Config, change.Rulings)
	repairs := sets.New(change.Repairs...)
	for _, ruling := range change.Rulings {
		origin := ruling.Entry().Origin()
		shown := Change{
			Kind:       ruling.Kind,
			Name:       ruling.Name,
			Op:         ruling.Op,
			Source:     origin.FileLine(),
			Rule:       ruling.Rule,
			Disruption: ruling.Level,
			Reason:     ruling.Reason,
			Why:        b.scrub.Message(ruling.Why),
			origin:     origin,
		}
		// A new machine gets the effect of every entry.
		if change.Level != disruption.LevelReplace {
			shown.NotInEffect = b.scrub.Message(ruling.NotInEffect)
		}
		if remark := change.Remarks[ruling.Key]; remark != "" {
			shown.Details = append(shown.Details, remark)
		}
		removesUnit := ruling.Op == render.Removed && ruling.Kind == render.KindUnit && ruling.Old.Unit.Contents != ""
		if removesUnit && !change.LeavesUnits && !repairs.Has(ruling.Key) {
			shown.Details = append(shown.Details, "it is stopped and disabled")
		}
		// What a repair replaces or removes is known only to the node.
		if !repairs.Has(ruling.Key) {
			b.describe(&shown, ruling.Change, private)
		}
		if shown.Source == "" && ruling.Op == render.Removed {
			shown.Source = "an earlier config"
		}
		changes = append(changes, shown)
	}
	return changes
}

// describe says what differs between the two sides of a change.
func (b *builder) describe(shown *Change, change render.Change, private map[string]bool) {
	shown.Details = append(shown.Details, b.describeRotation(change)...)
	// The other side is on a node, and a node's bytes are never shown.
	if change.Op == render.Modified && (change.Old == nil || change.Old == change.New) {
		return
	}
	shown.Details = append(shown.Details, publicDetails(change)...)
	before := fileData(symbolic(change.Old))
	after := fileData(symbolic(change.New))
	// As in git, only a NUL byte makes contents binary, so the lines of text in any encoding are counted.
	binary := before != after && (strings.ContainsRune(before, 0) || strings.ContainsRune(after, 0))
	if !binary {
		if lines := countLines(change.Old, change.New); lines != (LineCount{}) {
			shown.Lines = &lines
		}
	}
	if b.diffs {
		shown.Diff, shown.diffNote = scrubbedDiff(b.scrub, change, private)
	}
	if shown.diffNote != "" {
		shown.Details = append(shown.Details, shown.diffNote)
	} else if binary {
		shown.Details = append(shown.Details, "binary contents")
	}
}

// changes visits each change of the plan.
func (p *Plan) changes() iter.Seq[*Change] {
	var lists [][]Change
	for _, pool := range p.Pools {
		for _, group := range pool.Groups {
			lists = append(lists, group.Changes)
		}
		for _, held := range pool.Held {
			lists = append(lists, held.Changes)
		}
	}
	return func(yield func(*Change) bool) {
		for _, list := range lists {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}

// DropDiffs takes the contents out of a plan that was built with them.
func (p *Plan) DropDiffs() {
	for change := range p.changes() {
		change.Diff = ""
		change.Details = slices.DeleteFunc(change.Details, func(detail string) bool { return detail == change.diffNote })
	}
}

// lineCounts gives the counts with their unit, or "".
func (c Change) lineCounts() string {
	switch {
	case c.Lines == nil:
		return ""
	case c.Kind == render.KindKernelArguments:
		return c.Lines.String() + " arguments"
	}
	return c.Lines.String() + " lines"
}

// warnOf adds what a reviewer must know of a change and cannot see in its entry.
func (b *builder) warnOf(pool *policy.Pool, change *fleet.Change) {
	for _, ruling := range change.Rulings {
		at := ruling.Entry().Origin().FileLine()
		switch {
		case ruling.NotInEffect != "" && change.Level != disruption.LevelReplace:
			b.warn(at + ": " + ruling.NotInEffect)
		case ruling.Reason == policy.NewNodesOnly:
			b.warn(fmt.Sprintf("%s: %s is %s for new machines only; the running nodes of %s stay as they are",
				at, ruling.Key, ruling.Op, pool.Name))
		case ruling.Kind == render.KindKernelArguments && change.Level != disruption.LevelReplace:
			b.warn(at + ": Simmer cannot roll back a kernel that will not boot; have console access to the first node")
		case ruling.Kind == render.KindUnit && ruling.Name == node.SimmerUnit && ruling.Op == render.Removed:
			b.warn(at + ": removing simmer.service stops Simmer for good on a host that has no earlier copy " +
				"of the unit, and that host keeps its slot until `simmer forget`")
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
