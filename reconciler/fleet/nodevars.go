package fleet

import (
	"sync"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/render"
)

// OwnPool is the target's pool with the target's desired config as its only one.
// Inference goes by that, and so sees the node's own values.
func (t *Target) OwnPool() *policy.Pool { return t.Pool.WithConfig(t.Desired) }

// LacksValues reports whether the target's config uses a name that has no value for it. Desired is then a stand-in.
func (t *Target) LacksValues() bool { return t.Pool != nil && len(t.Pool.Lacks(t.Name)) > 0 }

// WithoutValues is the hold of a node that lacks a value.
func WithoutValues(pool *policy.Pool, node string) Reason {
	message, remedy := pool.WhyHeld(node)
	return Reason{Kind: MissingValue, Message: message, Remedy: remedy}
}

// holdForValues keeps any change from being planned towards a stand-in, or a config that lacks a secret.
func holdForValues(target *Target) {
	if !target.Hold.IsSet() {
		target.Hold = LackOfConfig(target.Pool, target.Name)
	}
}

// LackOfConfig says which secret or value keeps its config from a node. It is zero if none does, or there is no pool.
func LackOfConfig(pool *policy.Pool, node string) Reason {
	if pool != nil && !pool.LacksSecrets() && len(pool.Lacks(node)) > 0 {
		return WithoutValues(pool, node)
	}
	return LackOfSecrets(pool)
}

// rotationInGit stands in for the lineage of changes that only follow new values in a pool's secretFiles, or is "".
// With nodeVars the nodes have been through different changes, and by their lineages would not form one group.
func rotationInGit(target *Target, changes []render.Change) string {
	if !target.Pool.HasNodeVars() || target.Config != target.Desired.ID || len(changes) == 0 {
		return ""
	}
	for _, change := range changes {
		if len(change.Rotated) == 0 || !target.Pool.KeepsInGit(change.Rotated) {
			return ""
		}
	}
	return target.Pool.SecretsDigest()
}

func whyNotReplaced(pool *policy.Pool, trigger Trigger) string {
	if trigger == Cycle {
		return policy.NoReplaceWithNodeVars + "; `simmer cycle --cancel --pool " + pool.Name + "` withdraws the request"
	}
	return policy.NoReplaceWithNodeVars
}

// ChangeCache keeps the changes of nodes from one observation of a commit to the next. With nodeVars no two nodes
// share a change, and without the cache each step of a rollout would work all of them out again.
// The zero value is ready, and it is safe for concurrent use.
type ChangeCache struct {
	mu      sync.Mutex
	changes map[sharedKey]*Change
}

// cacheFor returns the cache for the changes of a pool's nodes. Without nodeVars, one observation's is enough.
func (a *Assessor) cacheFor(pool *policy.Pool) *ChangeCache {
	if pool.HasNodeVars() && a.goal.Changes != nil {
		return a.goal.Changes
	}
	return a.shared
}

// get returns the change for a key, and calls decide only the first time.
func (c *ChangeCache) get(key sharedKey, decide func() *Change) *Change {
	c.mu.Lock()
	defer c.mu.Unlock()
	change, known := c.changes[key]
	if !known {
		change = decide()
		if c.changes == nil {
			c.changes = map[sharedKey]*Change{}
		}
		c.changes[key] = change
	}
	return change
}
