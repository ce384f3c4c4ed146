package kubernetes

import (
	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/policy"
)

// hasConfigFor is false for no pool, and if a secret or a value is missing. The node's desired config is then a
// stand-in, which it must not be given even to compare itself with.
func hasConfigFor(pool *policy.Pool, node string) bool {
	return pool != nil && !pool.LacksSecrets() && len(pool.Lacks(node)) == 0
}

// grantee returns the key to which a node's config in a pool may be sealed, or "" if there is none.
//
// A node can be kept in a pool by what its agent says, as of a failure or of work that never ends. That must get it
// nothing, so only its name and labels count here, and only if they put it in this pool and no other.
func (v *view) grantee(s nodeState, pool *policy.Pool) nodeconfig.PublicKey {
	if !hasConfigFor(pool, s.node.Name) || s.nodeConfig == nil {
		return ""
	}
	selecting := v.goal.Repository.PoolsOf(s.node.Name, s.node.Labels)
	if len(selecting) != 1 || selecting[0].Name != pool.Name {
		return ""
	}
	return s.nodeConfig.Status.PublicKey
}

// owesGrant reports whether a node has a key that nothing has been sealed to yet, although its config may be.
func (v *view) owesGrant(s nodeState, pool *policy.Pool) bool {
	if s.nodeConfig == nil || s.nodeConfig.Spec.Grant.For == s.nodeConfig.Status.PublicKey {
		return false
	}
	return v.grantee(s, pool) != ""
}

// openingGrant reports whether an agent that had no config to go by has been granted one, and has yet to answer.
// Its answer may give the node's own config a new Ref, and an assignment from the old one would come to nothing.
func (s nodeState) openingGrant() bool {
	n := s.nodeConfig
	return n != nil && n.Spec.Grant.For != "" && n.Status.Compared == "" && !n.Answered()
}

// aimedAt returns a spec whose target is the bundle, with a grant if there is a grantee. It is the only source of
// grants, and is given only the config that git has for the node: never one that a spec or a status names.
func aimedAt(spec nodeconfig.Spec, desired *nodeconfig.Bundle, grantee nodeconfig.PublicKey) (nodeconfig.Spec, error) {
	if reference := desired.Reference(); spec.Target != reference {
		spec.Target = reference
		spec.Grant = nodeconfig.Grant{}
	}
	var err error
	if grantee != "" && spec.Grant.For != grantee {
		spec.Grant, err = desired.Grant(grantee)
	}
	return spec, err
}
