package kubernetes

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

func TestANodeWaitsForItsAgent(t *testing.T) {
	outdated := func(s *nodeState) { s.nodeConfig.Status.Protocol = nodeconfig.Protocol - 1 }
	keyless := func(s *nodeState) { s.nodeConfig.Status.Unready = nodeconfig.ErrNoGrant.Error() }
	drained := func(s *nodeState) { s.nodeConfig.Spec.Claim.Drained = true }
	show := func(granting bool, stages ...stage) fleet.Target {
		target := fleet.Target{Change: &fleet.Change{}}
		s := after(stages...)
		s.showSlot(&target)
		s.showAgent(&target, true, granting)
		return target
	}
	assert.Zero(t, show(false).Hold)
	assert.Equal(t, agentTooOld(), show(false, outdated).Hold)
	assert.Contains(t, show(false, keyless).Hold.Message, "the key to its config")

	granted := show(true, keyless)
	assert.True(t, granted.Busy(), "`run --once` must wait for the answer")
	assert.Nil(t, granted.Change)

	assert.True(t, show(false, cordoned, drained).Claim.Ready)
	for reason, target := range map[string]fleet.Target{
		"too old":               show(false, cordoned, drained, outdated),
		"the key to its config": show(true, cordoned, drained, keyless),
	} {
		assert.Zero(t, target.Hold, "a hold would end the drain")
		assert.False(t, target.Claim.Ready)
		assert.Contains(t, target.Claim.Waiting, reason)
	}
}
