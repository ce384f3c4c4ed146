package policy

import (
	"errors"
	"slices"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/glob"
	"github.com/simmer-gitops/simmer/internal/load/tree"
)

// closedFolder is a submodule, or a symlink that cannot be followed. It is
// a fault only if a pool would take configs from it, as those would be lost.
type closedFolder struct {
	place
	cause error
}

func (c closedFolder) isSubmodule() bool {
	return errors.Is(c.cause, tree.SubmoduleError{Path: c.resolved})
}

// reach is an unreadable folder that a pool would take configs from, and the pattern or link that leads there.
type reach struct {
	closedFolder
	by diag.Position
}

// reachedBy returns the unreadable folders in which a pattern of a Pool's configs could match.
func (c *contents) reachedBy(pattern string, at diag.Position) []reach {
	var reached []reach
	for _, folder := range c.closed {
		if pattern == "." || glob.MayCoverBelow(pattern, folder.name) {
			reached = append(reached, reach{folder, at})
		}
	}
	return reached
}

// takesAnyConfig reports whether a config in any folder would join a pool, or form one.
func (l *loader) takesAnyConfig() bool {
	if l.overlay != nil || l.poolsUnknown {
		return false
	}
	hasRolePool := slices.ContainsFunc(l.repository.Pools, func(p *Pool) bool { return p.byRole })
	return l.implied != nil || len(l.repository.Pools) == 0 || hasRolePool
}

// checkClosedFolders reports the unreadable folders that could hold a pool's configs. It must run after rendering,
// which finds Butane's storage.trees: a symlink in a tree is copied to the machine as a link, so it is no fault.
func (l *loader) checkClosedFolders() {
	if l.takesAnyConfig() {
		for _, folder := range l.closed {
			l.reached = append(l.reached, reach{folder, diag.Position{File: folder.name}})
		}
	}
	// After an error, not all trees are known.
	knowsTrees := !l.faults.HasErrors()
	for _, r := range l.reached {
		isInTree := slices.ContainsFunc(l.trees, func(top string) bool { return tree.Encloses(l.tree, top, r.resolved) })
		if r.isSubmodule() || knowsTrees && !isInTree {
			l.reportReach(r)
		}
	}
}

func (l *loader) reportReach(r reach) {
	if r.isSubmodule() || r.by.File == r.name {
		l.faults.Errorf(r.by, "%v", r.cause)
		return
	}
	l.faults.Errorf(r.by, "%s: %v", r.name, r.cause)
}
