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
			t.addEquivalent(own)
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
	// effective caches the default rules with rules laid over them. It is nil while it is out of date.
	effective OpenShiftPolicy
	origins   map[render.Key]*rule
	faults    diag.List
}

func (t *translation) add(translated OpenShiftRule, origin *rule) {
	t.rules = t.rules.With(translated)
	t.origins[translated.Key] = origin
	t.effective = nil
}

// addEquivalent adds a rule that has a direct equivalent in OpenShift's policy.
func (t *translation) addEquivalent(r *rule) {
	if r.builtIn {
		return
	}
	translated := r.forOpenShift(r.pattern, r.actions)
	if r.openShift {
		t.add(translated, r)
		return
	}
	if !r.hasOpenShiftEquivalent() {
		return
	}
	if r.subject == subjectFile {
		translated.Name = r.prefix
	}
	if r.subject == subjectUnit {
		translated.Actions = withUnitNamed(r.actions, r.pattern)
	}
	if t.origins[translated.Key] == nil {
		t.add(translated, r)
	}
}

// hasOpenShiftEquivalent is false for a glob, a rule for some pools, a rule for /, and a name
// that OpenShift does not take for a unit, such as a quadlet's.
func (r *rule) hasOpenShiftEquivalent() bool {
	switch {
	case r.glob != "" || len(r.pools) > 0:
		return false
	case r.subject == subjectFile:
		return r.prefix != ""
	case r.subject == subjectUnit:
		return isOpenShiftUnit(r.pattern)
	}
	return true
}

func isOpenShiftUnit(name string) bool {
	return openShiftUnit.MatchString(name) && unitSuffix.MatchString(name)
}

// withUnitNamed spells out what a DisruptionPolicy implies and OpenShift does not: that a Reload or Restart
// with no unit means the changed one, and that a DaemonReload comes before it.
func withUnitNamed(actions []disruption.Action, unit string) []disruption.Action {
	named := slices.Clone(actions)
	for i, action := range named {
		if action.Type == disruption.Reload || action.Type == disruption.Restart {
			named[i].Unit = cmp.Or(action.Unit, unit)
		}
	}
	return withDaemonReload(named, map[string]bool{unit: true})
}

// compare returns the DisruptionPolicy rule that decides on an entry, if one does, and the actions that the pool
// wants for it. It also returns the rule that OpenShift would use, and whether that gives other actions.
func (t *translation) compare(
	pool *Pool, entry *render.Entry,
) (own *rule, want []disruption.Action, got *OpenShiftRule, differs bool) {
	if entry.Kind != render.KindFile && entry.Kind != render.KindUnit && entry.Kind != render.KindUser {
		return nil, nil, nil, false
	}
	best := bestRules(pool.rules, entry)
	if len(best) > 0 && !slices.ContainsFunc(best, func(r *rule) bool { return r.openShift }) {
		own = best[0]
	}
	want = pool.rule(render.Change{Key: entry.Key, Op: render.Added, New: entry}).Actions
	if unit := unitOf(entry); own != nil && unit != "" {
		want = withDaemonReload(want, map[string]bool{unit: true})
	}
	if t.effective == nil {
		t.effective = DefaultOpenShiftPolicy().With(t.rules...)
	}
	got = t.effective.Match(entry.Key)
	if got == nil {
		return own, want, nil, disruption.LevelOf(want) != disruption.LevelReboot
	}
	return own, want, got, got.Special || !slices.Equal(want, mergeActions([][]disruption.Action{got.Actions}))
}

// addFor adds a rule for one entry, if OpenShift would otherwise treat it differently from the pool's rules.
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
		t.faults.Warnf(own.position,
			"OpenShift has one policy, "+
				"so what this rule says of the pool's entries also holds for them in every other pool")
	}
}

// verify reports an entry for which OpenShift would use a rule that was added for another pool.
func (t *translation) verify(pool *Pool, entry *render.Entry) {
	_, _, got, differs := t.compare(pool, entry)
	if !differs || got == nil || t.isOverLimit() {
		return
	}
	if origin := t.origins[got.Key]; origin != nil && !origin.openShift {
		t.faults.Errorf(origin.position,
			"OpenShift has one policy for all pools, and this rule would change what the pool %s does for %s; "+
				"give the pools the same rule",
			pool.Name, entry.Key)
	}
}

// isOverLimit ends the translation early once it cannot fit, as a glob can match thousands of entries.
func (t *translation) isOverLimit() bool { return len(t.rules) > 2*maxOpenShiftRules+1 }

func (t *translation) checkLimits() {
	counts := map[render.Kind]int{}
	for _, r := range t.rules {
		at := t.origins[r.Key].position
		counts[r.Kind]++
		if counts[r.Kind] == maxOpenShiftRules+1 {
			t.faults.Errorf(at,
				"OpenShift takes at most %d %s rules, and a glob needs one for each entry; "+
					"use fewer rules, or a directory for a glob",
				maxOpenShiftRules, r.Kind)
		}
		if len(r.Actions) > maxActions {
			t.faults.Errorf(at, "OpenShift takes at most %d actions in a rule, and %s needs %d; use fewer",
				maxActions, r.Key, len(r.Actions))
		}
		var units []string
		if r.Kind == render.KindUnit {
			units = append(units, r.Name)
		}
		for _, action := range r.Actions {
			units = append(units, action.Unit)
		}
		for _, unit := range units {
			if unit != "" && (!isOpenShiftUnit(unit) || strings.Contains(unit, "${")) {
				t.faults.Errorf(at,
					"OpenShift takes no rule that names the unit %s; "+
						"take it out of this rule, so that a change reboots",
					unit)
			}
		}
	}
}
