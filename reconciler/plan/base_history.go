package plan

import (
	"fmt"
	"slices"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/render"
)

// fetchNotesAdvice ends the reason of each scenario that notes could have ruled out.
const fetchNotesAdvice = "; fetch refs/notes/simmer/* to rule that out"

// fromHistory is for a checkout without notes, where the work of any earlier commit may still be pending.
// It finds the work that the planned change would then release, or make heavier.
func (s *scenarioFinder) fromHistory(move policy.Move) []scenario {
	before, to := move.From, move.To
	edit := poolEdit{
		before:        before,
		to:            to,
		loosened:      to.Loosens(before),
		newRules:      !to.DecidesAs(before),
		newlyDeclared: to.IsDeclared() && !before.IsDeclared(),
		newlyApproved: len(to.ApprovedFrom()) > 0 && s.baseline.isNewlyApproved(to),
	}
	var scenarios []scenario
	if s.adopts(to, before) {
		why := fmt.Sprintf("%s may now adopt nodes that are held as first seen", to.Name)
		scenarios = append(scenarios, scenario{to: to, why: why + fetchNotesAdvice, certainty: fallback})
	}
	if !s.baseline.ReachesRoot {
		scenarios = append(scenarios, s.fromUnloadedCommits(edit)...)
	}
	if !edit.affectsPendingWork() {
		return scenarios
	}
	for _, revision := range s.baseline.Earlier {
		for _, on := range s.sourcesOf(before, revision) {
			why := s.whyAffected(edit, on, revision.Commit)
			if why == "" {
				continue
			}
			scenarios = append(scenarios, scenario{
				to:        to,
				from:      on.ConfigID(),
				on:        on,
				why:       why + fetchNotesAdvice,
				certainty: fallback,
			})
		}
	}
	return scenarios
}

// poolEdit is what the planned change does to a pool, as far as that matters to work that is already pending.
type poolEdit struct {
	before, to *policy.Pool
	// loosened names a setting that holds nodes back less than it did, if there is one.
	loosened string
	// newRules is set if the same change of config can now have another level.
	newRules      bool
	newlyDeclared bool
	newlyApproved bool
}

func (e poolEdit) affectsPendingWork() bool {
	return e.loosened != "" || e.newRules || e.newlyDeclared || e.newlyApproved
}

// fromUnloadedCommits covers the work of commits that are older than any in the baseline.
func (s *scenarioFinder) fromUnloadedCommits(edit poolEdit) []scenario {
	var scenarios []scenario
	if edit.loosened != "" {
		why := fmt.Sprintf("earlier work may be waiting for the setting %s of %s", edit.loosened, edit.before.Name)
		scenarios = append(scenarios, s.worstCase(edit.to, why+fetchNotesAdvice))
	}
	if edit.newRules {
		why := fmt.Sprintf("earlier work may be pending, and %s now has other rules", edit.to.Name)
		level := highestLevel(configPairs(nil, edit.before), func(pair configPair) disruption.Level {
			return s.levelUnderNewRules(pair.to, edit.to)
		})
		scenarios = append(scenarios, scenario{
			to:             edit.to,
			changesUnknown: true,
			atLeast:        level,
			why:            why + fetchNotesAdvice,
			certainty:      fallback,
		})
	}
	return scenarios
}

// whyAffected says how the edit matters to nodes that still run the config that the pool on had at a commit.
// It returns "" if it does not.
func (s *scenarioFinder) whyAffected(edit poolEdit, on *policy.Pool, commit string) string {
	before, to := edit.before, edit.to
	work := fmt.Sprintf("the work since commit %s may be", short(commit))
	switch {
	case edit.newlyDeclared && on.IsDeclared():
		return fmt.Sprintf("nodes may be held since the pool %s was deleted", on.Name)
	case edit.newlyApproved && slices.ContainsFunc(to.ApprovedFrom(), on.HasConfig):
		return fmt.Sprintf("%s waiting for the approval of %s", work, to.Name)
	case edit.loosened != "":
		return fmt.Sprintf("%s waiting for the setting %s of %s", work, edit.loosened, before.Name)
	}
	for _, pair := range configPairs(on, before) {
		changes := differences(pair.on, pair.to)
		was := s.traits.DecideForPool(pair.to, changes).Level
		is := s.traits.DecideForPool(to.WithConfig(pair.to.Config), changes).Level
		// Work that gets lighter matters too, if that lets it pass a gate or ends a refusal.
		wasStopped := before.HasGates() || was == disruption.LevelRefused
		if is.Above(was) || is != was && wasStopped {
			return fmt.Sprintf("%s pending, and %s now has other rules for it", work, to.Name)
		}
	}
	return ""
}

// sourcesOf returns the pools of an earlier commit whose nodes may have gone on to one of the base's.
func (s *scenarioFinder) sourcesOf(pool *policy.Pool, earlier Revision) []*policy.Pool {
	if s.sources[earlier.Repository] == nil {
		sources := map[*policy.Pool][]*policy.Pool{}
		for _, move := range policy.Moves(earlier.Repository, s.baseline.Base.Repository, s.traits.Cluster) {
			if move.From != nil {
				sources[move.To] = append(sources[move.To], move.From)
			}
		}
		s.sources[earlier.Repository] = sources
	}
	return s.sources[earlier.Repository][pool]
}

// levelUnderNewRules is the most that pending work can cost, counting only the entries that a pool's new rules
// make heavier or let pass a gate.
func (s *scenarioFinder) levelUnderNewRules(before, to *policy.Pool) disruption.Level {
	added := differences(nil, before)
	// Pending work can also edit an entry, for which inference may find more than for adding it.
	edited := policy.WithUnknownOld(added)
	level := disruption.LevelUnchanged
	for _, changes := range [][]render.Change{added, edited} {
		earlier := s.traits.DecideForPool(before, changes).Rulings
		for i, ruling := range s.traits.DecideForPool(to.WithConfig(before.Config), changes).Rulings {
			was := earlier[i].Level
			is := ruling.Level
			if is != disruption.LevelRefused && (is.Above(was) || is != was && before.HasGates()) {
				level = level.Max(is)
			}
		}
	}
	return level
}

// levelUnderNewConfig is the most that an unknown edit can cost, counting only the entries for which the rest of
// a pool's new config makes inference find more.
func (s *scenarioFinder) levelUnderNewConfig(before, to *policy.Pool) disruption.Level {
	level := disruption.LevelUnchanged
	if to.WithoutRule != policy.WithoutRuleInfer || to.Config.Is(before.Config.ID) {
		return level
	}
	was := map[render.Key]disruption.Level{}
	for _, ruling := range s.traits.DecideForPool(before, policy.WithUnknownOld(differences(nil, before))).Rulings {
		was[ruling.Key] = ruling.Level
	}
	for _, ruling := range s.traits.DecideForPool(to, policy.WithUnknownOld(differences(nil, to))).Rulings {
		earlier, existed := was[ruling.Key]
		if existed && ruling.Level != disruption.LevelRefused && ruling.Level.Above(earlier) {
			level = level.Max(ruling.Level)
		}
	}
	return level
}
