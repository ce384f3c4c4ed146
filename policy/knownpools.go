package policy

import (
	"maps"
	"slices"

	"github.com/simmer-gitops/simmer/render"
)

// IsDeclared reports whether a Pool or a MachineConfigPool declares the pool. Otherwise its configs imply it.
func (p *Pool) IsDeclared() bool { return p.settings != nil }

// IsCatchAll reports whether this is the pool that a repository without any pool or role implies.
func (p *Pool) IsCatchAll() bool { return p.Name == defaultPool && !p.IsDeclared() && !p.byRole }

// PoolsWithConfig returns the pools in which a config has that ID. That is the pool that the ID names or,
// if that pool was renamed or removed, each pool whose config has the same contents.
func (r *Repository) PoolsWithConfig(configID string) []*Pool {
	pools := r.Pools
	if same := r.Pool(render.PoolOf(configID)); same != nil {
		pools = []*Pool{same}
	}
	return slices.DeleteFunc(slices.Clone(pools), func(pool *Pool) bool { return !pool.HasConfig(configID) })
}

// KnownPools are the names of all the pools that a reconciler has had, and whether each was ever declared.
// Deleting a Pool deletes its gates too, so without this record its nodes would move to another pool ungated.
type KnownPools map[string]Origin

// Origin says how a pool came to be.
type Origin string

// The origins.
const (
	Declared Origin = "declared"
	Implied  Origin = "implied"
)

// With returns the known pools and those of a repository, which can be nil.
func (k KnownPools) With(repository *Repository) KnownPools {
	if repository == nil || len(repository.Pools) == 0 {
		return k
	}
	known := KnownPools{}
	maps.Copy(known, k)
	for _, pool := range repository.Pools {
		if pool.IsDeclared() {
			known[pool.Name] = Declared
		} else if known[pool.Name] == "" {
			known[pool.Name] = Implied
		}
	}
	return known
}
