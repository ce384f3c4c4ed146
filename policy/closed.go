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

// reach is a closed folder that a pool would take configs from, and the place that says so.
type reach struct {
	closedFolder
	by diag.Position
}

// reachedBy returns the closed folders in which a pattern of a Pool's configs could match.
func (c *contents) reachedBy(pattern string, at diag.Position) []reach {
	var reached []reach
	for _, folder := range c.closed {
		if pattern == "." || glob.MayCoverBelow(pattern, folder.name) {
			reached = append(reached, reach{folder, at})
		}
	}
	return reached
}

// takesAnyConfig reports whether a config could join a pool, or form one, wherever it lies.
func (l *loader) takesAnyConfig() bool {
	if l.overlay != nil || l.poolsUnknown {
		return false
	}
	return l.implied != nil || len(l.repository.Pools) == 0 || slices.ContainsFunc(l.repository.Pools, func(p *Pool) bool { return p.byRole })
}

// checkClosedFolders follows rendering, which finds the trees: a symlink in one is only copied to the machine.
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
