package clusterapi

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// Start starts or resumes a pool's rollout. A node's change is the wrapped fleet's.
func (f *Fleet) Start(ctx context.Context, assignment fleet.Assignment) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	target := assignment.Target
	switch s := f.deployments[target.Name]; {
	case s != nil:
		return f.start(ctx, s, assignment)
	case target.Replaces():
		return fmt.Errorf("%s can be replaced only with its whole MachineDeployment", target.Name)
	case target.Change.Level.TakesSlot():
		if err := f.skipRemediation(ctx, target.Name); err != nil {
			return err
		}
	}
	return f.nodes.Start(ctx, assignment)
}

// Withdraw pauses a pool's rollout. A node's claim is the wrapped fleet's.
func (f *Fleet) Withdraw(ctx context.Context, target fleet.Target) error {
	s := f.deployments[target.Name]
	if s == nil {
		return f.nodes.Withdraw(ctx, target)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return f.pause(ctx, s)
}

// start writes what the new template needs, and then the template. Until that last write nothing has begun.
func (f *Fleet) start(ctx context.Context, s *deploymentState, assignment fleet.Assignment) error {
	edit := s.startEdit(assignment)
	if managed := edit.record.dataFor(edit.bootstrap); managed != nil {
		if err := f.writeBootstrapData(ctx, s, *managed); err != nil {
			return err
		}
	}
	// The gate reaches the old machines too, and Cluster API deletes first what does not pass it.
	if err := f.setReadinessConditions(ctx, s); err != nil {
		return err
	}
	return f.write(ctx, s, edit)
}

// startEdit returns the MachineDeployment as it is once it is on the site's course.
func (s *deploymentState) startEdit(assignment fleet.Assignment) deploymentEdit {
	edit, last := s.newEdit(), s.record.Rollout
	next := &edit.record
	r := &rollout{
		Config: s.pool.Config.ID, Plan: assignment.Plan, Retry: assignment.Requests.Retry, Since: s.now, Soak: assignment.Soak,
		Cycles: s.cyclePending || last != nil && last.Cycles, OldMachines: map[string]string{},
	}
	switch s.action.kind {
	case noRollout:
	case continueRollout:
		r.CanaryPassed = last.CanaryPassed && last.Config == r.Config
	case rollBack:
		edit.bootstrap, r.Cycles = s.action.rollBackTo.bootstrap(), false
		if s.action.rollBackTo.CreationTimestamp.Before(&edit.after) {
			edit.after = metav1.Time{}
		}
	case restartRollout:
		// Taken from the server's own times, it lies after each set and not in the future, whatever our clock says.
		edit.after = metav1.NewTime(s.sets[len(s.sets)-1].CreationTimestamp.Add(time.Second))
	case switchTemplate:
		next.Serial++
		edit.bootstrap = s.nextBootstrap()
		next.BootstrapData = append(next.BootstrapData, bootstrapData{Bootstrap: edit.bootstrap, Join: s.joinData()})
	}
	if managed := next.dataFor(edit.bootstrap); managed != nil {
		managed.setConfig(s.pool.Config, s.machines)
	}
	for _, m := range s.machines {
		switch {
		case last != nil && (m.deleting() || m.outdated) && m.awaitsAdmission():
			// It took no old machine's place, so none takes its own.
		case m.outdated:
			r.OldMachines[m.Name] = m.nodeName()
		case m.awaitsAdmission() && (!m.bootedFromConfig(s.pool) || last != nil && (last.Failure != "" || slices.Contains(last.Recreate, m.Name))):
			r.Recreate = append(r.Recreate, m.Name)
		}
	}
	r.Bootstrap, next.Rollout, next.Cycle = edit.bootstrap, r, s.goal.Cycles[s.pool.Name].ID
	edit.paused, edit.gated, edit.strategy = false, true, strategyFor(s.pool.Replace, s.deployment.Spec.Replicas, r.CanaryPassed)
	return edit
}

// nextBootstrap has the same name until a template has used it, so that a start which is cut short leaves nothing
// behind.
func (s *deploymentState) nextBootstrap() bootstrapRef {
	b, name := s.joinData(), fmt.Sprintf("%s-simmer-%d", s.deployment.Name, s.record.Serial+1)
	if b.isSecret() {
		return bootstrapRef{DataSecretName: name}
	}
	b.ConfigRef.Name = name
	return b
}

// strategyFor lets one machine go first, so that a bad config stops there. Cluster API rounds percentages as a Pool
// does.
func strategyFor(options policy.ReplaceOptions, replicas int, canaryPassed bool) rolloutStrategy {
	amount := func(a policy.Amount) intstr.IntOrString {
		if a.Percent {
			return intstr.FromString(fmt.Sprint(a.Value, "%"))
		}
		return intstr.FromInt(a.Value)
	}
	s := rolloutStrategy{Type: "RollingUpdate"}
	limits := &s.RollingUpdate
	switch surge, _ := options.Limits(replicas); {
	case canaryPassed:
		limits.MaxSurge, limits.MaxUnavailable = amount(options.MaxSurge), amount(options.MaxUnavailable)
	case surge > 0:
		limits.MaxSurge = intstr.FromInt32(1)
	default:
		limits.MaxUnavailable = intstr.FromInt32(1)
	}
	return s
}
