package plan

import (
	"fmt"
	"slices"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/render"
)

// fromNotes finds the nodes that a reconciler's notes do not show on the base's configs.
func (s *scenarioFinder) fromNotes(notes ReconcilerNotes) []scenario {
	latest := notes.latest()
	index := s.baseline.indexOf(latest.Commit)
	noted := s.baseline.Base.Repository
	if index >= 0 {
		noted = s.baseline.revisions()[index].Repository
	}
	var scenarios []scenario
	for _, move := range s.movesFrom(noted) {
		if move.From == nil || move.Vacated {
			continue
		}
		status := latest.pool(move.From.Name)
		for _, from := range status.PendingFrom {
			if p, found := s.pending(move, status, from); found {
				scenarios = append(scenarios, p)
			}
		}
		if len(status.PendingFrom) == 0 && status.Updated < status.Nodes {
			why := fmt.Sprintf("the notes of %s do not say what the unfinished nodes of %s run", notes.Reconciler, status.Name)
			scenarios = append(scenarios, s.unknown(move.To, why))
		}
	}
	if index == 0 {
		return scenarios
	}
	return append(scenarios, s.sinceNote(notes, index)...)
}

// sinceNote counts each commit from a reconciler's latest note up to the base, as its nodes may be on any of them.
func (s *scenarioFinder) sinceNote(notes ReconcilerNotes, index int) []scenario {
	latest := notes.latest()
	wayOut := fmt.Sprintf("delete refs/notes/simmer/%s if that reconciler is gone", notes.Reconciler)
	var scenarios []scenario
	if index < 0 {
		why := fmt.Sprintf("the nodes of %s are on commit %s, which is not among the recent ones that load here; fetch it, or %s",
			notes.Reconciler, short(latest.Commit), wayOut)
		for _, pool := range s.head.Pools {
			if status := latest.pool(pool.Name); len(latest.Pools) != len(s.head.Pools) || status.Config != pool.Config.ID {
				scenarios = append(scenarios, s.unknown(pool, why))
			}
		}
		return scenarios
	}
	why := fmt.Sprintf("the notes of %s end at commit %s, so nodes may still be on an earlier config; fetch the notes again, or %s",
		notes.Reconciler, short(latest.Commit), wayOut)
	for _, revision := range s.baseline.revisions()[1 : index+1] {
		for _, p := range s.fromRevision(revision) {
			p.why, p.unsure, p.fallback = why, true, true
			scenarios = append(scenarios, p)
		}
	}
	return scenarios
}

func (s *scenarioFinder) unknown(to *policy.Pool, why string) scenario {
	return scenario{to: to, changesUnknown: true, atLeast: s.worst(to), why: why + "; the worst counts", unsure: true, fallback: true}
}

// pending is the scenario of nodes that a note shows as unfinished. It returns false if they will stay as they are.
func (s *scenarioFinder) pending(move policy.Move, status PoolStatus, from Pending) (scenario, bool) {
	before, to := move.From, move.To
	p := scenario{to: to, from: from.Config, count: from.Nodes, earlier: !from.Unadopted, unsure: before.Name != to.Name}
	p.why = fmt.Sprintf("earlier work is still pending on %s of %s", count(from.Nodes, "node"), status.Name)
	if from.Config != "" {
		p.on = s.baseline.poolWith(from.Config)
	}
	switch {
	case from.Unadopted:
		p.why = fmt.Sprintf("%s may now adopt %s held as first seen", to.Name, count(from.Nodes, "node"))
		return p, s.adopts(to, before)
	case from.Config == "":
		// A node that only has to record its config needs no more for the same config.
		matches := from.Disruption == disruption.LevelUnchanged && to.Config.Is(status.Config) && !s.adopts(to, before)
		return p, !matches
	case p.on == nil:
		p.changesUnknown, p.atLeast = true, s.worst(to)
		p.why += ", from a config that this clone does not have; the worst counts"
		return p, true
	case !from.Owing && !from.Disruption.Above(s.traits.DecideForPool(before, differences(p.on, before)).Level):
		return p, true
	}
	// No commit explains this work: it is a rotated secret, a repair, a cycle, or what a failure left undone.
	switch {
	case !from.Disruption.Above(disruption.LevelUnchanged) || from.Disruption == disruption.LevelRefused:
	case to.DecidesAs(before):
		p.atLeast = from.Disruption
	default:
		p.atLeast = from.Disruption.Max(s.worst(to))
		p.why += ", under other rules; the worst counts"
	}
	return p, true
}

