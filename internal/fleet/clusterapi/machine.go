package clusterapi

import (
	"slices"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// machineState is a Machine, with its Node.
type machineState struct {
	*machine
	set *machineSet
	// data is nil if it booted from data that is not Simmer's.
	data *bootstrapData
	// node is nil if it has no Node in the pool.
	node *fleet.Target
	// outdated is set if the chosen action replaces it.
	outdated bool
	// admission is the change by which its node would take its config now, if it can.
	admission *fleet.Change
}

// awaitsAdmission reports whether the machine booted from Simmer's data, and has yet to take its config.
func (m *machineState) awaitsAdmission() bool {
	return m.data != nil && !m.hasConfig() && !m.Status.Conditions.isTrue(gateCondition)
}

func (m *machineState) hasConfig() bool { return m.node != nil && m.node.Config != "" }

// bootedFromConfig reports whether the machine is known to have booted from the pool's config.
func (m *machineState) bootedFromConfig(pool *policy.Pool) bool {
	return m.data != nil && m.data.Config == pool.Config.ID && !slices.Contains(m.data.Stale, m.Name)
}

// needsReplacing reports whether the pool's config takes a new machine. It goes by what the node reports or, until that
// has a config, by the data that it booted from.
func (m *machineState) needsReplacing(pool *policy.Pool) bool {
	if m.awaitsAdmission() {
		return !m.data.suits(pool)
	}
	return m.node != nil && m.node.Replaces()
}
