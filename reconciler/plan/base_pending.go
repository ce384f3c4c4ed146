package plan

import (
	"fmt"
	"slices"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

// fromNotes finds the nodes that a reconciler's notes do not show on the base's configs.
func (s *scenarioFinder) fromNotes(notes ReconcilerNotes) []scenario {
	latest := notes.latest()
	index := s.baseline.indexOf(latest.Commit)
	atNote := s.baseline.Base.Repository
	if index >= 0 {
		atNote = s.baseline.revisions()[index].Repository
	}
	var scenarios []scenario
	for _, move := range s.movesFrom(atNote) {
		if move.From == nil || move.Vacated {
			continue
		}
		status := latest.pool(move.From.Name)
		for _, from := range status.PendingFrom {
			if sc, found := s.pending(move, status, from); found {
				scenarios = append(scenarios, sc)
			}
		}
		if len(status.PendingFrom) == 0 && status.Updated < status.Nodes {
			why := fmt.Sprintf("the notes of %s do not say what the unfinished nodes of %s run",
				notes.Reconciler, status.Name)
			scenarios = append(scenarios, s.worstCase(move.To, why))
		}
	}
	if index == 0 {
		return scenarios
	}
	return append(scenarios, s.sinceNote(notes, index)...)
}

// sinceNote covers each commit from a reconciler's latest note up to the base, as its nodes may be on any of them.
// index is that of the note's commit among the baseline's revisions, or -1.
func (s *scenarioFinder) sinceNote(notes ReconcilerNotes, index int) []scenario {
	latest := notes.latest()
	wayOut := fmt.Sprintf("delete refs/notes/simmer/%s if that reconciler is gone", notes.Reconciler)
	var scenarios []scenario
	if index < 0 {
		why := fmt.Sprintf("the nodes of %s are on commit %s, which is not among the recent ones that load here; "+
			"fetch it, or %s", notes.Reconciler, short(latest.Commit), wayOut)
		for _, pool := range s.head.Pools {
			if len(latest.Pools) != len(s.head.Pools) || latest.pool(pool.Name).Config != pool.ConfigID() {
				scenarios = append(scenarios, s.worstCase(pool, why))
			}
		}
		return scenarios
	}
	why := fmt.Sprintf("the notes of %s end at commit %s, so nodes may still be on an earlier config; "+
		"fetch the notes again, or %s", notes.Reconciler, short(latest.Commit), wayOut)
	for _, revision := range s.baseline.revisions()[1 : index+1] {
		for _, sc := range s.fromRevision(revision) {
			sc.why = why
			sc.certainty = fallback
			scenarios = append(scenarios, sc)
		}
	}
	return scenarios
}

func describeUnknown(configID string) string {
	if configID == variousConfigs {
		return "more configs than a note names"
	}
	return "a config that this clone does not have"
}

// pending is the scenario of nodes that a note shows as unfinished. It returns false if they will stay as they are.
func (s *scenarioFinder) pending(move policy.Move, status PoolStatus, from Pending) (scenario, bool) {
	before, to := move.From, move.To
	sc := scenario{to: to, from: from.Config, count: from.Nodes, inherited: !from.Unadopted, onlyFrom: true}
	sc.among = pendingNodes(from, before, to)
	if before.Name != to.Name {
		sc.certainty = possible
	}
	sc.why = fmt.Sprintf("earlier work is still pending on %s of %s", count(from.Nodes, "node"), status.Name)
	if from.Config != "" {
		sc.on = s.baseline.poolWith(from.Config)
	}
	switch {
	case from.LacksValues:
		// They count once a commit gives them their values.
		return sc, false
	case from.OSUpdate && sc.on != nil:
		// The reboot comes whether or not the change is merged, unless that opens a gate for it.
		sc.why = fmt.Sprintf("%s of %s may now reboot for an OS update", count(from.Nodes, "node"), status.Name)
		sc.atLeast = disruption.LevelReboot
		return sc, to.Loosens(before) != ""
	case from.Unadopted:
		sc.why = fmt.Sprintf("%s may now adopt %s held as first seen", to.Name, count(from.Nodes, "node"))
		if from.Config != "" {
			// Nodes with a stamp need what any first-seen node can, and also lose what git has removed since.
			sc.on = nil
			sc.atLeast = from.Disruption
		}
		return sc, s.adopts(to, before)
	case from.Config == "":
		// A node that only has to record its config needs no more for the same config.
		onlyRecords := from.Disruption == disruption.LevelUnchanged && to.Is(status.Config)
		return sc, !onlyRecords || s.adopts(to, before)
	case sc.on == nil:
		sc.changesUnknown = true
		sc.atLeast = s.worst(to)
		sc.why += ", from " + describeUnknown(from.Config) + "; the worst counts"
		return sc, true
	}
	if !from.Owing && s.commitsExplain(from, sc.on, before) {
		return sc, true
	}
	return s.unexplained(sc, move, from), true
}

// unexplained raises the scenario of work that no commit explains: a rotated secret, a repair, a cycle, or what a
// failure left undone.
func (s *scenarioFinder) unexplained(sc scenario, move policy.Move, from Pending) scenario {
	before, to := move.From, move.To
	switch {
	case !from.Disruption.Above(disruption.LevelUnchanged) || from.Disruption == disruption.LevelRefused:
	case to.DecidesAs(before):
		sc.atLeast = from.Disruption.Max(highestLevel(configPairs(before, to), func(pair configPair) disruption.Level {
			return s.levelUnderNewConfig(pair.on, pair.to)
		}))
	default:
		sc.atLeast = from.Disruption.Max(s.worst(to))
		sc.why += ", under other rules; the worst counts"
	}
	return sc
}

// commitsExplain reports whether the way from the config of on to the pool before has the level that a note gives,
// whichever nodes the note means.
func (s *scenarioFinder) commitsExplain(from Pending, on, before *policy.Pool) bool {
	pairs := []configPair{{on: on, to: before}}
	if before.HasNodeVars() {
		pairs = pairsFor(on, before, pendingNodes(from, before, before))
	}
	return len(pairs) > 0 && !slices.ContainsFunc(pairs, func(pair configPair) bool {
		return from.Disruption.Above(s.traits.DecideForPool(pair.to, differences(pair.on, pair.to)).Level)
	})
}
