package fleet

import (
	"bytes"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/simmer-gitops/simmer/render"
)

// Proves reports whether a target that is done runs what another's pending change brings to those entries.
// Having them from the same file is not enough: the change may be to a value or a secret that it does not share.
func (t *Target) Proves(other *Target, keys []render.Key) bool {
	wanted := sets.New(keys...)
	return !slices.ContainsFunc(other.Change.fromGit(), func(change render.Change) bool {
		return wanted.Has(change.Key) && !t.hasEdit(other, change)
	})
}

func (t *Target) hasEdit(other *Target, change render.Change) bool {
	own := t.Desired.Lookup(change.Key)
	if own == nil || change.New == nil || own.Origin() != change.New.Origin() {
		return false
	}
	for _, name := range change.Rotated {
		if !bytes.Equal(t.Desired.Secrets[name], other.Desired.Secrets[name]) {
			return false
		}
	}
	vars := other.Pool.VarValues(other.Name)
	if added := newWords(change, vars); len(added) > 0 {
		return wordsOf(own).HasAll(added...)
	}
	// The edit may be to a value alone. Then only the same lines prove it.
	return !lacksLineWithValue(own, change, t.Pool.VarValues(t.Name), vars)
}

// lacksLineWithValue reports whether an entry lacks a line that a change adds, and that holds a var which differs.
func lacksLineWithValue(own *render.Entry, change render.Change, ownVars, vars map[string]string) bool {
	for line := range linesOf(change.New).Difference(linesOf(change.Old)).Difference(linesOf(own)) {
		for name, value := range vars {
			if value != ownVars[name] && (strings.Contains(line, value) || strings.Contains(value, "\n")) {
				return true
			}
		}
	}
	return false
}

func linesOf(entry *render.Entry) sets.Set[string] {
	if entry == nil {
		return nil
	}
	return sets.New(strings.Split(textOf(entry), "\n")...)
}
