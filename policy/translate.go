package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/render"
)

// OpenShiftPolicy returns the repository's rules in OpenShift's terms. What OpenShift cannot
// say as it stands, such as a glob, becomes a rule for each entry that it fits: those of the
// pools' configs, and those that others lists by pool, such as entries that are being removed.
func (r *Repository) OpenShiftPolicy(others map[string][]*render.Entry) (OpenShiftPolicy, diag.List) {
	t := translation{origins: map[render.Key]*rule{}}
	for _, pool := range r.Pools {
		for _, own := range pool.rules {
			t.addAsItStands(own)
		}
	}
	each := func(visit func(*Pool, *render.Entry)) {
		for _, pool := range r.Pools {
			for i := range pool.Config.Entries {
				visit(pool, &pool.Config.Entries[i])
			}
			for _, entry := range others[pool.Name] {
				visit(pool, entry)
			}
		}
	}
	each(t.addFor)
	each(t.verify)
	t.checkLimits()
	return t.rules, t.faults.Sorted()
}

type translation struct {
	rules OpenShiftPolicy
	// effective is rules over the defaults; nil while it is out of date.
	effective OpenShiftPolicy
	origins   map[render.Key]*rule
	faults    diag.List
}

func (t *translation) add(translated OpenShiftRule, origin *rule) {
	t.rules, t.effective, t.origins[translated.Key] = t.rules.With(translated), nil, origin
}

func (t *translation) addAsItStands(r *rule) {
	translated := r.forOpenShift(r.pattern, r.actions)
	switch {
	case r.builtIn:
		return
	case r.openShift:
	case r.glob != "" || len(r.pools) > 0 || r.subject == subjectFile && r.prefix == "" || r.subject == subjectUnit && !unitSuffix.MatchString(r.pattern):
		return
	case r.subject == subjectFile:
		translated.Name = r.prefix
	case r.subject == subjectUnit && !openShiftUnit.MatchString(r.pattern):
		// It may be meant for a unit that is written as a file.
		return
	case r.subject == subjectUnit:
		translated.Actions = slices.Clone(r.actions)
		for i, action := range r.actions {
			if action.Type == disruption.Reload || action.Type == disruption.Restart {
				translated.Actions[i].Unit = cmp.Or(action.Unit, r.pattern)
			}
		}
		translated.Actions = withDaemonReload(translated.Actions, map[string]bool{r.pattern: true})
	}
	if r.openShift || t.origins[translated.Key] == nil {
		t.add(translated, r)
	}
}

// compare returns the DisruptionPolicy rule that decides on an entry, if one does, and what the
// pool would do for it. differs is set if OpenShift would do something else, by the rule got.
func (t *translation) compare(pool *Pool, entry *render.Entry) (own *rule, want []disruption.Action, got *OpenShiftRule, differs bool) {
	if entry.Kind != render.KindFile && entry.Kind != render.KindUnit && entry.Kind != render.KindUser {
		return nil, nil, nil, false
	}
	if best := bestRules(pool.rules, entry); len(best) > 0 && !slices.ContainsFunc(best, func(r *rule) bool { return r.openShift }) {
		own = best[0]
	}
	want = pool.rule(render.Change{Key: entry.Key, Op: render.Added, New: entry}).Actions
	if unit := unitOf(entry); own != nil && unit != "" {
		want = withDaemonReload(want, map[string]bool{unit: true})
	}
	if t.effective == nil {
		t.effective = DefaultOpenShiftPolicy().With(t.rules...)
	}
	if got = t.effective.Match(entry.Key); got == nil {
		return own, want, nil, disruption.LevelOf(want) != disruption.LevelReboot
	}
	return own, want, got, got.Special || !slices.Equal(want, mergeActions([][]disruption.Action{got.Actions}))
}

func (t *translation) addFor(pool *Pool, entry *render.Entry) {
	own, want, _, differs := t.compare(pool, entry)
	if own == nil || !differs || t.isOverLimit() {
		return
	}
	translated := OpenShiftRule{Key: entry.Key, Actions: want, Source: own.source()}
	if entry.Kind == render.KindUser {
		translated.Name = ""
	}
	t.add(translated, own)
	if len(own.pools) > 0 {
		t.faults.Warnf(own.position, "OpenShift has one policy, so what this rule says of the pool's entries also holds for them in every other pool")
	}
}

// verify finds an entry that has lost its rule to one that was added for another pool.
func (t *translation) verify(pool *Pool, entry *render.Entry) {
	_, _, got, differs := t.compare(pool, entry)
	if !differs || got == nil || t.isOverLimit() {
		return
	}
	if origin := t.origins[got.Key]; origin != nil && !origin.openShift {
		t.faults.Errorf(origin.position, "OpenShift has one policy for all pools, and this rule would change what the pool %s does for %s; give the pools the same rule", pool.Name, entry.Key)
	}
}

// isOverLimit spares a glob over thousands of entries the rest of the work.
func (t *translation) isOverLimit() bool { return len(t.rules) > 2*maxOpenShiftRules+1 }

func (t *translation) checkLimits() {
	counts := map[render.Kind]int{}
	for _, r := range t.rules {
		at := t.origins[r.Key].position
		if counts[r.Kind]++; counts[r.Kind] == maxOpenShiftRules+1 {
			t.faults.Errorf(at, "OpenShift takes at most %d %s rules, and a glob needs one for each entry; use fewer rules, or a directory for a glob", maxOpenShiftRules, r.Kind)
		}
		if len(r.Actions) > maxActions {
			t.faults.Errorf(at, "OpenShift takes at most %d actions in a rule, and %s needs %d; use fewer", maxActions, r.Key, len(r.Actions))
		}
		var units []string
		if r.Kind == render.KindUnit {
			units = append(units, r.Name)
		}
		for _, action := range r.Actions {
			units = append(units, action.Unit)
		}
		for _, unit := range units {
			if unit != "" && (!openShiftUnit.MatchString(unit) || !unitSuffix.MatchString(unit) || strings.Contains(unit, "${")) {
				t.faults.Errorf(at, "OpenShift takes no rule that names the unit %s; take it out of this rule, so that a change reboots", unit)
			}
		}
	}
}
