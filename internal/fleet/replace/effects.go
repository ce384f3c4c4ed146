package replace

import (
	"context"
	"errors"
	"fmt"

	"github.com/simmer-gitops/simmer/policy"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/reconciler/fleet"
)

// perform does what a round has decided, now that its journal is stored.
func (f *Fleet) perform(ctx context.Context, o *round, e effect) (err error) {
	r := e.record
	assignment := fleet.Assignment{Plan: r.Plan, Soak: r.Soak, Requests: o.goal.Requests[r.Pool]}
	if e.target != nil {
		assignment.Target = *e.target
		assignment.Requests = o.goal.RequestsOf(r.Pool, e.target.Name)
	}
	switch e.verb {
	case create:
		f.create(o, r)
	case remove:
		f.remove(o, r, e.target == nil)
	case admit:
		assignment.Target.Change = admission(r, e.target, o.blank)
		err = f.Base.Start(ctx, assignment)
	case withdraw:
		err = f.Withdraw(ctx, *e.target)
	case forget:
		err = f.Forget(ctx, *e.target)
	case vacate:
		assignment.Target.Change = &fleet.Change{Group: r.Group, Decision: policy.Decision{Level: disruption.LevelReplace}}
		var empty bool
		empty, err = f.Vacate(ctx, assignment)
		if empty {
			err = f.deleteVacated(ctx, o, r)
		}
	}
	if err != nil {
		return fmt.Errorf("its replacement cannot go on (%s): %w", e.verb, err)
	}
	return nil
}

// deleteVacated deletes the machine of a node that was seen to be empty a moment ago.
func (f *Fleet) deleteVacated(ctx context.Context, o *round, r *record) error {
	r.vacated(o.now)
	if err := f.save(ctx, o.journal); err != nil {
		return err
	}
	f.remove(o, r, false)
	return nil
}

func (f *Fleet) create(o *round, r *record) {
	order, err := r.orderFor(o.poolOf(r))
	f.options.Log.Info("creating a machine", "pool", r.Pool, "replaces", r.Old, "request", order.RequestID)
	f.call(o, r, answer{}, func() (string, error) {
		if err != nil {
			return "", err
		}
		return f.options.Provider.Create(f.ctx, order)
	})
}

// remove deletes the machine that the replacement's stage is about.
func (f *Fleet) remove(o *round, r *record, maybeDeleted bool) {
	pool := r.Pool
	name := r.Old
	if r.Stage == discarding {
		name = r.New
	}
	f.options.Log.Info("deleting its machine", "node", name)
	f.call(o, r, answer{maybeDeleted: maybeDeleted}, func() (string, error) {
		return "", f.options.Provider.Delete(f.ctx, pool, name)
	})
}

func (f *Fleet) call(o *round, r *record, result answer, run func() (string, error)) {
	repository := o.goal.Repository
	f.calls.start(f.ctx, r.call(), func() answer {
		var err error
		result.name, err = run()
		if err != nil {
			result.trouble = publishable(err, repository)
		}
		return result
	}, f.changed.Raise)
}

// publishable gives a provider's error without what it repeats of any pool's config.
func publishable(err error, repository *policy.Repository) string {
	scrub := policy.NewScrubber(repository)
	if c, found := errors.AsType[programError](err); found {
		c.output = scrub.Output(c.output)
		err = c
	}
	return scrub.Text(err.Error())
}
