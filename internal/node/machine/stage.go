package machine

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

// stashPrefix starts the name of a stash outside the state directory.
const stashPrefix = ".simmer-stash-"

// edits lists what turns the disk into the plan: removals from the deepest path
// up, and then the rest from the top down.
func (p *planner) edits() ([]edit, error) {
	var removals, others []edit
	for _, at := range slices.Sorted(maps.Keys(p.planned)) {
		verbs, err := p.verbs(at)
		if err != nil {
			return nil, about(p.blame[at], err)
		}
		was, wanted := p.objects[at], p.planned[at]
		for _, v := range verbs {
			e := edit{Key: p.blame[at], Verb: v, Path: at, Kind: wanted.Kind}
			if v == verbAccess {
				e.Old, e.New = was.Access, wanted.Access
			}
			if err := p.noteBytes(&e, was, wanted); err != nil {
				return nil, about(e.Key, err)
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
		gone := p.released[e.Path]
		size := was.content.size()
		declaredFile := gone.Role == roleFile && canHoldData(gone.entry, e.Path)
		isData := size > gone.Size+largestEdit || declaredFile && outgrown(size, gone.Size)
		e.Aside = p.archive[e.Path] && !gone.intact && isData
		e.Displaced, err = p.digest(was.content)
	}
	return err
}

// overtaken reports whether others have written to a file since its edit was staged.
func (r *run) overtaken() (bool, error) {
	v := r.look()
	for _, e := range r.journal.Edits {
		if e.Displaced == "" {
			continue
		}
		found, err := v.onDisk(e.Path)
		if err != nil {
			return false, about(e.Key, err)
		}
		if same, err := v.hasDigest(found.content, e.Displaced); !same && found.Kind == rootfs.File {
			return true, about(e.Key, err)
		}
	}
	return false, nil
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
	mustUnshare := wanted.unshared && was.Kind == rootfs.File && was.Names > 1
	if was.Kind != wanted.Kind || was.Target != wanted.Target || mustUnshare {
		return false, nil
	}
	return p.equal(was.content, wanted.content)
}

// stage makes every new path in a stash on the mount where it will go, with its
// access and label. Writing and undoing are then renames, which need no space,
// and no service meets a stray file in a directory that it reads.
func (r *run) stage(ctx context.Context, p *planner, edits []edit) error {
	stashes := map[string]string{}
	staged := map[string]string{}
	// A hard link comes after the file that it shares.
	for _, hardLinks := range []bool{false, true} {
		for i := range edits {
			e := &edits[i]
			if (p.planned[e.Path].hardTo != "") != hardLinks {
				continue
			}
			stash, err := r.stashFor(p, e, stashes)
			if err == nil && e.Verb != verbAccess {
				e.Stash = path.Join(stash, fmt.Sprint(i))
				err = r.stageEdit(ctx, p, e, staged)
			}
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return about(e.Key, err)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.shelved)) {
		if err := r.stageForArchive(name, p.shelved[name]); err != nil {
			return err
		}
	}
	for _, stash := range r.work.Stashes {
		if err := r.fs.Sync(stash); err != nil {
			return err
		}
	}
	return nil
}

// stashFor checks that an edit's place is writable, and returns the stash of its
// mount. known remembers the answer for each directory.
func (r *run) stashFor(p *planner, e *edit, known map[string]string) (string, error) {
	dir := path.Dir(e.Path)
	for ; dir != "/"; dir = path.Dir(dir) {
		if found, err := p.onDisk(dir); err != nil || found.Kind == rootfs.Directory {
			break
		}
	}
	if e.Verb == verbAccess {
		return "", r.fs.CheckMount(e.Path)
	}
	if known[dir] != "" {
		return known[dir], nil
	}
	if err := r.fs.Writable(dir); err != nil {
		return "", err
	}
	top, err := r.stashPlace(dir)
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(r.work.Stashes, func(stash string) bool { return path.Dir(stash) == top }); i >= 0 {
		known[dir] = r.work.Stashes[i]
		return known[dir], nil
	}
	// It is on record before it exists, so that no crash leaves it behind.
	known[dir] = path.Join(top, stashPrefix+strings.ToLower(rand.Text()[:10]))
	r.work.Stashes = append(r.work.Stashes, known[dir])
	if err := r.save(); err != nil {
		return "", err
	}
	return known[dir], r.fs.MkdirAll(known[dir], rootfs.ModeOnly(0o700))
}

// stashPlace is the state directory if a rename leads from there to dir, and
// else the top of dir's mount.
func (r *run) stashPlace(dir string) (string, error) {
	if same, err := r.fs.SameMount(dir, r.store.path(workDir)); err != nil || same {
		return r.store.path(workDir), err
	}
	for dir != "/" {
		if same, err := r.fs.SameMount(dir, path.Dir(dir)); err != nil || !same {
			return dir, err
		}
		dir = path.Dir(dir)
	}
	return dir, nil
}

func (r *run) stageEdit(ctx context.Context, p *planner, e *edit, staged map[string]string) error {
	was, wanted := p.objects[e.Path], p.planned[e.Path]
	if e.Verb != verbCreate {
		if err := r.stageWayBack(ctx, p, e, was); err != nil || e.Verb == verbRemove {
			return err
		}
	}
	if wanted.hardTo != "" {
		return r.fs.Link(cmp.Or(staged[wanted.hardTo], wanted.hardTo), e.staged())
	}
	staged[e.Path] = e.staged()
	return r.make(ctx, e.staged(), e.Path, wanted)
}

// stageWayBack sees to it that what an edit displaces can be put back.
func (r *run) stageWayBack(ctx context.Context, p *planner, e *edit, was object) error {
	if was.Kind == rootfs.Directory {
		was, err := p.withAttributes(e.Path, was)
		if err != nil {
			return err
		}
		// The directory itself goes by rmdir, which cannot take anything with it.
		return r.make(ctx, e.backup(), e.Path, was)
	}
	// A trial finds a file that is immutable or mounted over.
	if err := r.fs.Link(e.Path, e.backup()); err != nil {
		return err
	}
	if err := r.fs.Unlink(e.backup()); err != nil || !p.archive[e.Path] || e.Aside || was.Kind != rootfs.File {
		return err
	}
	return r.stageForArchive(e.Path, was.content)
}

func (r *run) stageForArchive(name string, file content) error {
	if _, err := r.store.keep(path.Join(nextArchive, name), r.reader.filler(file)); err != nil {
		return err
	}
	r.journal.Archived = append(r.journal.Archived, name)
	return r.fs.MkdirAll(r.store.path(archiveDir), rootfs.ModeOnly(0o700))
}

// make creates an object in a stash, labelled for its final path.
func (r *run) make(ctx context.Context, name, final string, o object) error {
	var err error
	switch o.Kind {
	case rootfs.Directory:
		err = r.fs.Mkdir(name, o.Access)
	case rootfs.Symlink:
		err = r.fs.Symlink(name, o.Target, o.Access)
	default:
		err = r.fs.Create(name, o.Access, r.reader.filler(o.content))
	}
	if err == nil {
		err = r.fs.SetAttributes(name, o.attributes, o.Access)
	}
	if err != nil {
		return err
	}
	stash, err := r.fs.OpenDir(path.Dir(name))
	if err != nil {
		return err
	}
	defer stash.Close()
	return r.system.Label(ctx, stash, path.Base(name), final)
}
