package fleet

import (
	"cmp"
	"slices"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// adopt plans a first-seen node.
func (a *Assessor) adopt(target *Target, report node.Report) *Change {
	mode := cmp.Or(target.Pool.Adopt, a.goal.Adopt, a.traits.Adopt)
	switch birth := report.Birth; {
	case birth == nil:
	case birth.Fault != "":
		change := a.adoptAsFound(target, report, mode)
		target.Hold = unreadableStamp(birth)
		return change
	case mode != policy.AdoptKeep || a.bornAsOther(target, birth) == "":
		return a.adoptBorn(target, report, mode)
	}
	return a.adoptAsFound(target, report, mode)
}

// adoptAsFound goes by the node's differences from its desired config alone. Its first-boot sections are taken as done.
func (a *Assessor) adoptAsFound(target *Target, report node.Report, mode policy.Adopt) *Change {
	var changes []render.Change
	var names []string
	var keep []render.Key
	remarks := map[render.Key]string{}
	for _, difference := range report.Differences {
		key := difference.Key
		if key.Kind.IsFirstBoot() || mode == policy.AdoptKeep {
			keep = append(keep, key)
			continue
		}
		if !difference.Missing() {
			remarks[key] = describe(difference)
		}
		changes = append(changes, undoing(difference, target.Desired.Lookup(key)))
		names = append(names, key.Name)
	}
	if mode == policy.AdoptHold && len(changes) > 0 {
		target.Hold = notAdopted(names)
	}
	change := a.traits.Decide(target, append(changes, a.incomparable(target)...), owed(report)...)
	change.Keep = keep
	change.addRemarks(remarks)
	return change
}

// incomparable lists the settings that the fleet refuses, such as an OS image.
// A node cannot be compared on those, and must not pass for adopted.
func (a *Assessor) incomparable(target *Target) []render.Change {
	return slices.DeleteFunc(render.Diff(nil, target.Desired), func(change render.Change) bool {
		return change.New.Settings == nil || change.Kind.IsFirstBoot() || a.traits.refusal(change) == ""
	})
}

// undoing is the change that gives a first-seen node an entry in which it differs.
func undoing(difference node.Difference, entry *render.Entry) render.Change {
	if difference.Missing() {
		return render.Change{Key: difference.Key, Op: render.Added, New: entry}
	}
	return render.Change{Key: difference.Key, Op: render.Modified, New: entry}
}

func notAdopted(names []string) Reason {
	return Reason{
		Kind:    NotAdopted,
		Message: "first seen, and differs from its config in " + Enumerate(names),
		Remedy:  "set `adopt: Apply` or `adopt: Keep` in the Pool, or pass --adopt",
	}
}
