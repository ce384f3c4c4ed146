package plan

import (
	"slices"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

// Revision is a commit that loads.
type Revision struct {
	Commit     string
	Repository *policy.Repository
}

// Past is what a checkout knows of the nodes, which a plan against a base cannot see.
type Past struct {
	Base Revision
	// Earlier are the commits before Base, newest first. Whole is set if there is none before them.
	Earlier []Revision
	Whole   bool
	// Doubt, if set, says why the nodes may be on none of these commits.
	Doubt string
	// Records is empty in a checkout without notes.
	Records []Record
}

// NeedsEarlier reports whether one more of the commits before Base could change the plan of head.
func (p Past) NeedsEarlier(head *policy.Repository) bool {
	for _, pool := range head.Pools {
		for _, id := range pool.ApprovedFrom() {
			if id != "" && p.poolWith(id) == nil && len(p.Records) == 0 && p.isNewlyApproved(pool) {
				return true
			}
		}
	}
	if len(p.Records) == 0 {
		return slices.ContainsFunc(p.Base.Repository.Pools, func(before *policy.Pool) bool { return mayRelease(head, before) })
	}
	for _, record := range p.Records {
		if record.Ahead {
			continue
		}
		if p.indexOf(record.latest().Commit) < 0 {
			return true
		}
		for _, status := range record.latest().Pools {
			if slices.ContainsFunc(status.PendingFrom, func(from Pending) bool { return from.Config != "" && p.poolWith(from.Config) == nil }) {
				return true
			}
		}
	}
	return false
}

// mayRelease reports whether head could open a gate for the nodes of an earlier pool, or decide their work anew.
func mayRelease(head *policy.Repository, before *policy.Pool) bool {
	same := head.Pool(before.Name)
	return same == nil || !same.DecidesAs(before) || same.Loosens(before) != "" || !same.TakesSameNodes(before) ||
		same.IsDeclared() && !before.IsDeclared()
}

// isNewlyApproved reports whether the pool's approval differs from the one at Base.
func (p Past) isNewlyApproved(pool *policy.Pool) bool {
	before := p.Base.Repository.Pool(pool.Name)
	return before == nil || !before.ApprovesAs(pool)
}

// revisions are Base and those before it.
func (p Past) revisions() []Revision { return append([]Revision{p.Base}, p.Earlier...) }

func (p Past) indexOf(commit string) int {
	return slices.IndexFunc(p.revisions(), func(r Revision) bool { return r.Commit == commit })
}

// poolWith returns the newest pool that had a config, or nil.
func (p Past) poolWith(configID string) *policy.Pool {
	for _, revision := range p.revisions() {
		if pools := revision.Repository.PoolsWithConfig(configID); len(pools) > 0 {
			return pools[0]
		}
	}
	return nil
}

// noted yields what the latest note of each reconciler says of a pool.
func (p Past) noted(name string) []PoolStatus {
	var statuses []PoolStatus
	for _, record := range p.Records {
		if status := record.latest().pool(name); status.Name != "" {
			statuses = append(statuses, status)
		}
	}
	return statuses
}

// nodeCount is the size that the notes give a pool; 0 without notes.
func (p Past) nodeCount(name string) int {
	nodes := 0
	for _, status := range p.noted(name) {
		nodes += status.Nodes
	}
	return nodes
}

// mayHaveHeld is false if the notes show that no node is held.
func (p Past) mayHaveHeld() bool {
	for _, record := range p.Records {
		if slices.ContainsFunc(record.latest().Pools, func(status PoolStatus) bool { return status.Held > 0 }) {
			return true
		}
	}
	return len(p.Records) == 0
}

// isRefusedByAll reports whether the notes show that no node can have got a pool's config.
func (p Past) isRefusedByAll(pool *policy.Pool) bool {
	statuses := p.noted(pool.Name)
	for _, status := range statuses {
		refused := 0
		for _, from := range status.PendingFrom {
			if from.Disruption == disruption.LevelRefused && from.Config != status.Config {
				refused += from.Nodes
			}
		}
		if status.Config != pool.Config.ID || status.Nodes == 0 || refused < status.Nodes {
			return false
		}
	}
	return len(statuses) > 0
}
