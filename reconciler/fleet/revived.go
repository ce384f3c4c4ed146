package fleet

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// removalOf is the change that takes a revived entry off a node again.
func removalOf(difference node.Difference) render.Change {
	old := render.EntryWithKey(difference.Key)
	if old.File != nil && difference.Service != "" {
		// Rules find a quadlet's service in its contents, and this is all that is known of them.
		section := strings.TrimPrefix(path.Ext(old.Name), ".")
		contents := fmt.Sprintf("[%s]\nServiceName=%s\n", section, strings.TrimSuffix(difference.Service, ".service"))
		old.File.Parts = []render.Part{{Data: []byte(contents)}}
	}
	return render.Change{Key: difference.Key, Op: render.Removed, Old: old}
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
		isRootless := strings.HasPrefix(at, node.QuadletDir+"/users/")
		isQuadlet := node.IsUnitFile(at) && !isRootless && unitfile.FromQuadlet(at, "") != ""
		return isUnit || isQuadlet
	})
}