// fromHistory stands in for notes. It finds the earlier work that the change would release, or make heavier, if it were still pending.
func (s *scenarioFinder) fromHistory(move policy.Move) []scenario {
	const advice = "; fetch refs/notes/simmer/* to rule that out"
	before, to := move.From, move.To
	var scenarios []scenario
	if s.adopts(to, before) {
		why := fmt.Sprintf("%s may now adopt nodes that are held as first seen", to.Name)
		scenarios = append(scenarios, scenario{to: to, why: why + advice, unsure: true, fallback: true})
	}
	loosened := to.Loosens(before)
	if loosened != "" && !s.baseline.ReachesRoot {
		why := fmt.Sprintf("earlier work may be waiting for the setting %s of %s", loosened, before.Name)
		scenarios = append(scenarios, s.unknown(to, why+advice))
	}
	decidesAlike := to.DecidesAs(before)
	if !decidesAlike && !s.baseline.ReachesRoot {
		why := fmt.Sprintf("earlier work may be pending, and %s now has other rules", to.Name)
		scenarios = append(scenarios, scenario{to: to, changesUnknown: true, atLeast: s.levelUnderNewRules(before, to), why: why + advice, unsure: true, fallback: true})
	}
	declares := to.IsDeclared() && !before.IsDeclared()
	approves := len(to.ApprovedFrom()) > 0 && s.baseline.isNewlyApproved(to)
	if loosened == "" && decidesAlike && !declares && !approves {
		return scenarios
	}
	for _, revision := range s.baseline.Earlier {
		for _, on := range s.sourcesOf(before, revision) {
			p := scenario{to: to, from: on.Config.ID, on: on, unsure: true, fallback: true}
			changes := differences(on, before)
			was := s.traits.DecideForPool(before, changes).Level
			is := s.traits.DecideForPool(to, changes).Level
			work := fmt.Sprintf("the work since commit %s may be", short(revision.Commit))
			switch {
			case declares && on.IsDeclared():
				p.why = fmt.Sprintf("nodes may be held since the pool %s was deleted", on.Name)
			case approves && slices.Contains(to.ApprovedFrom(), p.from):
				p.why = fmt.Sprintf("%s waiting for the approval of %s", work, to.Name)
			case loosened != "":
				p.why = fmt.Sprintf("%s waiting for the setting %s of %s", work, loosened, before.Name)
			case is.Above(was) || is != was && (before.HasGates() || was == disruption.LevelRefused):
				p.why = fmt.Sprintf("%s pending, and %s now has other rules for it", work, to.Name)
			default:
				continue
			}
			p.why += advice
			scenarios = append(scenarios, p)
		}
	}
	return scenarios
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

// levelUnderNewRules is the most that pending work can cost among the entries that other rules make heavier, or let pass a gate.
func (s *scenarioFinder) levelUnderNewRules(before, to *policy.Pool) disruption.Level {
	level := disruption.LevelUnchanged
	for _, change := range differences(nil, before) {
		was := s.traits.DecideForPool(before, []render.Change{change}).Level
		is := s.traits.DecideForPool(to, []render.Change{change}).Level
		if is != disruption.LevelRefused && (is.Above(was) || is != was && before.HasGates()) {
			level = level.Max(is)
		}
	}
	return level
}

// differences lead from one pool's config to another's. Without the first, they are all that a first-seen node can lack.
func differences(from, to *policy.Pool) []render.Change {
	if from != nil {
		return render.Diff(from.Config, to.Config)
	}
	return slices.DeleteFunc(render.Diff(nil, to.Config), isFirstBoot)
}

func isFirstBoot(change render.Change) bool { return change.Kind.IsFirstBoot() }

// repairLevel is the most that the pool does by itself to repair drift.
func repairLevel(pool *policy.Pool) disruption.Level {
	level := disruption.LevelUnchanged
	for _, change := range differences(nil, pool) {
		change.Op, change.Old = render.Modified, change.New
		if needs := pool.Decide([]render.Change{change}).Level; !needs.Above(fleet.MaxRepairLevel) {
			level = level.Max(needs)
		}
	}
	return level
}
