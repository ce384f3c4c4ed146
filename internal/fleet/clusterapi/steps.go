package clusterapi

import (
	"cmp"
	"fmt"

	"github.com/simmer-gitops/simmer/internal/text/redact"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// machineStep says what a machine that is coming or going waits for.
func (s *deploymentState) machineStep(m *machineState) string {
	because := func(what string, kinds ...string) string {
		if message := m.Status.Conditions.message(kinds...); message != "" {
			return what + ": " + s.redacted(message)
		}
		return what
	}
	switch {
	case m.deleting():
		return because("being drained and deleted by Cluster API", "Deleting")
	case m.nodeName() == "":
		return because("waiting for its Node", "BootstrapConfigReady", "InfrastructureReady", "NodeHealthy")
	case m.node == nil:
		return fmt.Sprintf("waiting for its Node %s to be selected by the pool", m.nodeName())
	case m.node.Work != nil:
		return string(m.node.Work.Step)
	case m.node.Down.IsSet():
		return "waiting while its Node is " + m.node.Down.String()
	}
	return cmp.Or(m.node.Stuck.String(), m.node.Hold.String(), "about to take its config")
}

func (s *deploymentState) workOf(m *machineState) *node.Work {
	since := cmp.Or(m.DeletionTimestamp, &m.CreationTimestamp).Time
	step := node.Step(s.machineStep(m))
	return &node.Work{Config: s.pool.Config.ID, Level: disruption.LevelReplace, Step: step, Since: since}
}

// rolloutStep says what a rollout waits for while no machine is coming or going.
func (s *deploymentState) rolloutStep() string {
	if message := s.deployment.Status.Conditions.message("ScalingUp", "Available", "RollingOut"); message != "" {
		return "Cluster API says: " + s.redacted(message)
	}
	return "Cluster API has yet to take the next step"
}

// redacted removes bootstrap data from a message of a controller or the API server.
func (s *deploymentState) redacted(message string) string {
	return s.pool.Config.RedactContents(redact.Encoded(message))
}
