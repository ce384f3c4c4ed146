package fleet

import (
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// removalOf is the change that takes a revived entry off a node again. Only the node knows what that holds, so the
// old entry is a stand-in that must not pass for an empty one.
func removalOf(difference node.Difference) render.Change {
	old := render.EntryWithKey(difference.Key)
	switch {
	case old.Unit != nil:
		fillInRevivedUnit(old.Unit, difference.Revived)
	case old.File != nil && node.IsUnitFile(old.Name) && unitfile.IsQuadlet(old.Name):
		// The name of its service is all that is known of a quadlet, and all that it takes to stop that.
		contents := mainSection(old.Name)
		if difference.Service != "" {
			contents += "ServiceName=" + strings.TrimSuffix(difference.Service, ".service") + "\n"
		}
		old.File.Parts = []render.Part{{Data: []byte(contents)}}
	case old.File != nil:
		old.File.KeepsExisting = true
	}
	return render.Change{Key: difference.Key, Op: render.Removed, Old: old}
}

// fillInRevivedUnit gives a unit the parts that are back at some paths, each with a setting that makes a difference.
func fillInRevivedUnit(unit *render.Unit, paths []string) {
	unknown := unknownSetting(unit.Name)
	for _, at := range paths {
		switch {
		case at == path.Join(unitfile.Dir, unit.Name):
			unit.Contents = unknown
		case path.Ext(at) == ".conf":
			unit.Dropins = append(unit.Dropins, render.Dropin{Name: path.Base(at), Contents: unknown})
		default:
			unit.Enabled = new(true)
		}
	}
}

func unknownSetting(unit string) string { return mainSection(unit) + "Unknown=yes\n" }

// mainSection is the line that starts the section for the type of a unit or a quadlet, such as [Service].
func mainSection(name string) string {
	kind := strings.TrimPrefix(path.Ext(name), ".")
	first := min(len(kind), 1)
	return "[" + strings.ToUpper(kind[:first]) + kind[first:] + "]\n"
}

func describeRevived(difference node.Difference) string {
	text := "revived on the node after git removed it"
	if parts := difference.Revived; len(parts) > 0 && !slices.Equal(parts, []string{difference.Key.Name}) {
		text = "revived on the node after git removed them: " + Enumerate(parts)
		if len(parts) == 1 {
			text = "revived on the node after git removed it: " + parts[0]
		}
	}
	difference.Aspects = slices.DeleteFunc(slices.Clone(difference.Aspects), func(aspect node.Aspect) bool {
		return aspect == node.AspectRevived || aspect == node.AspectMaybeRevived
	})
	if len(difference.Aspects) > 0 {
		return describe(difference) + "; " + text
	}
	return text
}

// mayBeOnPurpose reports whether an entry differs in nothing but what may be revived, and the node's own data.
func mayBeOnPurpose(difference node.Difference) bool {
	isPlainDrift := func(aspect node.Aspect) bool { return aspect != node.AspectMaybeRevived && aspect != difference.Own }
	return difference.IsRevived() && !slices.ContainsFunc(difference.Aspects, isPlainDrift)
}

// revivesUnit reports whether the whole file of a unit or a quadlet is back, so that removing it stops a service.
func revivesUnit(difference node.Difference) bool {
	return slices.ContainsFunc(difference.Revived, func(at string) bool {
		isUnit := path.Dir(at) == unitfile.Dir && unitfile.Name(path.Base(at)).Valid()
		isQuadlet := unitfile.InSystemQuadletDir(at) && unitfile.IsQuadlet(at)
		return isUnit || isQuadlet
	})
}
