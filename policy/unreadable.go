package policy

import (
	"errors"
	"slices"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/internal/load/glob"
	"github.com/simmer-gitops/simmer/internal/load/tree"
)

// unreadableFolder is a submodule, or a symlink that cannot be followed. It is
// a fault only if a pool would take configs from it, as those would be lost.
type unreadableFolder struct {
	place
	cause error
}

func (c unreadableFolder) isSubmodule() bool {
	return errors.Is(c.cause, tree.SubmoduleError{Path: c.resolved})
}

// unreadableMatch is an unreadable folder that a pool would take configs from, and the place that says so.
type unreadableMatch struct {
	unreadableFolder
	by diag.Position
}

// unreadableMatching returns the unreadable folders in which a pattern of a Pool's configs could match.
func (c *contents) unreadableMatching(pattern string, at diag.Position) []unreadableMatch {
	var unreadableMatches []unreadableMatch
	for _, folder := range c.unreadable {
		if pattern == "." || glob.MayCoverBelow(pattern, folder.name) {
			unreadableMatches = append(unreadableMatches, unreadableMatch{folder, at})
		}
	}
	return unreadableMatches
}

// takesAnyConfig reports whether a config in any folder would join a pool, or form one.
func (l *loader) takesAnyConfig() bool {
	if l.overlay != nil || l.poolsUnknown {
		return false
	}
	hasRolePool := slices.ContainsFunc(l.repository.Pools, func(p *Pool) bool { return p.byRole })
	return l.implied != nil || len(l.repository.Pools) == 0 || hasRolePool
}

// checkUnreadableFolders reports the unreadable folders that could hold a pool's configs. It must run after rendering,
// which finds Butane's storage.trees: a symlink in a tree is copied to the machine as a link, so it is no fault.
func (l *loader) checkUnreadableFolders() {
	if l.takesAnyConfig() {
		for _, folder := range l.unreadable {
			l.unreadableMatches = append(l.unreadableMatches, unreadableMatch{folder, diag.Position{File: folder.name}})
		}
	}
	// After an error, not all trees are known.
	knowsTrees := !l.faults.HasErrors()
	for _, r := range l.unreadableMatches {
		isInTree := slices.ContainsFunc(l.trees, func(top string) bool { return tree.Encloses(l.tree, top, r.resolved) })
		if r.isSubmodule() || knowsTrees && !isInTree {
			l.reportUnreadable(r)
		}
	}
}

func (l *loader) reportUnreadable(r unreadableMatch) {
	if r.isSubmodule() || r.by.File == r.name {
		l.faults.Errorf(r.by, "%v", r.cause)
		return
	}
	l.faults.Errorf(r.by, "%s: %v", r.name, r.cause)
}
