package clusterapi

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
	"github.com/simmer-gitops/simmer/render"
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

// machineState is a Machine, with its Node.
type machineState struct {
	*machine
	set *machineSet
	// data is nil if it booted from data that is not Simmer's.
	data *bootstrapData
	// node is nil if it has no Node in the pool.
	node *fleet.Target
	// outdated is set if the site's course replaces it.
	outdated bool
	// admission is the change by which its node would take its config now, if it can.
	admission *fleet.Change
}

// rolloutAction is what a site's template must do.
type rolloutAction struct {
	kind actionKind
	// rollBackTo is the set to go back to.
	rollBackTo *machineSet
}

type actionKind int

const (
	noRollout actionKind = iota
	// continueRollout finishes the rollout that has started.
	continueRollout
	// rollBack makes an earlier MachineSet the current one again, so that its machines stay.
	rollBack
	// restartRollout replaces every machine from the bootstrap data that the template has.
	restartRollout
	// switchTemplate replaces every machine from new bootstrap data.
	switchTemplate
)

func titleOf(name string) string { return "MachineDeployment " + name }

func (s *deploymentState) title() string { return titleOf(s.name) }

func (s *deploymentState) needsRollout() bool { return s.action.kind != noRollout }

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

// cycleCancelled reports whether the rollout is for a cycle that is no longer asked for.
func (s *deploymentState) cycleCancelled() bool {
	return s.record.Rollout != nil && s.record.Rollout.Cycles && s.goal.Cycles != nil && s.goal.Cycles[s.pool.Name].ID == 0
}

