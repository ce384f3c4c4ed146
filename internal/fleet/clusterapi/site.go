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

// site is a MachineDeployment and its pool at one moment. Its methods make no request.
type site struct {
	// name is the MachineDeployment's, as NAMESPACE/NAME, and owner the installation's.
	name, owner string
	now         time.Time
	deployment  *deployment
	// cluster is nil if there is none.
	cluster *cluster
	record  record
	memory  *memory
	// sets and units are oldest first.
	sets  []*machineSet
	units []*unit

	// The rest is filled in by judge.
	pool *policy.Pool
	goal fleet.Goal
	// strays are the pool's targets that have no Machine here.
	strays []*fleet.Target
	// cycles is set if a cycle is asked for that no rollout has taken up.
	cycles bool
	course course
	// refusal says why the pool cannot be replaced.
	refusal string
	// needsData is set if nothing but its bootstrap data could stand in the way of that.
	needsData bool
}

// unit is a Machine, with its Node.
type unit struct {
	*machine
	set *machineSet
	// supply is nil if it booted from data that is not Simmer's.
	supply *supply
	// node is nil if it has no Node in the pool.
	node *fleet.Target
	// leaves is set if the site's course replaces it.
	leaves bool
	// admission is the change by which its node would take its config now, if it can.
	admission *fleet.Change
}

// course is what a site's template must do.
type course struct {
	kind courseKind
	// back is the set to go back to.
	back *machineSet
}

type courseKind int

const (
	stay courseKind = iota
	// carryOn finishes the rollout that has started.
	carryOn
	// goBack makes an earlier MachineSet the current one again, so that its machines stay.
	goBack
	// repeat replaces every machine from the bootstrap data that the template has.
	repeat
	// renew replaces every machine from new bootstrap data.
	renew
)

func titleOf(name string) string { return "MachineDeployment " + name }

func (s *site) title() string { return titleOf(s.name) }

func (s *site) replaces() bool { return s.course.kind != stay }

func (s *site) settle(sets []*machineSet, all []*machine) {
	s.sets = sets
	for _, m := range all {
		// A Machine whose set is not yet in the mirror is seen at the next look.
		if i := slices.IndexFunc(sets, func(set *machineSet) bool { return metav1.IsControlledBy(m, set) }); i >= 0 {
			s.units = append(s.units, &unit{machine: m, set: sets[i], supply: s.record.supply(sets[i].bootstrap())})
		}
	}
}

// living returns the units that are not being deleted.
func (s *site) living() []*unit {
	return slices.DeleteFunc(slices.Clone(s.units), func(u *unit) bool { return u.deleting() })
}

func (s *site) livingIn(set *machineSet) []*unit {
	return slices.DeleteFunc(s.living(), func(u *unit) bool { return u.set != set })
}

// cancelled reports whether the rollout is for a cycle that is no longer asked for.
func (s *site) cancelled() bool {
	return s.record.Rollout != nil && s.record.Rollout.Cycles && s.goal.Cycles != nil && s.goal.Cycles[s.pool.Name].ID == 0
}

// isCurrent reports whether Cluster API counts the set's machines as up to date.
func (s *site) isCurrent(set *machineSet) bool {
	spec := &s.deployment.Spec
	// The time that we set is by the API server's clock, which may be ahead of ours.
	const skew = time.Minute
	expired := set.CreationTimestamp.Before(&spec.Rollout.After) && spec.Rollout.After.Time.Before(s.now.Add(skew))
	return set.Spec.Template.Spec.blueprint == spec.Template.Spec.blueprint && !expired
}

// newcomer reports whether the machine booted from Simmer's data, and has yet to take its config.
func (u *unit) newcomer() bool {
	return u.supply != nil && !u.configured() && !u.Status.Conditions.isTrue(gateCondition)
}

func (u *unit) configured() bool { return u.node != nil && u.node.Config != "" }

// fresh reports whether the machine is known to have booted from the pool's config.
func (u *unit) fresh(pool *policy.Pool) bool {
	return u.supply != nil && u.supply.Config == pool.Config.ID && !slices.Contains(u.supply.Stale, u.Name)
}

// needsReplacing goes by what the node reports or, until it has a config, by what it booted from.
func (u *unit) needsReplacing(pool *policy.Pool) bool {
	if u.newcomer() {
		return !u.supply.fits(pool)
	}
	return u.node != nil && u.node.Replaces()
}

func (s *site) pausedByUs() bool {
	return s.deployment.Annotations[pausedAnnotation] == markOf(s.owner)
}

