package machine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/policy/disruption"
	"github.com/simmer-gitops/simmer/render"
)

// preparer does all that can be done without changing the machine: it plans the change, stages the new paths and
// writes the journal.
type preparer struct{ *change }

// prepare plans and stages the change, drains the node and arms the guard. If it fails, nothing needs undoing.
func (pr preparer) prepare(ctx context.Context) error {
	if err := pr.planAndStage(ctx); err != nil {
		return pr.fail(ctx, err)
	}
	if pr.journal.onlyRecordsConfig() {
		return pr.enter(phaseCommit)
	}
	if pr.journal.has(disruption.Drain) {
		if err := pr.actionRunner.runTask(ctx, task{Action: disruption.Action{Type: disruption.Drain}}); err != nil {
			return pr.fail(ctx, err)
		}
	}
	if err := pr.guardControl.arm(ctx); err != nil {
		return pr.fail(ctx, err)
	}
	var err error
	pr.work.FirstBoot, err = pr.bootID(ctx)
	if err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return pr.enter(phaseAccounts)
}

// planAndStage checks all that can be checked in advance, and writes the journal.
func (pr preparer) planAndStage(ctx context.Context) error {
	if err := pr.fs.RemoveAll(pr.store.path(workDir)); err != nil {
		return err
	}
	if err := pr.fs.MkdirAll(pr.store.path(workDir), rootfs.ModeOnly(0o700)); err != nil {
		return err
	}
	if err := pr.startFromBirth(ctx); err != nil {
		return err
	}
	if err := pr.noteRevived(ctx); err != nil {
		return err
	}
	if err := pr.accountPlanner.plan(ctx); err != nil {
		return err
	}
	if err := pr.kernelEditor.plan(ctx); err != nil {
		return entryError(kernelKey(), err)
	}
	p, err := pr.stagePaths(ctx, pr.accountPlanner.planned())
	if err != nil {
		return err
	}
	if err := pr.checkStaged(ctx, p); err != nil {
		return err
	}
	if err := pr.unitPlanner.planOtherServices(ctx); err != nil {
		return err
	}
	if err := pr.actionRunner.rememberAllSysctls(ctx, p.view); err != nil {
		return err
	}
	pr.unitPlanner.planOrder()
	pr.journal.Version = pr.journal.neededVersion()
	return write(pr.store, journalFile, pr.journal)
}

// checkStaged checks the staged files and the units that they make, and pulls the images that those need.
func (pr preparer) checkStaged(ctx context.Context, p *planner) error {
	// A system extension can bring newer tools, which take what the present ones refuse.
	if !changesExtensions(pr.journal.Edits) {
		if err := pr.prechecker.checkSSHD(ctx, p.view); err != nil {
			return err
		}
		if err := pr.prechecker.checkSudoers(ctx, p.view); err != nil {
			return err
		}
	}
	quadlets, err := pr.prechecker.checkQuadlets(ctx, p.view)
	if err != nil {
		return err
	}
	system, errSystem := pr.unitPlanner.systemScope(p, quadlets)
	users, errUsers := pr.unitPlanner.userScopes(ctx, p)
	if err := errors.Join(errSystem, errUsers); err != nil {
		return err
	}
	scopes := append([]unitScope{system}, users...)
	for _, scope := range scopes {
		if err := pr.unitPlanner.planTouched(ctx, p, scope); err != nil {
			return err
		}
		if err := pr.unitPlanner.planUsersServices(ctx, scope); err != nil {
			return err
		}
	}
	for _, scope := range scopes {
		if err := pr.imagePuller.pullEarly(ctx, p.view, scope); err != nil {
			return err
		}
	}
	return nil
}

func (pr preparer) stageAgain(ctx context.Context) error {
	if err := pr.stager.removeStashes(); err != nil {
		return err
	}
	if err := pr.fs.RemoveAll(pr.store.path(nextArchive)); err != nil {
		return err
	}
	// Files have changed since they were planned, and this can be another process.
	if err := pr.noteRevived(ctx); err != nil {
		return err
	}
	if _, err := pr.stagePaths(ctx, plannedAccounts{Accounts: pr.system}); err != nil {
		return err
	}
	return write(pr.store, journalFile, pr.journal)
}

// stagePaths plans and stages the edits, and writes the state that they lead to.
func (pr preparer) stagePaths(ctx context.Context, accounts plannedAccounts) (*planner, error) {
	p, err := pr.planPaths(ctx, accounts)
	if err != nil {
		return nil, err
	}
	pr.journal.Edits, err = p.edits()
	if err != nil {
		return nil, err
	}
	pr.journal.Archived, pr.journal.Left = nil, nil
	if err := pr.stager.stage(ctx, p, pr.journal.Edits); err != nil {
		return nil, err
	}
	for _, at := range deepestFirst(p.released) {
		if _, held := p.records[at]; !held && p.released[at].left {
			pr.journal.Left = append(pr.journal.Left, at)
		}
		if record, found := p.records[at]; found && len(record.Owners) == 0 && p.planned[at].Kind == rootfs.Directory {
			pr.log.Info("keeping a directory that is not empty", "path", at)
		}
	}
	next := pr.nextState(p)
	next.Tombstones, err = pr.nextTombstones(ctx, p)
	if err != nil {
		return nil, err
	}
	return p, write(pr.store, nextStateFile, next)
}

func (pr preparer) planPaths(ctx context.Context, accounts plannedAccounts) (*planner, error) {
	p := &planner{
		view:              pr.newView(),
		machine:           pr.Machine,
		store:             pr.store,
		accounts:          accounts,
		current:           pr.current,
		assignment:        &pr.journal.Assignment,
		revived:           pr.revived.paths,
		records:           map[string]pathRecord{},
		released:          map[string]releasedPath{},
		pruned:            map[string]prunedDirectory{},
		archive:           map[string]bool{},
		entryOf:           map[string]render.Key{},
		archivedOriginals: map[string]content{},
		closedHomes:       map[string]rootfs.Access{},
		asidePath:         pr.archiver.asidePath,
	}
	p.planned, p.download = map[string]object{}, pr.download
	maps.Copy(p.records, pr.current.Paths)
	maps.Copy(p.closedHomes, pr.current.ClosedHomes)
	planHomes := func(ctx context.Context) error { return p.planHomes(ctx, pr.journal.Users) }
	for _, step := range []func(context.Context) error{
		p.forget, p.adoptAll, p.recordRevived, p.releaseWritten,
		planHomes, p.claimPaths, p.claimHardLinks, p.claimEnablement, p.finish, p.archiveRevived,
	} {
		if err := step(ctx); err != nil {
			return nil, entryError(p.entry, err)
		}
	}
	return p, nil
}

func (pr preparer) nextState(p *planner) *state {
	a := &pr.journal.Assignment
	now := time.Now().UTC()
	next := &state{
		versioned:   versioned{formatVersion},
		Config:      a.To,
		Paths:       p.records,
		ClosedHomes: p.closedHomes,
		Left:        p.leftFiles(),
		Requests:    a.Requests,
		Accounts:    pr.journal.Originals.Accounts,
		Kernel:      pr.journal.Originals.Kernel,
		Repairs:     pr.current.recentRepairs(now),
	}
	for _, key := range a.Repairs {
		next.Repairs = append(next.Repairs, repair{key, now})
	}
	keep := slices.SortedFunc(slices.Values(slices.Concat(pr.current.Keep, a.Keep)), render.Key.Compare)
	next.Keep = slices.DeleteFunc(slices.Compact(keep), func(key render.Key) bool {
		return writes(a, key) || a.To.Lookup(key) == nil
	})
	return next
}
