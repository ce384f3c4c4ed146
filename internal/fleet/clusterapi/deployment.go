package clusterapi

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// deploymentState is a MachineDeployment and its pool at one moment. Its methods make no request.
type deploymentState struct {
	// name is the MachineDeployment's, as NAMESPACE/NAME, and owner the installation's.
	name, owner string
	now         time.Time
	deployment  *machineDeployment
	// cluster is nil if there is none.
	cluster *cluster
	record  record
	history *deploymentHistory
	// sets and units are oldest first.
	sets     []*machineSet
	machines []*machineState

	// The rest is filled in by judge.
	pool *policy.Pool
	goal fleet.Goal
	// nodesWithoutMachine are the pool's targets that have no Machine here.
	nodesWithoutMachine []*fleet.Target
	// cyclePending is set if a cycle is asked for that no rollout has taken up.
	cyclePending bool
	action       rolloutAction
	// refusal says why the pool cannot be replaced.
	refusal string
	// needsData is set if nothing but its bootstrap data could stand in the way of that.
	needsData bool
}

func titleOf(name string) string { return "MachineDeployment " + name }

func (s *deploymentState) title() string { return titleOf(s.name) }

func (s *deploymentState) setMachines(sets []*machineSet, all []*machine) {
	s.sets = sets
	for _, m := range all {
		// A Machine whose set is not yet in the mirror is seen at the next look.
		if i := slices.IndexFunc(sets, func(set *machineSet) bool { return metav1.IsControlledBy(m, set) }); i >= 0 {
			s.machines = append(s.machines, &machineState{machine: m, set: sets[i], data: s.record.dataFor(sets[i].bootstrap())})
		}
	}
}

// activeMachines returns the units that are not being deleted.
func (s *deploymentState) activeMachines() []*machineState {
	return slices.DeleteFunc(slices.Clone(s.machines), func(m *machineState) bool { return m.deleting() })
}

func (s *deploymentState) activeMachinesIn(set *machineSet) []*machineState {
	return slices.DeleteFunc(s.activeMachines(), func(m *machineState) bool { return m.set != set })
}

// isCurrent reports whether Cluster API counts the set's machines as up to date.
func (s *deploymentState) isCurrent(set *machineSet) bool {
	spec := &s.deployment.Spec
	// The time that we set is by the API server's clock, which may be ahead of ours.
	const skew = time.Minute
	expired := set.CreationTimestamp.Before(&spec.Rollout.After) && spec.Rollout.After.Time.Before(s.now.Add(skew))
	return set.Spec.Template.Spec.rolloutFields == spec.Template.Spec.rolloutFields && !expired
}

// rolloutRunning reports whether Cluster API is free to go on with a rollout of ours.
func (s *deploymentState) rolloutRunning() bool {
	return s.record.Rollout != nil && !s.pausedByUs() && s.foreignPause() == ""
}

// rolloutMatchesGoal reports whether the plan that the rollout started under is still the one for the pool.
func (s *deploymentState) rolloutMatchesGoal() bool {
	r := s.record.Rollout
	return s.action.kind == continueRollout && r.Config == s.pool.Config.ID && s.goal.Requests[s.pool.Name].Retry <= r.Retry
}

// joinData is the user's own bootstrap data.
func (s *deploymentState) joinData() bootstrapRef {
	if managed := s.record.dataFor(s.deployment.bootstrap()); managed != nil {
		return managed.Join
	}
	return s.deployment.bootstrap()
}

// rolloutFinished reports whether only admitted machines of the current template are left, and enough of them.
func (s *deploymentState) rolloutFinished() bool {
	return s.action.kind == continueRollout && s.record.Rollout.Bootstrap == s.deployment.bootstrap() && len(s.machines) >= s.deployment.Spec.Replicas &&
		!slices.ContainsFunc(s.machines, func(m *machineState) bool { return m.outdated || m.deleting() || m.awaitsAdmission() })
}

// allNodesUpToDate reports whether the pool's config has reached each of its configured nodes, and there is one.
func (s *deploymentState) allNodesUpToDate() bool {
	configured := slices.DeleteFunc(s.activeMachines(), func(m *machineState) bool { return !m.hasConfig() })
	return len(configured) > 0 && !slices.ContainsFunc(configured, func(m *machineState) bool { return m.node.Config != m.node.Desired.ID || !m.node.Done() })
}

func (s *deploymentState) machineNamed(name string) *machineState {
	if i := slices.IndexFunc(s.machines, func(m *machineState) bool { return m.Name == name }); i >= 0 {
		return s.machines[i]
	}
	return nil
}