// foreignPause says who else has paused the MachineDeployment and how that ends, or returns "".
func (s *site) foreignPause() string {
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

// running reports whether Cluster API is free to go on with a rollout of ours.
func (s *site) running() bool {
	return s.record.Rollout != nil && !s.pausedByUs() && s.foreignPause() == ""
}

// covered reports whether the plan that the rollout started under is still the one for the pool.
func (s *site) covered() bool {
	r := s.record.Rollout
	return s.course.kind == carryOn && r.Config == s.pool.Config.ID && s.goal.Requests[s.pool.Name].Retry <= r.Retry
}

// judge sets the pool's nodes beside the Machines, and decides on a course.
func (s *site) judge(pool *policy.Pool, goal fleet.Goal, nodes []*fleet.Target) {
	s.pool, s.goal = pool, goal
	byNode := map[string]*unit{}
	for _, u := range s.units {
		byNode[u.nodeName()] = u
	}
	for _, target := range nodes {
		if u := byNode[target.Name]; u != nil {
			u.node = target
		} else {
			s.strays = append(s.strays, target)
		}
	}
	s.cycles = s.hasCycleToStart()
	s.course = s.chooseCourse()
	for _, u := range s.living() {
		switch s.course.kind {
		case stay:
		case carryOn:
			u.leaves = !s.isCurrent(u.set)
		case goBack:
			u.leaves = u.set != s.course.back
		case repeat, renew:
			u.leaves = true
		}
	}
	if s.replaces() {
		s.refusal = s.whyRefused()
		s.needsData = s.refusal == ""
	}
	if s.needsData {
		s.refusal = s.whyNoData()
	}
}

// requestedCycle is the scope of the pool's request to cycle. It is zero if there is none that counts.
func (s *site) requestedCycle() cycleScope {
	request := s.goal.Cycles[s.pool.Name]
	switch {
	case request.ID == s.record.Requested.ID:
		return s.record.Requested
	case request.ID == 0 || request.Old:
		return cycleScope{}
	}
	scope := cycleScope{ID: request.ID}
	for _, u := range s.living() {
		scope.Newest = latest(scope.Newest, u.CreationTimestamp.UTC())
	}
	return scope
}

func (s *site) hasCycleToStart() bool {
	scope := s.requestedCycle()
	isDue := func(u *unit) bool { return !u.CreationTimestamp.After(scope.Newest) }
	return scope.ID != 0 && scope.ID != s.record.Cycle && slices.ContainsFunc(s.living(), isDue)
}

func (s *site) chooseCourse() course {
	needed := func(among func(*unit) bool) bool {
		return slices.ContainsFunc(s.living(), func(u *unit) bool { return among(u) && u.needsReplacing(s.pool) })
	}
	r, template := s.record.Rollout, s.deployment.bootstrap()
	supplied := s.record.supply(template)
	serves := (supplied == nil || supplied.fits(s.pool)) && !needed(func(u *unit) bool { return s.isCurrent(u.set) })
	for _, set := range s.sets {
		// To go back must cost no machine, or it is quicker to finish.
		if s.cancelled() && !s.isCurrent(set) && s.canGoBackTo(set) && len(s.livingIn(set)) >= s.deployment.Spec.Replicas {
			return course{kind: goBack, back: set}
		}
	}
	switch {
	case s.cycles && serves && supplied != nil:
		return course{kind: repeat}
	case s.cycles:
		return course{kind: renew}
	case r == nil && !needed(func(*unit) bool { return true }):
		return course{kind: stay}
	case r == nil:
		return course{kind: renew}
	case r.Bootstrap != template && r.Config == s.pool.Config.ID && s.goal.Requests[s.pool.Name].Retry <= r.Retry:
		// Somebody else has changed the template. That fails the rollout; to start another would start a fight.
		return course{kind: carryOn}
	case r.Bootstrap == template && serves && (supplied == nil || !supplied.isRefusedBy(s.pool)):
		return course{kind: carryOn}
	}
	for _, set := range slices.Backward(s.sets) {
		if !r.Cycles && s.canGoBackTo(set) {
			return course{kind: goBack, back: set}
		}
	}
	return course{kind: renew}
}

// canGoBackTo reports whether a set's machines can all stay, and any that it lacks would get the pool's config.
func (s *site) canGoBackTo(set *machineSet) bool {
	wanted := s.deployment.Spec.Template.Spec.blueprint
	wanted.Bootstrap = set.bootstrap()
	own := s.livingIn(set)
	if set.Spec.Template.Spec.blueprint != wanted || !slices.ContainsFunc(own, (*unit).configured) ||
		slices.ContainsFunc(own, func(u *unit) bool { return u.needsReplacing(s.pool) }) {
		return false
	}
	if supplied := s.record.supply(set.bootstrap()); supplied != nil {
		return supplied.fits(s.pool)
	}
	return len(own) >= s.deployment.Spec.Replicas
}

// join is the user's own bootstrap data.
func (s *site) join() bootstrap {
	if supplied := s.record.supply(s.deployment.bootstrap()); supplied != nil {
		return supplied.Join
	}
	return s.deployment.bootstrap()
}

func (s *site) whyRefused() string {
	_, topology := s.deployment.Labels[topologyLabel]
	switch join := s.join(); {
	case topology:
		return fmt.Sprintf("the %s is managed by a ClusterClass, which would undo a change to its template; name one that is not", s.title())
	case !join.isSecret() && (join.ConfigRef.Kind != kubeadmKind || join.ConfigRef.APIGroup != kubeadmTemplates.Group):
		return fmt.Sprintf("the %s boots from %s, to which Simmer cannot add a config; use a %s or dataSecretName", s.title(), join, kubeadmKind)
	}
	for _, entry := range s.pool.Config.Entries {
		if slices.Contains(entry.Placeholders(), "node.name") {
			return entry.Origin().FileLine() + ": " + noNodeName
		}
	}
	for _, u := range s.living() {
		if u.leaves && u.node == nil && u.nodeName() != "" && u.supply == nil && u.Status.Conditions.isTrue("NodeReady") {
			return fmt.Sprintf("the %s would also replace %s, which is not in the pool; make the pool select all of its Nodes", s.title(), u.nodeName())
		}
	}
	return ""
}

const noNodeName = "${node.name} has no value for a new machine, as Cluster API gives all the same bootstrap data; take it out of the config"

// finished reports whether only admitted machines of the current template are left, and enough of them.
func (s *site) finished() bool {
	return s.course.kind == carryOn && s.record.Rollout.Bootstrap == s.deployment.bootstrap() && len(s.units) >= s.deployment.Spec.Replicas &&
		!slices.ContainsFunc(s.units, func(u *unit) bool { return u.leaves || u.deleting() || u.newcomer() })
}

// settled reports whether the pool's config has reached each of its configured nodes, and there is one.
func (s *site) settled() bool {
	configured := slices.DeleteFunc(s.living(), func(u *unit) bool { return !u.configured() })
	return len(configured) > 0 && !slices.ContainsFunc(configured, func(u *unit) bool { return u.node.Config != u.node.Desired.ID || !u.node.Done() })
}

func (s *site) warnings() []string {
	var warnings []string
	if s.memory.trouble != "" {
		warnings = append(warnings, s.memory.trouble)
	}
	if s.isPointedAway() {
		warnings = append(warnings, s.unsupplied())
	}
	if seconds := s.deployment.Spec.Template.Spec.Deletion.NodeDrainTimeoutSeconds; seconds > 0 && s.replaces() {
		warnings = append(warnings, fmt.Sprintf("the %s sets nodeDrainTimeoutSeconds, so after %d seconds Cluster API deletes a machine whatever a PodDisruptionBudget says", s.title(), seconds))
	}
	if s.cancelled() && s.course.kind == carryOn {
		warnings = append(warnings, fmt.Sprintf("the cycle of %s goes on though it is cancelled: an old machine is gone, and Cluster API cannot stop half-way; `simmer pause` holds it", s.pool.Name))
	}
	return warnings
}

// isPointedAway reports whether somebody has pointed the template away from Simmer's data.
func (s *site) isPointedAway() bool {
	return s.record.Supplied && s.record.supply(s.deployment.bootstrap()) == nil
}

// lacksFirstBoot reports whether a machine has booted, since then, without settings that only a first boot can give it.
func (s *site) lacksFirstBoot(u *unit) bool {
	isFirstBoot := func(entry render.Entry) bool { return entry.Kind.IsFirstBoot() }
	return s.isPointedAway() && u.supply == nil && slices.ContainsFunc(s.pool.Config.Entries, isFirstBoot)
}

// unsupplied tells of a template that is pointed away. No node can: adoption takes first boot as done.
func (s *site) unsupplied() string {
	var bare []string
	for _, u := range s.living() {
		if u.supply == nil {
			bare = append(bare, u.Name)
		}
	}
	machines := "new machines"
	if len(bare) > 0 {
		machines = fleet.Enumerate(bare) + " and any new machine"
	}
	return fmt.Sprintf("the %s no longer boots from Simmer's data but from %s, which leaves %s without the pool's first-boot settings; "+
		"stop whatever sets spec.template.spec.bootstrap, then run `simmer cycle --pool %s`", s.title(), s.deployment.bootstrap(), machines, s.pool.Name)
}
