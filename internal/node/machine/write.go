package machine

import (
	"context"
	"errors"
	"path"
	"slices"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

var errAppeared = errors.New("something else made the path while the change was prepared")

// writer makes the first changes to the machine: it stops units, changes accounts and renames the staged
// paths in.
type writer struct{ *change }

// changeAccounts stops units and changes users and groups. Only after that are the IDs and homes known
// that paths depend on, so it may have to stage the paths again.
func (wr writer) changeAccounts(ctx context.Context) error {
	defer wr.guardControl.postponeMeanwhile(ctx)()
	err := wr.actionRunner.stopBeforeWrite(ctx)
	if err == nil {
		err = wr.accountEditor.notifyKeysChanging(ctx)
	}
	if err == nil {
		err = wr.accountEditor.apply(ctx)
	}
	stale := wr.journal.changesAccounts()
	if err == nil && !stale {
		// A service can have written to its files while it was drained or stopped.
		stale, err = wr.stager.isStale()
	}
	if err == nil && stale {
		err = wr.preparer.stageAgain(ctx)
	}
	if err != nil {
		return wr.fail(ctx, err)
	}
	return wr.enter(phaseWrite)
}

// write renames the staged paths in. It needs neither D-Bus nor a network, so it can also run early in a boot.
func (wr writer) write(ctx context.Context) error {
	err := wr.makeEdits()
	if err == nil {
		wr.work.WholeBoot, err = wr.bootID(ctx)
	}
	if err != nil {
		return wr.fail(ctx, err)
	}
	return wr.enter(phaseAct)
}

func (wr writer) makeEdits() error {
	// Every backup is durable before anything is replaced.
	if err := wr.eachEdit(wr.journal.Edits, func(e *edit, s editState) error {
		if e.Verb != verbReplace || !s.staged || s.backup {
			return nil
		}
		return wr.fs.Link(e.Path, e.backup())
	}); err != nil {
		return err
	}
	if err := wr.syncAll(wr.work.Stashes); err != nil {
		return err
	}
	if err := wr.eachEdit(wr.journal.Edits, wr.makeEdit); err != nil {
		return err
	}
	return wr.syncEdits()
}

func (wr writer) makeEdit(e *edit, s editState) error {
	switch {
	case e.Verb == verbAccess:
		return wr.fs.SetAccess(e.Path, e.New)
	case e.Verb == verbRemove && e.Kind == rootfs.Directory:
		if s.found == rootfs.Directory {
			return wr.fs.Rmdir(e.Path)
		}
	case e.Verb == verbRemove:
		if !s.backup && s.found != rootfs.Absent && s.found != rootfs.Directory {
			return wr.fs.Rename(e.Path, e.backup())
		}
	case !s.staged:
	case e.Verb == verbCreate && s.found == rootfs.Directory && e.Kind == rootfs.Directory:
		// A boot between two tries can have made it.
	case e.Verb == verbCreate && s.found != rootfs.Absent:
		return errAppeared
	default:
		return wr.fs.Rename(e.staged(), e.Path)
	}
	return nil
}

func (wr writer) stateOf(e *edit) (editState, error) {
	found, err := wr.fs.Stat(e.Path)
	if err != nil || e.Stash == "" {
		return editState{found: found.Kind}, err
	}
	staged, errStaged := wr.fs.Stat(e.staged())
	backup, errBackup := wr.fs.Stat(e.backup())
	s := editState{found: found.Kind, staged: staged.Kind != rootfs.Absent, backup: backup.Kind != rootfs.Absent}
	return s, errors.Join(errStaged, errBackup)
}

func (wr writer) eachEdit(edits []edit, step func(*edit, editState) error) error {
	for i := range edits {
		s, err := wr.stateOf(&edits[i])
		if err == nil {
			err = step(&edits[i], s)
		}
		if err != nil {
			return entryError(edits[i].Key, err)
		}
	}
	return nil
}

func (wr writer) syncEdits() error {
	dirs := slices.Clone(wr.work.Stashes)
	for _, e := range wr.journal.Edits {
		dirs = append(dirs, path.Dir(e.Path))
	}
	slices.Sort(dirs)
	return wr.syncAll(slices.Compact(dirs))
}
