package fleet

import (
	"cmp"
	"slices"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// adopt plans a first-seen node. Its first-boot sections are taken as done.
func (a *Assessor) adopt(target *Target, report node.Report) *Change {
	mode := cmp.Or(target.Pool.Adopt, a.goal.Adopt, a.traits.Adopt)
	var changes []render.Change
	var keep []render.Key
	remarks := map[render.Key]string{}
	for _, difference := range report.Differences {
		key := difference.Key
		if key.Kind.IsFirstBoot() || mode == policy.AdoptKeep {
			keep = append(keep, key)
			continue
		}
		change := render.Change{Key: key, Op: render.Added, New: target.Desired.Lookup(key)}
		if !difference.Missing() {
			change.Op = render.Modified
			remarks[key] = describe(difference)
		}
		changes = append(changes, change)
	}
	if mode == policy.AdoptHold && len(changes) > 0 {
		target.Hold = notAdopted(changes)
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

func notAdopted(changes []render.Change) Reason {
	var names []string
	for _, change := range changes {
		names = append(names, change.Name)
	}
	return Reason{
		Kind:    NotAdopted,
		Message: "first seen, and differs from its config in " + Enumerate(names),
		Remedy:  "set `adopt: Apply` or `adopt: Keep` in the Pool, or pass --adopt",
	}
}
