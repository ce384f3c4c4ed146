package plan

import (
	"fmt"
	"slices"

	"github.com/simmer-gitops/simmer/internal/load/dedupe"
)

// maxNotInEffect is how many such changes a note names for a pool, which keeps it short.
const maxNotInEffect = 10

// notInEffect returns the sentences of the first changes that running nodes get without their effect.
func (p Pool) notInEffect() []string {
	var sentences []string
	for _, group := range p.Groups {
		for _, change := range group.Changes {
			if change.NotInEffect != "" {
				sentences = append(sentences, change.NotInEffect)
			}
		}
	}
	return firstNotInEffect(sentences)
}

func firstNotInEffect(sentences []string) []string {
	sentences = dedupe.InOrder(sentences)
	return sentences[:min(len(sentences), maxNotInEffect)]
}

// WithNotInEffect keeps what an earlier status of the same rollout has said is not in effect, since the plan no longer
// has that once the nodes are done. A status that tells of success then says so in its reason.
func (s Status) WithNotInEffect(earlier Status) Status {
	s.Pools = slices.Clone(s.Pools)
	for i, pool := range s.Pools {
		for _, before := range earlier.LastKnownPools() {
			if before.Name == pool.Name && before.Config == pool.Config {
				s.Pools[i].NotInEffect = firstNotInEffect(slices.Concat(before.NotInEffect, pool.NotInEffect))
			}
		}
	}
	if s.State == Succeeded {
		s.Reason += notInEffectClause(s.Pools)
	}
	return s
}

// notInEffectClause is the end of a reason that would otherwise read as if every change were in effect.
func notInEffectClause(pools []PoolStatus) string {
	var sentences []string
	for _, pool := range pools {
		sentences = append(sentences, pool.NotInEffect...)
	}
	sentences = dedupe.InOrder(sentences)
	if len(sentences) == 0 {
		return ""
	}
	clause := "; written, but not in effect: " + sentences[0]
	if len(sentences) > 1 {
		clause += fmt.Sprintf(" (and %d more)", len(sentences)-1)
	}
	return clause
}
