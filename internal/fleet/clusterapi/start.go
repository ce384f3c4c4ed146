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
	switch s := f.sites[target.Name]; {
	case s != nil:
		return f.start(ctx, s, assignment)
	case target.Replaces():
		return fmt.Errorf("%s can be replaced only with its whole MachineDeployment", target.Name)
	case target.Change.Level.TakesSlot():
		if err := f.shield(ctx, target.Name); err != nil {
			return err
		}
	}
	return f.nodes.Start(ctx, assignment)
}

// Withdraw pauses a pool's rollout. A node's claim is the wrapped fleet's.
func (f *Fleet) Withdraw(ctx context.Context, target fleet.Target) error {
	s := f.sites[target.Name]
	if s == nil {
		return f.nodes.Withdraw(ctx, target)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return f.pause(ctx, s)
}

// pause uses the annotation. Under spec.paused Cluster API would fill the surge up with machines of
// the old template, and a pause that somebody else added meanwhile could not be told from ours.
func (f *Fleet) pause(ctx context.Context, s *site) error {
	edit := s.edit()
	edit.paused = true
	return f.write(ctx, s, edit)
}

// start writes what the new template needs, and then the template. Until that last write nothing has begun.
func (f *Fleet) start(ctx context.Context, s *site, assignment fleet.Assignment) error {
	edit := s.started(assignment)
	if supplied := edit.record.supply(edit.bootstrap); supplied != nil {
		if err := f.provide(ctx, s, *supplied); err != nil {
			return err
		}
	}
	// The gate reaches the old machines too, and Cluster API deletes first what does not pass it.
	if err := f.openGates(ctx, s); err != nil {
		return err
	}
	return f.write(ctx, s, edit)
}

// started returns the MachineDeployment as it is once it is on the site's course.
func (s *site) started(assignment fleet.Assignment) edit {
	edit, last := s.edit(), s.record.Rollout
	next := &edit.record
	r := &rollout{
		Config: s.pool.Config.ID, Plan: assignment.Plan, Retry: assignment.Requests.Retry, Since: s.now, Soak: assignment.Soak,
		Cycles: s.cycles || last != nil && last.Cycles, Leaving: map[string]string{},
	}
	switch s.course.kind {
	case stay:
	case carryOn:
		r.Proved = last.Proved && last.Config == r.Config
	case goBack:
		edit.bootstrap, r.Cycles = s.course.back.bootstrap(), false
		if s.course.back.CreationTimestamp.Before(&edit.after) {
			edit.after = metav1.Time{}
		}
	case repeat:
		// Taken from the server's own times, it lies after each set and not in the future, whatever our clock says.
		edit.after = metav1.NewTime(s.sets[len(s.sets)-1].CreationTimestamp.Add(time.Second))
	case renew:
		next.Serial++
		edit.bootstrap = s.nextBootstrap()
		next.Supplies = append(next.Supplies, supply{Bootstrap: edit.bootstrap, Join: s.join()})
	}
	if supplied := next.supply(edit.bootstrap); supplied != nil {
		supplied.take(s.pool.Config, s.units)
	}
	for _, u := range s.units {
		switch {
		case last != nil && (u.deleting() || u.leaves) && u.newcomer():
			// It took no old machine's place, so none takes its own.
		case u.leaves:
			r.Leaving[u.Name] = u.nodeName()
		case u.newcomer() && (!u.fresh(s.pool) || last != nil && (last.Failure != "" || slices.Contains(last.Remake, u.Name))):
			r.Remake = append(r.Remake, u.Name)
		}
	}
	r.Bootstrap, next.Rollout, next.Cycle = edit.bootstrap, r, s.goal.Cycles[s.pool.Name].ID
	edit.paused, edit.gated, edit.strategy = false, true, pace(s.pool.Replace, s.deployment.Spec.Replicas, r.Proved)
	return edit
}

// nextBootstrap has the same name until a template has used it, so that a start which is cut short leaves nothing behind.
func (s *site) nextBootstrap() bootstrap {
	b, name := s.join(), fmt.Sprintf("%s-simmer-%d", s.deployment.Name, s.record.Serial+1)
	if b.isSecret() {
		return bootstrap{DataSecretName: name}
	}
	b.ConfigRef.Name = name
	return b
}

// pace lets one machine go first, so that a bad config stops there. Cluster API rounds percentages as a Pool does.
func pace(options policy.ReplaceOptions, replicas int, proved bool) strategy {
	amount := func(a policy.Amount) intstr.IntOrString {
		if a.Percent {
			return intstr.FromString(fmt.Sprint(a.Value, "%"))
		}
		return intstr.FromInt(a.Value)
	}
	s := strategy{Type: "RollingUpdate"}
	limits := &s.RollingUpdate
	switch surge, _ := options.Limits(replicas); {
	case proved:
		limits.MaxSurge, limits.MaxUnavailable = amount(options.MaxSurge), amount(options.MaxUnavailable)
	case surge > 0:
		limits.MaxSurge = intstr.FromInt32(1)
	default:
		limits.MaxUnavailable = intstr.FromInt32(1)
	}
	return s
}
