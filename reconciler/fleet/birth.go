package fleet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// From is the ID of the config that the target's change starts from. That is "" for a first-seen node, unless its
// stamp shows that it was provisioned from another config than its desired one.
func (t *Target) From() string {
	if t.Born != "" && t.Desired != nil && !t.Desired.Is(t.Born) {
		return t.Born
	}
	return t.Config
}

// adoptBorn plans a first-seen node that has a stamp. What git has changed since its birth is an ordinary change, and
// only what was edited on the node is left to the mode of adoption.
func (a *Assessor) adoptBorn(target *Target, report node.Report, mode policy.Adopt) *Change {
	birth := report.Birth
	target.Born = birth.Config
	changes := changesSinceBirth(birth, target.Desired)
	edits := sortEdits(birth.Edits, changes, target.Desired, mode)
	if mode == policy.AdoptHold {
		target.Hold = a.holdOfBorn(target, birth, len(changes) > 0, edits.held)
	}
	planned := keysOf(changes)
	for _, change := range slices.Concat(edits.changes, a.incomparable(target)) {
		if !planned[change.Key] {
			changes = append(changes, change)
		}
	}
	slices.SortFunc(changes, func(a, b render.Change) int { return a.Compare(b.Key) })
	change := a.traits.Decide(target, changes, owed(report)...)
	if refused := refusedFirstBoot(change); len(refused) > 0 {
		// A refusal would fail the commit, and so one late node would stop all the others.
		target.Hold = lacksFirstBoot(refused)
		changes = slices.DeleteFunc(changes, func(c render.Change) bool { return c.Kind.IsFirstBoot() })
		change = a.traits.Decide(target, changes, owed(report)...)
	}
	change.Keep = edits.keep
	change.Leaves = leftovers(changes, birth.Edits)
	change.addRemarks(edits.remarks)
	return change
}

func keysOf(changes []render.Change) map[render.Key]bool {
	keys := map[render.Key]bool{}
	for _, change := range changes {
		keys[change.Key] = true
	}
	return keys
}

// changesSinceBirth gives the changes that a node reports as much of their entries as is known.
func changesSinceBirth(birth *node.Birth, desired *render.Config) []render.Change {
	var changes []render.Change
	for _, reported := range birth.Changes {
		entry := desired.Lookup(reported.Key)
		change := render.Change{Key: reported.Key, Op: reported.Op, Old: reported.Old, New: entry, Rotated: reported.Rotated}
		isRemoved := reported.Op == render.Removed
		if isRemoved != (entry == nil) || isRemoved && desired.LeavesAlone(reported.Key) {
			continue
		}
		change.OldIsLost = reported.Op != render.Added && reported.Old == nil
		if isRemoved && change.Old == nil {
			change.Old = standInFor(reported)
		}
		changes = append(changes, change)
	}
	return changes
}

// standInFor is a removed entry of which only the outline is known.
func standInFor(removed node.BirthChange) *render.Entry {
	outline := removed.Removed
	old := removalOf(node.Difference{Key: removed.Key, Service: outline.Service}).Old
	if old.Unit == nil {
		return old
	}
	unknown := unknownSetting(old.Name)
	old.Unit.Enabled = outline.Enabled
	old.Unit.Mask = outline.Mask
	if outline.Contents {
		old.Unit.Contents = unknown
	}
	for _, name := range outline.Dropins {
		old.Unit.Dropins = append(old.Unit.Dropins, render.Dropin{Name: name, Contents: unknown})
	}
	return old
}

// sortedEdits say what becomes of the entries that were edited on a node since its birth.
type sortedEdits struct {
	// held names those that hold the node, in the mode Hold.
	held    []string
	changes []render.Change
	keep    []render.Key
	remarks map[render.Key]string
}

func sortEdits(
	edits []node.Difference, changes []render.Change, desired *render.Config, mode policy.Adopt,
) sortedEdits {
	sorted := sortedEdits{remarks: map[render.Key]string{}}
	changed := keysOf(changes)
	for _, edit := range edits {
		key := edit.Key
		entry := desired.Lookup(key)
		switch {
		case edit.OnlyOwn(), entry == nil && !changed[key]:
			// The node's own data stays, as on any node, and so does what has become firstBootOnly.
		case !changed[key] && (key.Kind.IsFirstBoot() || mode == policy.AdoptKeep):
			sorted.keep = append(sorted.keep, key)
		default:
			sorted.held = append(sorted.held, key.Name)
			sorted.remarks[key] = describe(edit)
			sorted.changes = append(sorted.changes, undoing(edit, entry))
		}
	}
	return sorted
}

func (a *Assessor) holdOfBorn(target *Target, birth *node.Birth, hasChanges bool, edited []string) Reason {
	if other := a.bornAsOther(target, birth); other != "" && hasChanges {
		return Reason{
			Kind:    NotAdopted,
			Message: "first seen, and was provisioned " + other,
			Remedy:  "correct its name or labels, or to change it over set `adopt: Apply` in the Pool, or pass --adopt",
		}
	}
	if len(edited) > 0 {
		return notAdopted(edited)
	}
	return Reason{}
}

// bornAsOther says in which way a node was meant to be another than the one that it passes for, or returns "".
// A pool that is gone has probably been renamed.
func (a *Assessor) bornAsOther(target *Target, birth *node.Birth) string {
	var ways []string
	if birth.Node != "" && dependsOnName(target, birth.Node) {
		ways = append(ways, fmt.Sprintf("as the node %q", birth.Node))
	}
	if pool := a.goal.Repository.Pool(render.PoolOf(birth.Config)); pool != nil && pool.Name != target.Pool.Name {
		ways = append(ways, "for the pool "+pool.Name)
	}
	return strings.Join(ways, " ")
}

// dependsOnName reports whether a target would get anything else under another name.
func dependsOnName(target *Target, other string) bool {
	usesName := func(e render.Entry) bool { return slices.Contains(e.Placeholders(), "node.name") }
	return target.Pool.ConfigOf(other).ID != target.Desired.ID ||
		slices.ContainsFunc(target.Desired.Entries, usesName)
}

func refusedFirstBoot(change *Change) []string {
	var names []string
	for _, ruling := range change.Rulings {
		if ruling.Level == disruption.LevelRefused && ruling.Kind.IsFirstBoot() {
			names = append(names, ruling.String())
		}
	}
	return names
}

func lacksFirstBoot(names []string) Reason {
	return Reason{
		Kind:    LacksFirstBoot,
		Message: "first seen, and git has changed what only a first boot sets since it was provisioned: " + Enumerate(names),
		Remedy:  "provision it again, or set `firstBootChanges: NewNodesOnly` in the Pool to take it as it is",
	}
}

func unreadableStamp(birth *node.Birth) Reason {
	return Reason{
		Kind:    UnreadableStamp,
		Message: "first seen, and " + birth.Fault,
		Remedy:  "deleting that file has the node adopted without it, which leaves what git has removed since its birth",
	}
}
