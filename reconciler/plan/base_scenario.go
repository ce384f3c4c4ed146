package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// scenario is a way in which some nodes may come to the config of a pool, if a change is merged.
type scenario struct {
	to *policy.Pool
	// from is the ID of the config that they run, and on a pool that had it.
	// Without on they are planned as first-seen nodes, unless the scenario is changesUnknown.
	from string
	on   *policy.Pool
	// changesUnknown is set if nothing is known of their changes. They then count at atLeast alone.
	changesUnknown bool
	atLeast        disruption.Level
	// nodes are their names, and count their number, as far as either is known.
	nodes []string
	count int
	// why says which nodes they are. It is "" for those that stay in their pool and run the base's config.
	why string
	// unsure is set if there may be no such node.
	unsure bool
	// earlier is set for the work of commits that are merged already.
	earlier bool
	// fallback is set if the scenario is worth showing only where it raises its pool's level.
	fallback bool
}

// scenarioFinder finds the scenarios from a baseline to the pools of head.
type scenarioFinder struct {
	baseline Baseline
	head     *policy.Repository
	traits   fleet.Traits
	// adopt is the default for pools that name none, if it was given.
	adopt policy.Adopt
	// moves holds those from a commit to head, and sources the pools of a commit that lead to each of the base's.
	moves   map[*policy.Repository][]policy.Move
	sources map[*policy.Repository]map[*policy.Pool][]*policy.Pool
}

// scenarios lists the plainest first.
func (s *scenarioFinder) scenarios() []scenario {
	all := s.fromRevision(s.baseline.Base)
	for _, notes := range s.baseline.Notes {
		if !notes.Ahead {
			all = append(all, s.fromNotes(notes)...)
		}
	}
	if s.baseline.Uncertainty != "" {
		for _, pool := range s.head.Pools {
			all = append(all, s.unknown(pool, s.baseline.Uncertainty))
		}
	}
	for _, move := range s.movesFrom(s.baseline.Base.Repository) {
		if move.From == nil || move.Vacated {
			continue
		}
		all = append(all, s.fromSettings(move)...)
		if len(s.baseline.Notes) == 0 {
			all = append(all, s.fromHistory(move)...)
		}
	}
	return all
}

// movesFrom gives the moves on the fleet, or on any fleet if none was named.
func (s *scenarioFinder) movesFrom(earlier *policy.Repository) []policy.Move {
	if moves, known := s.moves[earlier]; known {
		return moves
	}
	moves := policy.Moves(earlier, s.head, s.traits.Cluster)
	// Each fleet whose nodes Simmer changes itself has a way to adopt them. Without one, this may be a cluster.
	mayBeCluster := s.traits.Adopt == "" && !s.traits.Cluster
	if mayBeCluster && slices.ContainsFunc(slices.Concat(earlier.Pools, s.head.Pools), (*policy.Pool).TakesAll) {
		for _, move := range policy.Moves(earlier, s.head, true) {
			// A cluster holds the nodes that it first sees, so those change only if they are to be adopted.
			changes := move.From != nil || cmp.Or(move.To.Adopt, s.adopt) == policy.AdoptApply
			known := slices.ContainsFunc(moves, func(m policy.Move) bool { return m.From == move.From && m.To == move.To })
			if changes && !known {
				moves = append(moves, move)
			}
		}
	}
	s.moves[earlier] = moves
	return moves
}

// fromRevision takes each node to run the config that its pool had at a commit.
func (s *scenarioFinder) fromRevision(revision Revision) []scenario {
	var scenarios []scenario
	for _, move := range s.movesFrom(revision.Repository) {
		switch {
		case move.Vacated && s.traits.Predict == nil:
		case move.Contested && !s.baseline.mayHaveHeld():
		case move.From == nil:
			scenarios = append(scenarios, s.joining(move))
		case s.traits.Predict != nil && move.From.Name != move.To.Name && !move.To.IsDeclared():
			// The cluster has this pool whatever git says, so no node moves into it.
		case !s.baseline.isRefusedByAll(move.From):
			scenarios = append(scenarios, s.moving(move, revision.Repository))
		}
	}
	return scenarios
}

