package fleet

import (
	"fmt"

	"github.com/simmer-gitops/simmer/internal/node"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/render"
)

// Halts reports whether the target's failure still stands, given the requests that it has seen.
func (a *Assessor) Halts(target *Target, seen node.Requests) bool {
	return target.Work == nil && a.stands(target.Failure, target.Pool, seen)
}

// Halted returns the pool that a failure still halts, whatever has become of the node or of the pool's name.
// It returns nil if the config has changed since, or a retry was asked for.
func (a *Assessor) Halted(failure *node.Failure, seen node.Requests) *policy.Pool {
	if failure == nil || a.goal.Repository == nil {
		return nil
	}
	pool := a.goal.Repository.PoolWith(failure.Config)
	if !a.stands(failure, pool, seen) {
		return nil
	}
	return pool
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
