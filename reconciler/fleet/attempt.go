package fleet

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/render"
)

// Attempt is the change that one target is making or has failed, set up to find the same change in other pools.
//
// Nobody can tell which of its edits is the bad one, so one edit in common makes two changes the same. It compares
// the configs that git gives both targets, which every reconciler can render: of a peer it needs only the Edits.
type Attempt struct {
	Target *Target
	// edits is nil if they are not known. Whatever the target's desired config has may then be among them.
	edits   map[render.Key]Edit
	rotated sets.Set[string]
	// copies are the contents of the edited files, and words those of the entries that have been asked about.
	copies sets.Set[string]
	words  map[render.Key]sets.Set[string]
	// shared saves comparing each of the targets that share a change.
	shared map[*Change][]render.Key
}

// NewAttempt returns the attempt of a target in a pool.
func NewAttempt(target *Target) *Attempt {
	a := &Attempt{
		Target:  target,
		rotated: sets.New[string](),
		copies:  sets.New[string](),
		words:   map[render.Key]sets.Set[string]{},
		shared:  map[*Change][]render.Key{},
	}
	edits := target.Edits()
	if edits == nil {
		return a
	}
	a.edits = map[render.Key]Edit{}
	for _, edit := range edits.Entries {
		a.edits[edit.Key] = edit
		a.rotated.Insert(edit.Rotated...)
		if contents := distinctiveContents(target.Desired.Lookup(edit.Key)); contents != "" {
			a.copies.Insert(contents)
		}
	}
	return a
}

// SharedWith lists the entries in which another target's pending change is the same as the attempt.
func (a *Attempt) SharedWith(other *Target) []render.Key {
	keys, known := a.shared[other.Change]
	if known {
		return keys
	}
	vars := other.Pool.VarValues(other.Name)
	for _, change := range other.Change.fromGit() {
		if a.includes(change, vars) {
			keys = append(keys, change.Key)
		}
	}
	a.shared[other.Change] = keys
	return keys
}

// includes reports whether the attempt makes one edit of another target, whose config is filled with vars.
func (a *Attempt) includes(change render.Change, vars map[string]string) bool {
	if a.rotated.HasAny(change.Rotated...) || a.copies.Has(distinctiveContents(change.New)) {
		return true
	}
	removed := change.Op == render.Removed
	return slices.ContainsFunc(a.namesOf(change.Key, vars), func(key render.Key) bool {
		switch {
		case !a.touches(key, removed):
			return false
		case removed || change.New == nil:
			return true
		}
		return shareSource(a.Target.Desired.Lookup(key), change.New) || key == change.Key && a.hasNewWord(change, vars)
	})
}

// touches reports whether the attempt removes an entry, or else writes it.
func (a *Attempt) touches(key render.Key, removed bool) bool {
	if gone := a.Target.Desired.Lookup(key) == nil; gone != removed {
		return false
	}
	_, edited := a.edits[key]
	return edited || a.edits == nil
}

// namesOf returns the keys that another target's entry may have in the attempt, as vars can be part of a name.
func (a *Attempt) namesOf(key render.Key, vars map[string]string) []render.Key {
	own := a.Target.Pool.VarValues(a.Target.Name)
	keys := []render.Key{key}
	withAll := key
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		value, ownValue := vars[name], own[name]
		if value == "" || ownValue == "" || value == ownValue || !strings.Contains(key.Name, value) {
			continue
		}
		withAll.Name = strings.ReplaceAll(withAll.Name, value, ownValue)
		keys = append(keys, render.Key{Kind: key.Kind, Name: strings.ReplaceAll(key.Name, value, ownValue)}, withAll)
	}
	return keys
}

// shareSource reports whether one file of the repository declares both entries.
func shareSource(a, b *render.Entry) bool {
	return slices.ContainsFunc(a.Origins, func(origin diag.Position) bool {
		return slices.ContainsFunc(b.Origins, func(other diag.Position) bool { return other.File == origin.File })
	})
}

// hasNewWord is for an entry that each target has from a file of its own. Those may still be copies, be generated from
// one template, or include one local file. The edits differ only if the other brings words that are all missing here.
func (a *Attempt) hasNewWord(change render.Change, vars map[string]string) bool {
	key := change.Key
	added := newWords(change, vars)
	if len(added) == 0 {
		return true
	}
	if a.words[key] == nil {
		a.words[key] = wordsOf(a.Target.Desired.Lookup(key))
	}
	return a.words[key].HasAny(added...)
}