// joining is the scenario of nodes that no single pool took.
func (s *scenarioFinder) joining(move policy.Move) scenario {
	p := scenario{to: move.To, nodes: move.Nodes, unsure: true}
	switch {
	case move.Contested:
		p.nodes = nil
		p.why = move.To.Name + " may take nodes that several pools claimed"
	case len(move.Nodes) > 0:
		p.why = fmt.Sprintf("%s gains %s", move.To.Name, fleet.Enumerate(move.Nodes))
	default:
		p.why = move.To.Name + " may take nodes that were in no pool"
	}
	// An operator plans such a node by the pool's config, whatever the node ran before.
	if s.traits.Predict == nil {
		p.atLeast = s.worst(move.To)
		p.why += "; only a live plan can tell what those run, so the worst counts"
	}
	return p
}

func (s *scenarioFinder) moving(move policy.Move, earlier *policy.Repository) scenario {
	from, to := move.From, move.To
	p := scenario{to: to, from: from.Config.ID, on: from, nodes: move.Nodes}
	switch {
	case from.Name == to.Name:
		p.count = s.baseline.nodeCount(from.Name)
	case len(move.Nodes) > 0:
		p.why = fmt.Sprintf("%s takes %s from %s", to.Name, fleet.Enumerate(move.Nodes), from.Name)
	case isRenamed(move, earlier, s.head):
		p.why = fmt.Sprintf("%s takes the place of %s", to.Name, from.Name)
	default:
		p.why = fmt.Sprintf("%s may take nodes from %s", to.Name, from.Name)
		p.unsure = s.head.Pool(from.Name) != nil || s.baseline.nodeCount(from.Name) == 0
	}
	return p
}

func isRenamed(move policy.Move, earlier, head *policy.Repository) bool {
	return move.From != nil && head.Pool(move.From.Name) == nil && earlier.Pool(move.To.Name) == nil
}

// fromSettings finds what a pool's settings can start on nodes whose config stays the same.
func (s *scenarioFinder) fromSettings(move policy.Move) []scenario {
	before, to := move.From, move.To
	var scenarios []scenario
	add := func(level disruption.Level, why string) {
		scenarios = append(scenarios, scenario{to: to, from: before.Config.ID, changesUnknown: true, atLeast: level, why: why, unsure: true, fallback: true})
	}
	nowRepairs := before.Drift == policy.DriftReport
	if len(s.baseline.Notes) > 0 {
		drifted := slices.ContainsFunc(s.baseline.latestStatuses(before.Name), func(status PoolStatus) bool { return status.Drifted > 0 })
		nowRepairs = drifted && (nowRepairs || !to.DecidesAs(before) || len(differences(before, to)) > 0)
	}
	if nowRepairs && to.Drift == policy.DriftRepair && s.traits.Predict == nil {
		add(repairLevel(to), fmt.Sprintf("%s may now repair drift that was only reported", to.Name))
	}
	if s.traits.NoReplace != "" {
		return scenarios
	}
	was, is := before.Replace, to.Replace
	sooner := was.UnhealthyAfter == 0 || is.UnhealthyAfter < was.UnhealthyAfter || is.MaxUnhealthy != was.MaxUnhealthy
	if is.UnhealthyAfter > 0 && sooner {
		add(disruption.LevelReplace, fmt.Sprintf("%s may now replace nodes that are not Ready", to.Name))
	}
	if is.MachineDeployment != "" && is.MachineDeployment != was.MachineDeployment {
		add(disruption.LevelReplace, fmt.Sprintf("%s names another MachineDeployment", to.Name))
	}
	return scenarios
}

// worst is the most that the fleet can do to a node of the pool.
func (s *scenarioFinder) worst(pool *policy.Pool) disruption.Level {
	if s.traits.NoReplace != "" {
		return disruption.LevelReboot
	}
	return worstLevel(pool)
}

// adopts reports whether a pool may change the first-seen nodes that an earlier one held.
func (s *scenarioFinder) adopts(pool, earlier *policy.Pool) bool {
	mode := cmp.Or(pool.Adopt, s.adopt, s.traits.Adopt)
	was := cmp.Or(earlier.Adopt, s.adopt, s.traits.Adopt)
	return mode != was && mode != policy.AdoptHold && mode != policy.AdoptKeep && was != policy.AdoptApply
}