// isCurrent reports whether Cluster API counts the set's machines as up to date.
func (s *deploymentState) isCurrent(set *machineSet) bool {
	spec := &s.deployment.Spec
	// The time that we set is by the API server's clock, which may be ahead of ours.
	const skew = time.Minute
	expired := set.CreationTimestamp.Before(&spec.Rollout.After) && spec.Rollout.After.Time.Before(s.now.Add(skew))
	return set.Spec.Template.Spec.rolloutFields == spec.Template.Spec.rolloutFields && !expired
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

// needsReplacing goes by what the node reports or, until it has a config, by what it booted from.
func (m *machineState) needsReplacing(pool *policy.Pool) bool {
	if m.awaitsAdmission() {
		return !m.data.suits(pool)
	}
	return m.node != nil && m.node.Replaces()
}

func (s *deploymentState) pausedByUs() bool {
	return s.deployment.Annotations[pausedAnnotation] == annotationValueOf(s.owner)
}

// foreignPause says who else has paused the MachineDeployment and how that ends, or returns "".
func (s *deploymentState) foreignPause() string {
	d := s.deployment
	annotated := func(object metav1.Object) bool {
		_, found := object.GetAnnotations()[pausedAnnotation]
		return found
	}
	switch {
	case s.cluster != nil && s.cluster.Spec.Paused:
		return fmt.Sprintf("the Cluster %s/%s is paused, until its spec.paused is false", d.Namespace, s.cluster.Name)
	case s.cluster != nil && annotated(s.cluster):
		return fmt.Sprintf("the Cluster %s/%s is paused, until its annotation %s is removed", d.Namespace, s.cluster.Name, pausedAnnotation)
	case d.Spec.Paused:
		return fmt.Sprintf("the %s is paused, until its spec.paused is false", s.title())
	case annotated(d) && !s.pausedByUs():
		return fmt.Sprintf("the %s is paused, until its annotation %s is removed", s.title(), pausedAnnotation)
	}
	return ""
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

// assess sets the pool's nodes beside the Machines, and decides on a course.
func (s *deploymentState) assess(pool *policy.Pool, goal fleet.Goal, nodes []*fleet.Target) {
	s.pool, s.goal = pool, goal
	byNode := map[string]*machineState{}
	for _, m := range s.machines {
		byNode[m.nodeName()] = m
	}
	for _, target := range nodes {
		if m := byNode[target.Name]; m != nil {
			m.node = target
		} else {
			s.nodesWithoutMachine = append(s.nodesWithoutMachine, target)
		}
	}
	s.cyclePending = s.hasCycleToStart()
	s.action = s.chooseAction()
	for _, m := range s.activeMachines() {
		switch s.action.kind {
		case noRollout:
		case continueRollout:
			m.outdated = !s.isCurrent(m.set)
		case rollBack:
			m.outdated = m.set != s.action.rollBackTo
		case restartRollout, switchTemplate:
			m.outdated = true
		}
	}
	if s.needsRollout() {
		s.refusal = s.whyRefused()
		s.needsData = s.refusal == ""
	}
	if s.needsData {
		s.refusal = s.whyNoData()
	}
}

// requestedCycle is the scope of the pool's request to cycle. It is zero if there is none that counts.
func (s *deploymentState) requestedCycle() cycleRequest {
	request := s.goal.Cycles[s.pool.Name]
	switch {
	case request.ID == s.record.Requested.ID:
		return s.record.Requested
	case request.ID == 0 || request.Old:
		return cycleRequest{}
	}
	scope := cycleRequest{ID: request.ID}
	for _, m := range s.activeMachines() {
		scope.Newest = latest(scope.Newest, m.CreationTimestamp.UTC())
	}
	return scope
}

func (s *deploymentState) hasCycleToStart() bool {
	scope := s.requestedCycle()
	isDue := func(m *machineState) bool { return !m.CreationTimestamp.After(scope.Newest) }
	return scope.ID != 0 && scope.ID != s.record.Cycle && slices.ContainsFunc(s.activeMachines(), isDue)
}

func (s *deploymentState) chooseAction() rolloutAction {
	needed := func(among func(*machineState) bool) bool {
		return slices.ContainsFunc(s.activeMachines(), func(m *machineState) bool { return among(m) && m.needsReplacing(s.pool) })
	}
	r, template := s.record.Rollout, s.deployment.bootstrap()
	managed := s.record.dataFor(template)
	serves := (managed == nil || managed.suits(s.pool)) && !needed(func(m *machineState) bool { return s.isCurrent(m.set) })
	for _, set := range s.sets {
		// To go back must cost no machine, or it is quicker to finish.
		if s.cycleCancelled() && !s.isCurrent(set) && s.canRollBackTo(set) && len(s.activeMachinesIn(set)) >= s.deployment.Spec.Replicas {
			return rolloutAction{kind: rollBack, rollBackTo: set}
		}
	}
	switch {
	case s.cyclePending && serves && managed != nil:
		return rolloutAction{kind: restartRollout}
	case s.cyclePending:
		return rolloutAction{kind: switchTemplate}
	case r == nil && !needed(func(*machineState) bool { return true }):
		return rolloutAction{kind: noRollout}
	case r == nil:
		return rolloutAction{kind: switchTemplate}
	case r.Bootstrap != template && r.Config == s.pool.Config.ID && s.goal.Requests[s.pool.Name].Retry <= r.Retry:
		// Somebody else has changed the template. That fails the rollout; to start another would start a fight.
		return rolloutAction{kind: continueRollout}
	case r.Bootstrap == template && serves && (managed == nil || !managed.isRefusedBy(s.pool)):
		return rolloutAction{kind: continueRollout}
	}
	for _, set := range slices.Backward(s.sets) {
		if !r.Cycles && s.canRollBackTo(set) {
			return rolloutAction{kind: rollBack, rollBackTo: set}
		}
	}
	return rolloutAction{kind: switchTemplate}
}

// canRollBackTo reports whether a set's machines can all stay, and any that it lacks would get the pool's config.
func (s *deploymentState) canRollBackTo(set *machineSet) bool {
	wanted := s.deployment.Spec.Template.Spec.rolloutFields
	wanted.Bootstrap = set.bootstrap()
	own := s.activeMachinesIn(set)
	if set.Spec.Template.Spec.rolloutFields != wanted || !slices.ContainsFunc(own, (*machineState).hasConfig) ||
		slices.ContainsFunc(own, func(m *machineState) bool { return m.needsReplacing(s.pool) }) {
		return false
	}
	if managed := s.record.dataFor(set.bootstrap()); managed != nil {
		return managed.suits(s.pool)
	}
	return len(own) >= s.deployment.Spec.Replicas
}

// joinData is the user's own bootstrap data.
func (s *deploymentState) joinData() bootstrapRef {
	if managed := s.record.dataFor(s.deployment.bootstrap()); managed != nil {
		return managed.Join
	}
	return s.deployment.bootstrap()
}

func (s *deploymentState) whyRefused() string {
	_, topology := s.deployment.Labels[topologyLabel]
	switch join := s.joinData(); {
	case topology:
		return fmt.Sprintf("the %s is managed by a ClusterClass, which would undo a change to its template; name one that is not", s.title())
	case !join.isSecret() && (join.ConfigRef.Kind != kubeadmKind || join.ConfigRef.APIGroup != kubeadmTemplateResource.Group):
		return fmt.Sprintf("the %s boots from %s, to which Simmer cannot add a config; use a %s or dataSecretName", s.title(), join, kubeadmKind)
	}
	for _, entry := range s.pool.Config.Entries {
		if slices.Contains(entry.Placeholders(), "node.name") {
			return entry.Origin().FileLine() + ": " + noNodeName
		}
	}
	for _, m := range s.activeMachines() {
		if m.outdated && m.node == nil && m.nodeName() != "" && m.data == nil && m.Status.Conditions.isTrue("NodeReady") {
			return fmt.Sprintf("the %s would also replace %s, which is not in the pool; make the pool select all of its Nodes", s.title(), m.nodeName())
		}
	}
	return ""
}

const noNodeName = "${node.name} has no value for a new machine, as Cluster API gives all the same bootstrap data; take it out of the config"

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

func (s *deploymentState) warnings() []string {
	var warnings []string
	if s.history.warning != "" {
		warnings = append(warnings, s.history.warning)
	}
	if s.templateOverridden() {
		warnings = append(warnings, s.overriddenTemplateWarning())
	}
	if seconds := s.deployment.Spec.Template.Spec.Deletion.NodeDrainTimeoutSeconds; seconds > 0 && s.needsRollout() {
		warnings = append(warnings, fmt.Sprintf("the %s sets nodeDrainTimeoutSeconds, so after %d seconds Cluster API deletes a machine whatever a PodDisruptionBudget says", s.title(), seconds))
	}
	if s.cycleCancelled() && s.action.kind == continueRollout {
		warnings = append(warnings, fmt.Sprintf("the cycle of %s goes on though it is cancelled: an old machine is gone, and Cluster API cannot stop half-way; `simmer pause` holds it", s.pool.Name))
	}
	return warnings
}

// templateOverridden reports whether somebody has pointed the template away from Simmer's data.
func (s *deploymentState) templateOverridden() bool {
	return s.record.FullyManaged && s.record.dataFor(s.deployment.bootstrap()) == nil
}

// lacksFirstBoot reports whether a machine has booted, since then, without settings that only a first boot can give it.
func (s *deploymentState) lacksFirstBoot(m *machineState) bool {
	isFirstBoot := func(entry render.Entry) bool { return entry.Kind.IsFirstBoot() }
	return s.templateOverridden() && m.data == nil && slices.ContainsFunc(s.pool.Config.Entries, isFirstBoot)
}

// overriddenTemplateWarning tells of a template that is pointed away. No node can: adoption takes first boot as done.
func (s *deploymentState) overriddenTemplateWarning() string {
	var bare []string
	for _, m := range s.activeMachines() {
		if m.data == nil {
			bare = append(bare, m.Name)
		}
	}
	machines := "new machines"
	if len(bare) > 0 {
		machines = fleet.Enumerate(bare) + " and any new machine"
	}
	return fmt.Sprintf("the %s no longer boots from Simmer's data but from %s, which leaves %s without the pool's first-boot settings; "+
		"stop whatever sets spec.template.spec.bootstrap, then run `simmer cycle --pool %s`", s.title(), s.deployment.bootstrap(), machines, s.pool.Name)
}
