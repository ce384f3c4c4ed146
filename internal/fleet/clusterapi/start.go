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

// startEdit returns the edit that starts or resumes the chosen action.
func (s *deploymentState) startEdit(assignment fleet.Assignment) deploymentEdit {
	last := s.record.Rollout
	next := &rollout{
		Config: s.pool.Config.ID,
		Plan:   assignment.Plan,
		Retry:  assignment.Requests.Retry,
		Since:  s.now,
		Soak:   assignment.Soak,
		Cycles: s.cyclePending || last != nil && last.Cycles,
	}
	edit := s.newEdit()
	switch s.action.kind {
	case noRollout:
	case continueRollout:
		next.CanaryPassed = last.CanaryPassed && last.Config == next.Config
	case rollBack:
		edit.bootstrap = s.action.rollBackTo.bootstrap()
		next.Cycles = false
		if s.action.rollBackTo.CreationTimestamp.Before(&edit.after) {
			edit.after = metav1.Time{}
		}
	case restartRollout:
		// Taken from the server's own times, it lies after each set and not in the future, whatever our clock says.
		edit.after = metav1.NewTime(s.sets[len(s.sets)-1].CreationTimestamp.Add(time.Second))
	case switchTemplate:
		edit.record.Serial++
		edit.bootstrap = s.nextBootstrap()
		added := bootstrapData{Bootstrap: edit.bootstrap, Join: s.joinData()}
		edit.record.BootstrapData = append(edit.record.BootstrapData, added)
	}
	if managed := edit.record.dataFor(edit.bootstrap); managed != nil {
		managed.setConfig(s.pool.Config, s.machines)
	}
	next.Bootstrap = edit.bootstrap
	next.OldMachines, next.Recreate = s.machinesToReplace()

	edit.record.Rollout = next
	edit.record.Cycle = s.goal.Cycles[s.pool.Name].ID
	edit.paused = false
	edit.gated = true
	edit.strategy = strategyFor(s.pool.Replace, s.deployment.Spec.Replicas, next.CanaryPassed)
	return edit
}

// machinesToReplace returns the OldMachines and Recreate of a rollout that starts now.
func (s *deploymentState) machinesToReplace() (old map[string]string, recreate []string) {
	old = map[string]string{}
	last := s.record.Rollout
	for _, m := range s.machines {
		fromFailedTry := last != nil && (last.Failure != "" || slices.Contains(last.Recreate, m.Name))
		switch {
		case last != nil && (m.deleting() || m.outdated) && m.awaitsAdmission():
			// This Machine never replaced an old one, so it needs no successor.
		case m.outdated:
			old[m.Name] = m.nodeName()
		case m.awaitsAdmission() && (!m.bootedFromConfig(s.pool) || fromFailedTry):
			recreate = append(recreate, m.Name)
		}
	}
	return old, recreate
}

// nextBootstrap names the next bootstrap data. The name stays the same until a template has used it, so that an
// interrupted start leaves no unused objects behind.
func (s *deploymentState) nextBootstrap() bootstrapRef {
	b := s.joinData()
	name := fmt.Sprintf("%s-simmer-%d", s.deployment.Name, s.record.Serial+1)
	if b.isSecret() {
		return bootstrapRef{DataSecretName: name}
	}
	b.ConfigRef.Name = name
	return b
}

// strategyFor returns the rolling update strategy. Until the first new machine has passed, only one is replaced at a
// time, so that a bad config stops there. Cluster API rounds percentages as a Pool does.
func strategyFor(options policy.ReplaceOptions, replicas int, canaryPassed bool) rolloutStrategy {
	amount := func(a policy.Amount) intstr.IntOrString {
		if a.Percent {
			return intstr.FromString(fmt.Sprint(a.Value, "%"))
		}
		return intstr.FromInt(a.Value)
	}
	strategy := rolloutStrategy{Type: "RollingUpdate"}
	limits := &strategy.RollingUpdate
	switch surge, _ := options.Limits(replicas); {
	case canaryPassed:
		limits.MaxSurge = amount(options.MaxSurge)
		limits.MaxUnavailable = amount(options.MaxUnavailable)
	case surge > 0:
		limits.MaxSurge = intstr.FromInt32(1)
	default:
		limits.MaxUnavailable = intstr.FromInt32(1)
	}
	return strategy
}
