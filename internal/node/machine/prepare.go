package machine

import (
	"context"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/render"
)

// prepare does all that can be done without changing the machine, and journals the rest.
func (r *run) prepare(ctx context.Context) error {
	if err := r.check(ctx); err != nil {
		return r.fail(ctx, err)
	}
	if r.journal.onlyRecordsConfig() {
		return r.enter(phaseCommit)
	}
	if r.journal.has(disruption.Drain) {
		if err := r.runTask(ctx, task{Action: disruption.Action{Type: disruption.Drain}}); err != nil {
			return r.fail(ctx, err)
		}
	}
	if err := r.armGuard(ctx); err != nil {
		return r.fail(ctx, err)
	}
	var err error
	r.work.FirstBoot, err = r.bootID(ctx)
	if err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return r.enter(phaseAccounts)
}

func (r *run) check(ctx context.Context) error {
	if err := r.fs.RemoveAll(r.store.path(workDir)); err != nil {
		return err
	}
	if err := r.fs.MkdirAll(r.store.path(workDir), rootfs.ModeOnly(0o700)); err != nil {
		return err
	}
	if err := r.planAccounts(ctx); err != nil {
		return err
	}
	if err := r.planKernel(ctx); err != nil {
		return about(kernelKey(), err)
	}
	p, err := r.stagePaths(ctx, r.plannedAccounts())
	if err != nil {
		return err
	}
	if err := r.planUnits(ctx, p); err != nil {
		return err
	}
	if err := r.planBystanders(ctx); err != nil {
		return err
	}
	return write(r.store, journalFile, r.journal)
}

// prepareAccounts makes the first changes to the machine. Only after them are
// the IDs and homes known that paths depend on.
func (r *run) prepareAccounts(ctx context.Context) error {
	err := r.stopRemoved(ctx, false)
	if err == nil {
		err = r.saveOthersKeys(ctx)
	}
	if err == nil {
		err = r.changeAccounts(ctx)
	}
	stale := r.journal.changesAccounts()
	if err == nil && !stale {
		// A service can have written to its files while it was drained or stopped.
		stale, err = r.overtaken()
	}
	if err == nil && stale {
		err = r.stageAgain(ctx)
	}
	if err != nil {
		return r.fail(ctx, err)
	}
	return r.enter(phaseWrite)
}

func (r *run) stageAgain(ctx context.Context) error {
	if err := r.removeStashes(); err != nil {
		return err
	}
	if err := r.fs.RemoveAll(r.store.path(nextArchive)); err != nil {
		return err
	}
	if _, err := r.stagePaths(ctx, plannedAccounts{Accounts: r.system}); err != nil {
		return err
	}
	return write(r.store, journalFile, r.journal)
}

// stagePaths plans and stages the edits, and writes the state that they lead to.
func (r *run) stagePaths(ctx context.Context, accounts plannedAccounts) (*planner, error) {
	p, err := r.planPaths(ctx, accounts)
	if err != nil {
		return nil, err
	}
	r.journal.Edits, err = p.edits()
	if err != nil {
		return nil, err
	}
	r.journal.Archived, r.journal.Left = nil, nil
	if err := r.stage(ctx, p, r.journal.Edits); err != nil {
		return nil, err
	}
	for _, at := range deepestFirst(p.released) {
		if _, held := p.holds[at]; !held && p.released[at].left {
			r.journal.Left = append(r.journal.Left, at)
		}
		if held, found := p.holds[at]; found && len(held.Owners) == 0 && p.planned[at].Kind == rootfs.Directory {
			r.log.Info("keeping a directory that is not empty", "path", at)
		}
	}
	return p, write(r.store, nextStateFile, r.nextState(p))
}

func (r *run) nextState(p *planner) *state {
	a := &r.journal.Assignment
	now := time.Now().UTC()
	next := &state{
		versioned:   versioned{formatVersion},
		Config:      a.To,
		Paths:       p.holds,
		ClosedHomes: p.closedHomes,
		Left:        p.leftFiles(),
		Requests:    a.Requests,
		Accounts:    r.journal.Originals.Accounts,
		Kernel:      r.journal.Originals.Kernel,
		Repairs:     r.current.recentRepairs(now),
	}
	for _, key := range a.Repairs {
		next.Repairs = append(next.Repairs, repair{key, now})
	}
	keep := slices.SortedFunc(slices.Values(slices.Concat(r.current.Keep, a.Keep)), render.Key.Compare)
	next.Keep = slices.DeleteFunc(slices.Compact(keep), func(key render.Key) bool {
		return writes(a, key) || a.To.Lookup(key) == nil
	})
	return next
}
