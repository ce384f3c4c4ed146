package kubernetes

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/internal/kube/nodeconfig"
	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

func TestNodeWaitsForAnAgentThatKnowsItsActions(t *testing.T) {
	hold := func(protocol int, action string) fleet.Reason {
		decision := policy.Decision{Actions: []disruption.Action{disruption.ParseAction(action)}}
		target := fleet.Target{Change: &fleet.Change{Decision: decision}}
		after(func(s *nodeState) { s.nodeConfig.Status.Protocol = protocol }).showAgent(&target, true)
		return target.Hold
	}
	assert.Equal(t, agentTooOld(), hold(0, "Restart web.service (user core)"))
	assert.Equal(t, agentTooOld(), hold(0, "Start web.service"))
	assert.Zero(t, hold(0, "Restart web.service"))
	assert.Zero(t, hold(nodeconfig.Protocol, "Start web.service (user core)"))
}
