package machine

import (
	"maps"
	"slices"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

// edits lists what turns the disk into the plan: removals from the deepest path
// up, and then the rest from the top down.
func (p *planner) edits() ([]edit, error) {
	var removals, others []edit
	for _, at := range slices.Sorted(maps.Keys(p.planned)) {
		verbs, err := p.verbs(at)
		if err != nil {
			return nil, entryError(p.entryOf[at], err)
		}
		was, wanted := p.objects[at], p.planned[at]
		for _, v := range verbs {
			e := edit{Key: p.entryOf[at], Verb: v, Path: at, Kind: wanted.Kind}
			if v == verbAccess {
				e.Old, e.New = was.Access, wanted.Access
			}
			if err := p.noteBytes(&e, was, wanted); err != nil {
				return nil, entryError(e.Key, err)
			}
			if v == verbRemove {
				e.Kind = was.Kind
				removals = append(removals, e)
			} else {
				others = append(others, e)
			}
		}
	}
	slices.Reverse(removals)
	return append(removals, others...), nil
}

// noteBytes records in an edit the files that it writes and displaces.
func (p *planner) noteBytes(e *edit, was, wanted object) (err error) {
	if wanted.Kind == rootfs.File && (e.Verb == verbCreate || e.Verb == verbReplace) {
		e.Size = wanted.content.size()
		e.Digest, err = p.digest(wanted.content)
		if err != nil {
			return err
		}
	}
	if was.Kind == rootfs.File && (e.Verb == verbRemove || e.Verb == verbReplace) {
		released := p.released[e.Path]
		size := was.content.size()
		declaredFile := released.Role == roleFile && canHoldData(released.entry, e.Path)
		isData := size > released.Size+largestEdit || declaredFile && outgrown(size, released.Size)
		e.Aside = p.archive[e.Path] && !released.intact && isData
		e.Displaced, err = p.digest(was.content)
	}
	return err
}

func (p *planner) verbs(at string) ([]verb, error) {
	was, err := p.onDisk(at)
	if err != nil {
		return nil, err
	}
	wanted, planned := p.planned[at]
	switch {
	case !planned, was.Kind == rootfs.Absent && wanted.Kind == rootfs.Absent:
		return nil, nil
	case was.Kind == rootfs.Absent:
		return []verb{verbCreate}, nil
	case wanted.Kind == rootfs.Absent:
		return []verb{verbRemove}, nil
	case (was.Kind == rootfs.Directory) != (wanted.Kind == rootfs.Directory):
		return []verb{verbRemove, verbCreate}, nil
	}
	return p.verbsToUpdate(at, was, wanted)
}

// verbsToUpdate is for a path that exists and stays: a directory on both sides, or on neither.
func (p *planner) verbsToUpdate(at string, was, wanted object) ([]verb, error) {
	same, err := p.sameInside(was, wanted)
	switch {
	case err != nil:
		return nil, err
	case same && (was.Access == wanted.Access || wanted.hardTo != ""):
		return nil, nil
	case same && (was.Kind == rootfs.Directory || was.Kind == rootfs.File && was.Names == 1 && !p.gainsName(at)):
		// In place, so that a process that has the file open keeps it.
		return []verb{verbAccess}, nil
	default:
		return []verb{verbReplace}, nil
	}
}

func (p *planner) gainsName(at string) bool {
	for _, planned := range p.planned {
		if planned.hardTo == at {
			return true
		}
	}
	return false
}

// sameInside compares all but access.
func (p *planner) sameInside(was, wanted object) (bool, error) {
	if wanted.hardTo != "" {
		verbs, err := p.verbs(wanted.hardTo)
		return len(verbs) == 0 && was.Stamp.SameFile(p.objects[wanted.hardTo].Stamp), err
	}
	mustUnshare := wanted.unshared && canBeHardLinked(was.Kind) && was.Names > 1
	if was.Kind != wanted.Kind || was.Target != wanted.Target || mustUnshare {
		return false, nil
	}
	return p.equal(was.content, wanted.content)
}
