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
	// sets and machines are oldest first.
	sets     []*machineSet
	machines []*machineState

	// The rest is filled in by assess.
	pool *policy.Pool
	goal fleet.Goal
	// nodesWithoutMachine are the pool's targets that have no Machine here.
	nodesWithoutMachine []*fleet.Target
	// cyclePending is set if a cycle is asked for that no rollout has taken up.
	cyclePending bool
	action       rolloutAction
	// refusal says why the pool cannot be replaced.
	refusal string
	// needsData is set if only a problem with its bootstrap data could still refuse the pool.
	needsData bool
}

func titleOf(name string) string { return "MachineDeployment " + name }

func (s *deploymentState) title() string { return titleOf(s.name) }

func (s *deploymentState) setMachines(sets []*machineSet, all []*machine) {
	s.sets = sets
	for _, m := range all {
		// A Machine whose set is not yet in the cache is seen by the next observation.
		if i := slices.IndexFunc(sets, func(set *machineSet) bool { return metav1.IsControlledBy(m, set) }); i >= 0 {
			s.machines = append(s.machines, &machineState{machine: m, set: sets[i], data: s.record.dataFor(sets[i].bootstrap())})
		}
	}
}

// activeMachines returns the Machines that are not being deleted.
func (s *deploymentState) activeMachines() []*machineState {
	return slices.DeleteFunc(slices.Clone(s.machines), (*machineState).deleting)
}

func (s *deploymentState) hasDeletingMachine() bool {
	return slices.ContainsFunc(s.machines, (*machineState).deleting)
}

func (s *deploymentState) hasOutdatedMachine() bool {
	return slices.ContainsFunc(s.machines, func(m *machineState) bool { return m.outdated })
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

// rolloutMatchesGoal reports whether the rollout goes on under the plan that it started with.
// If it does not, the pool's gates must let it through again.
func (s *deploymentState) rolloutMatchesGoal() bool {
	return s.action.kind == continueRollout && s.goalIsUnchanged()
}

// goalIsUnchanged reports whether the pool has had neither a new config nor a retry since the rollout started.
func (s *deploymentState) goalIsUnchanged() bool {
	r := s.record.Rollout
	return r.Config == s.pool.Config.ID && s.goal.Requests[s.pool.Name].Retry <= r.Retry
}

// joinData is the user's own bootstrap data, which joins a node to the cluster.
func (s *deploymentState) joinData() bootstrapRef {
	if managed := s.record.dataFor(s.deployment.bootstrap()); managed != nil {
		return managed.Join
	}
	return s.deployment.bootstrap()
}

// rolloutFinished reports whether only admitted machines of the current template are left, and enough of them.
func (s *deploymentState) rolloutFinished() bool {
	if s.action.kind != continueRollout || s.record.Rollout.Bootstrap != s.deployment.bootstrap() {
		return false
	}
	inTransit := s.hasOutdatedMachine() || s.hasDeletingMachine() ||
		slices.ContainsFunc(s.machines, (*machineState).awaitsAdmission)
	return !inTransit && len(s.machines) >= s.deployment.Spec.Replicas
}

// allNodesUpToDate reports whether each node that has a config has the pool's, and there is at least one such node.
func (s *deploymentState) allNodesUpToDate() bool {
	configured := slices.DeleteFunc(s.activeMachines(), func(m *machineState) bool { return !m.hasConfig() })
	isBehind := func(m *machineState) bool { return m.node.Config != m.node.Desired.ID || !m.node.Done() }
	return len(configured) > 0 && !slices.ContainsFunc(configured, isBehind)
}

func (s *deploymentState) machineNamed(name string) *machineState {
	if i := slices.IndexFunc(s.machines, func(m *machineState) bool { return m.Name == name }); i >= 0 {
		return s.machines[i]
	}
	return nil
}
