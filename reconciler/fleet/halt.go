package fleet

import (
	"fmt"
	"slices"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// Halts reports whether the target's failure still stands, given the requests that it has seen.
func (a *Assessor) Halts(target *Target, seen node.Requests) bool {
	return target.Work == nil && a.stands(target.Failure, target.Pool, seen)
}

// Halted returns the pools that a failure still halts, whatever has become of the node or of its pool's name.
// There is none if the config has changed since, or a retry was asked for.
func (a *Assessor) Halted(failure *node.Failure, seen node.Requests) []*policy.Pool {
	if failure == nil || a.goal.Repository == nil {
		return nil
	}
	return slices.DeleteFunc(a.goal.Repository.PoolsWithConfig(failure.Config), func(pool *policy.Pool) bool { return !a.stands(failure, pool, seen) })
}

// Binds returns the pool in which a failed node must stay, so that moving it does not send the config on to the next.
// placed is the pool that claims the node. It returns nil if the node is free to go there.
func (a *Assessor) Binds(placed *policy.Pool, failure *node.Failure, seen node.Requests) *policy.Pool {
	halted := a.Halted(failure, seen)
	if len(halted) == 0 {
		return nil
	}
	if slices.Contains(halted, placed) {
		return placed
	}
	// The pool was renamed, the node is still in it, and a retry has lifted its halt.
	if placed != nil && a.goal.Repository.Pool(render.PoolOf(failure.Config)) == nil && placed.Config.Is(failure.Config) {
		return nil
	}
	return halted[0]
}

func (a *Assessor) stands(failure *node.Failure, pool *policy.Pool, seen node.Requests) bool {
	switch {
	case failure == nil || failure.Retry || pool == nil || !pool.Config.Is(failure.Config):
		return false
	case a.requested(pool, seen).Retry > seen.Retry:
		return false
	case failure.Revision == "" || a.goal.WithoutSecrets:
		return true
	case failure.Config == pool.Config.ID:
		return failure.Revision == a.revision(pool.Config)
	}
	return failure.Revision == pool.Config.RevisionAs(failure.Config)
}

// Deleted returns the target that stands for a deleted node whose config still halts its pool.
func Deleted(name string, pool *policy.Pool, configID string) Target {
	target := Target{Name: name + " (deleted)", Pool: pool}
	poolName := render.PoolOf(configID)
	if pool != nil {
		poolName = pool.Name
	}
	target.Stuck = fmt.Sprintf("its Node was deleted while it was changing to %s or after it had failed to, "+
		"which may be the cause; push a fix or a revert, or run `simmer retry --pool %s`", configID, poolName)
	return target
}
