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

// stager makes the new paths in stashes, out of sight of the services, so that writing them is only renames.
type stager struct{ *change }

// stage makes every new path in a stash on the mount where it will go, with its
// access and label. Writing and undoing are then renames, which need no space,
// and no service meets a stray file in a directory that it reads.
func (st stager) stage(ctx context.Context, p *planner, edits []edit) error {
	stashes := map[string]string{}
	staged := map[string]string{}
	// A hard link comes after the file that it shares.
	for _, hardLinks := range []bool{false, true} {
		for i := range edits {
			e := &edits[i]
			if (p.planned[e.Path].hardTo != "") != hardLinks {
				continue
			}
			stash, err := st.stashFor(p, e, stashes)
			if err == nil && e.Verb != verbAccess {
				e.Stash = path.Join(stash, fmt.Sprint(i))
				err = st.stageEdit(ctx, p, e, staged)
			}
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return entryError(e.Key, err)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.archivedOriginals)) {
		if err := st.stageForArchive(name, p.archivedOriginals[name]); err != nil {
			return err
		}
	}
	for _, stash := range st.work.Stashes {
		if err := st.fs.Sync(stash); err != nil {
			return err
		}
	}
	return nil
}

// stashFor checks that an edit's place is writable, and returns the stash of its
// mount. known remembers the answer for each directory.
func (st stager) stashFor(p *planner, e *edit, known map[string]string) (string, error) {
	dir := path.Dir(e.Path)
	for ; dir != "/"; dir = path.Dir(dir) {
		if found, err := p.onDisk(dir); err != nil || found.Kind == rootfs.Directory {
			break
		}
	}
	if e.Verb == verbAccess {
		return "", st.fs.CheckMount(e.Path)
	}
	if known[dir] != "" {
		return known[dir], nil
	}
	if err := st.fs.Writable(dir); err != nil {
		return "", err
	}
	top, err := st.stashPlace(dir)
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(st.work.Stashes, func(stash string) bool { return path.Dir(stash) == top }); i >= 0 {
		known[dir] = st.work.Stashes[i]
		return known[dir], nil
	}
	// It is on record before it exists, so that no crash leaves it behind.
	known[dir] = path.Join(top, stashPrefix+strings.ToLower(rand.Text()[:10]))
	st.work.Stashes = append(st.work.Stashes, known[dir])
	if err := st.save(); err != nil {
		return "", err
	}
	return known[dir], st.fs.MkdirAll(known[dir], rootfs.ModeOnly(0o700))
}

// stashPlace is the state directory if a rename leads from there to dir, and else the highest directory above dir
// that is on its mount and takes new entries. So it is in no directory that a change can remove. It does not climb
// out of /etc: ostree takes only that along into a new deployment, where a rollback must find its backups.
func (st stager) stashPlace(dir string) (string, error) {
	if same, err := st.fs.SameMount(dir, st.store.path(workDir)); err != nil || same {
		return st.store.path(workDir), err
	}
	mayLeave := func(dir string) bool { return dir != "/" && dir != "/etc" && st.fs.Writable(path.Dir(dir)) == nil }
	for mayLeave(dir) {
		parent := path.Dir(dir)
		if same, err := st.fs.SameMount(dir, parent); err != nil || !same {
			return dir, err
		}
		dir = parent
	}
	return dir, nil
}

func (st stager) stageEdit(ctx context.Context, p *planner, e *edit, staged map[string]string) error {
	was, wanted := p.objects[e.Path], p.planned[e.Path]
	if e.Verb != verbCreate {
		if err := st.stageBackup(ctx, p, e, was); err != nil || e.Verb == verbRemove {
			return err
		}
	}
	if wanted.hardTo != "" {
		return st.fs.Link(cmp.Or(staged[wanted.hardTo], wanted.hardTo), e.staged())
	}
	staged[e.Path] = e.staged()
	return st.create(ctx, e.staged(), e.Path, wanted)
}

// stageBackup sees to it that what an edit displaces can be put back.
func (st stager) stageBackup(ctx context.Context, p *planner, e *edit, was object) error {
	if was.Kind == rootfs.Directory {
		was, err := p.withAttributes(e.Path, was)
		if err != nil {
			return err
		}
		// The directory itself goes by rmdir, which cannot take anything with it.
		return st.create(ctx, e.backup(), e.Path, was)
	}
	// A trial finds a file that is immutable or mounted over.
	if err := st.fs.Link(e.Path, e.backup()); err != nil {
		return err
	}
	if err := st.fs.Unlink(e.backup()); err != nil || !p.archive[e.Path] || e.Aside || was.Kind != rootfs.File {
		return err
	}
	return st.stageForArchive(e.Path, was.content)
}

func (st stager) stageForArchive(name string, file content) error {
	if _, err := st.store.putOnce(path.Join(nextArchive, name), st.reader.filler(file)); err != nil {
		return err
	}
	st.journal.Archived = append(st.journal.Archived, name)
	return st.fs.MkdirAll(st.store.path(archiveDir), rootfs.ModeOnly(0o700))
}

// create creates an object in a stash, labelled for its final path.
func (st stager) create(ctx context.Context, name, final string, o object) error {
	var err error
	switch o.Kind {
	case rootfs.Directory:
		err = st.fs.Mkdir(name, o.Access)
	case rootfs.Symlink:
		err = st.fs.Symlink(name, o.Target, o.Access)
	default:
		err = st.fs.Create(name, o.Access, st.reader.filler(o.content))
	}
	if err == nil {
		err = st.fs.SetAttributes(name, o.attributes, o.Access)
	}
	if err != nil {
		return err
	}
	stash, err := st.fs.OpenDir(path.Dir(name))
	if err != nil {
		return err
	}
	defer stash.Close()
	return st.system.Label(ctx, stash, path.Base(name), final)
}

// isStale reports whether others have written to a file since its edit was staged.
func (st stager) isStale() (bool, error) {
	v := st.newView()
	for _, e := range st.journal.Edits {
		if e.Displaced == "" {
			continue
		}
		found, err := v.onDisk(e.Path)
		if err != nil {
			return false, entryError(e.Key, err)
		}
		if same, err := v.hasDigest(found.content, e.Displaced); !same && found.Kind == rootfs.File {
			return true, entryError(e.Key, err)
		}
	}
	return false, nil
}

func (st stager) removeStashes() error {
	if err := st.remove(st.work.Stashes); err != nil {
		return err
	}
	st.work.Stashes = nil
	return nil
}

func (st stager) remove(stashes []string) error {
	for _, stash := range stashes {
		if err := st.fs.RemoveAll(stash); err != nil {
			return err
		}
		if err := st.fs.Sync(path.Dir(stash)); err != nil {
			return err
		}
	}
	return nil
}
