package policy

import (
	"cmp"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/simmer-gitops/simmer/diag"
	"github.com/simmer-gitops/simmer/render"
)

// subject is what a rule is about.
type subject int

const (
	subjectFile subject = iota
	subjectUnit
	subjectAccount
)

func subjectOf(kind render.Kind) (subject, bool) {
	switch kind {
	case render.KindUnit:
		return subjectUnit, true
	case render.KindUser, render.KindGroup:
		return subjectAccount, true
	default:
		return subjectFile, kind.IsPath()
	}
}

type rule struct {
	subject subject
	pattern string
	// actions has no Unit in a Reload or Restart of the changed unit.
	actions  []Action
	position diag.Position
	pools    []text
	// openShift rules match just as OpenShift does: no globs, and no unit files.
	openShift bool
	builtIn   bool
	// special asks for a drain unless the change to registries.conf is safe.
	special bool
}

// source says where the rule is written.
func (r *rule) source() string {
	if r.builtIn {
		return "default"
	}
	return r.position.FileLine()
}

func (r *rule) appliesTo(pool string) bool {
	return len(r.pools) == 0 || slices.ContainsFunc(r.pools, func(name text) bool { return name.Value == pool })
}

const (
	// exactPath beats exactUnit, for a unit that is written as a file; both beat any prefix.
	exactPath = math.MaxInt
	exactUnit = math.MaxInt - 1
	noMatch   = -1
)

// specificity says how well the rule fits an entry: exact, or the length of its literal prefix.
func (r *rule) specificity(entry *render.Entry) int {
	own, ruled := subjectOf(entry.Kind)
	switch {
	case !ruled:
		return noMatch
	case r.subject == subjectAccount && own == subjectAccount:
		return exactPath
	case r.subject == subjectFile && own == subjectFile:
		return r.matchPath(entry.Name)
	case r.subject == subjectUnit && own == subjectUnit:
		return r.matchUnit(entry.Name, 0)
	case r.subject == subjectUnit && own == subjectFile && !r.openShift:
		if unit, folder := unitOfFile(entry); unit != "" {
			return max(r.matchUnit(unit, len(folder)), r.matchUnit(path.Base(entry.Name), len(folder)))
		}
	}
	return noMatch
}

func (r *rule) matchPath(name string) int {
	clean := path.Clean(r.pattern)
	switch {
	case r.pattern == name:
		return exactPath
	case r.openShift:
		// For "/" this tests the prefix "//", so that rule matches nothing, as in OpenShift.
		if strings.HasPrefix(name, clean+"/") {
			return len(r.pattern)
		}
	case isGlob(r.pattern):
		if doublestar.MatchUnvalidated(r.pattern, name) {
			return literalPrefix(r.pattern)
		}
	case clean == name:
		return exactPath
	case strings.HasPrefix(name, strings.TrimSuffix(clean, "/")+"/"):
		// Without the slash, so that /etc/app/*.conf beats /etc/app.
		return len(strings.TrimSuffix(clean, "/"))
	}
	return noMatch
}

// matchUnit counts the folder of a unit file as part of a glob's literal prefix.
func (r *rule) matchUnit(name string, folder int) int {
	pattern := r.pattern
	if isTemplate(pattern) {
		pattern = strings.Replace(pattern, "@.", "@*.", 1)
	}
	switch {
	case r.pattern == name:
		return exactUnit
	case !r.openShift && isGlob(pattern) && doublestar.MatchUnvalidated(pattern, name):
		return folder + literalPrefix(pattern)
	}
	return noMatch
}

func literalPrefix(pattern string) int {
	// The braces of ${node.name} are no part of a glob.
	return strings.IndexAny(strings.ReplaceAll(pattern, "${node.name}", "$_node.name_"), "*?[{")
}

func isGlob(pattern string) bool { return literalPrefix(pattern) >= 0 }

func isTemplate(unit string) bool {
	return strings.HasSuffix(strings.TrimSuffix(unit, path.Ext(unit)), "@")
}

// standing breaks a tie: a rule for the pool, then one for all pools, then a default.
func (r *rule) standing() int {
	switch {
	case r.builtIn:
		return 0
	case len(r.pools) == 0:
		return 1
	}
	return 2
}

// bestRules returns the most specific rules for an entry. There is more than one only in a tie.
func bestRules(rules []*rule, entry *render.Entry) []*rule {
	var best []*rule
	bestFit := noMatch
	for _, r := range rules {
		fit := r.specificity(entry)
		if fit == noMatch {
			continue
		}
		order := cmp.Compare(fit, bestFit)
		if order == 0 {
			order = cmp.Compare(r.standing(), best[0].standing())
		}
		if order > 0 {
			best, bestFit = []*rule{r}, fit
		} else if order == 0 {
			best = append(best, r)
		}
	}
	return best
}

// bindRules gives each pool its rules, and refuses those that contradict each other.
func (l *loader) bindRules() {
	for _, r := range l.rules {
		for _, name := range r.pools {
			l.checkPoolName(name.Value, name.Position)
		}
	}
	for _, pool := range l.repository.Pools {
		own := slices.DeleteFunc(slices.Clone(l.rules), func(r *rule) bool { return !r.appliesTo(pool.Name) })
		pool.rules = append(own, defaultRules(pool.isOpenShift())...)
		for i, r := range own {
			for _, earlier := range own[:i] {
				if earlier.subject == r.subject && earlier.pattern == r.pattern && earlier.standing() == r.standing() {
					l.checkTie(earlier, r, cmp.Or(r.pattern, "sshkey"))
				}
			}
		}
		if pool.Config == nil {
			continue
		}
		for i := range pool.Config.Entries {
			entry := &pool.Config.Entries[i]
			if tied := bestRules(own, entry); len(tied) > 1 {
				for _, r := range tied[1:] {
					if r.pattern != tied[0].pattern {
						l.checkTie(tied[0], r, entry.Name)
					}
				}
			}
		}
	}
}

func (l *loader) checkTie(first, second *rule, what string) {
	if !slices.Equal(first.actions, second.actions) {
		l.faults.Errorf(second.position, "this rule and the one at %s fit %s equally well and ask for different actions; make one more specific, or remove one",
			first.position.FileLine(), what)
	}
}
