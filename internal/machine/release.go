package machine

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/machine/rootfs"
	"github.com/simmer-gitops/simmer/render"
)

var errLostOriginal = errors.New("its saved original is missing from " + StateDir + "/" + originalsDir + "; restore that directory")

// release is a path that an entry has given back.
type release struct {
	hold
	// intact is set if the file was still as the entry had left it.
	intact bool
	// remains is a kept file without its fragments.
	remains object
}

type prunedDirectory struct {
	object object
	hold   hold
}

// deepestFirst puts what a directory holds before the directory.
func deepestFirst[V any](paths map[string]V) []string {
	sorted := slices.Sorted(maps.Keys(paths))
	slices.Reverse(sorted)
	return sorted
}

// releaseAll takes the picked owners off their paths, and gives back those that have no other.
func (p *planner) releaseAll(pick func(owner) bool) error {
	entry := p.entry
	for _, at := range deepestFirst(p.holds) {
		held := p.holds[at]
		i := slices.IndexFunc(held.Owners, pick)
		if i < 0 {
			continue
		}
		p.entry = held.Owners[i].Key
		held.Owners = slices.DeleteFunc(slices.Clone(held.Owners), pick)
		if p.holds[at] = held; len(held.Owners) == 0 {
			if err := p.release(at); err != nil {
				return err
			}
		}
	}
	p.entry = entry
	return p.prune()
}

// release plans a held path as it was before.
func (p *planner) release(recorded string) error {
	gone := release{hold: p.holds[recorded]}
	gone.Owners = nil
	delete(p.holds, recorded)
	// A directory above it can have become a link since.
	at, err := rootfs.Resolve(p.view, recorded)
	if err != nil || p.isOwn(at) {
		p.machine.log.Warn("left a path that can no longer be reached", "path", recorded)
		return nil //nolint:nilerr // An entry must be able to leave the config, whatever became of its path.
	}
	found, err := p.at(at)
	if err != nil {
		return err
	}
	was, err := p.original(at, gone.hold)
	if err != nil {
		return err
	}
	if found.Kind == rootfs.Directory {
		p.released[at] = gone
		return p.releaseDirectory(at, found, was, gone.hold)
	}
	if found.Kind == rootfs.File {
		if was, err = p.releaseFile(at, found, was, &gone); err != nil {
			return err
		}
	} else if gone.Role == roleKept && gone.Original != nil && gone.Original.Kind == rootfs.File && gone.Original.Digest == "" {
		was = found
	}
	p.released[at] = gone
	if was.Kind != rootfs.Absent {
		if err := p.makeParents(at, "", rootfs.Access{}); err != nil {
			return err
		}
	}
	p.set(at, was)
	return nil
}

func (p *planner) releaseFile(at string, found, was object, gone *release) (object, error) {
	var err error
	switch gone.Role {
	case roleKept:
		own := tail{}
		if gone.Appended {
			own = gone.Tail
		}
		if gone.intact, err = p.endsWith(found.content, own); err != nil || !gone.intact {
			break
		}
		// What others have written before the fragments stays.
		gone.remains = found
		gone.remains.content = found.content.slice(0, found.content.size()-own.Size)
		if gone.Original != nil && was.Kind == rootfs.File {
			gone.remains.Access = gone.Sets.restore(found.Access, was.Access)
			return gone.remains, nil
		}
		gone.remains.Access = gone.Sets.restore(found.Access, p.fresh(rootfs.File).Access)
		if gone.remains.content.size() == 0 && !gone.Adopted {
			return was, nil
		}
	case roleHardLink:
		if was.unshared = true; found.Names > 1 {
			return was, nil
		}
	case roleFile, roleKeys:
		gone.intact, err = p.hasDigest(found.content, gone.Digest)
		if gone.intact && !gone.Adopted && gone.Role == roleFile {
			return was, nil
		}
	default:
	}
	p.archive[at] = true
	return was, err
}

func (p *planner) releaseDirectory(at string, found, was object, held hold) error {
	if was.Kind == rootfs.Directory {
		found.Access = held.Sets.restore(found.Access, was.Access)
		p.set(at, found)
		return nil
	}
	// A directory that holds others' data keeps the access that guards it.
	ours, err := p.holdsOnlyOurs(at)
	if ours && !held.Adopted && held.Role == roleDirectory {
		found.Access = held.Sets.restore(found.Access, p.fresh(rootfs.Directory).Access)
	}
	p.holds[at] = hold{Role: roleDirectory, Original: held.Original, Adopted: held.Adopted}
	p.set(at, found)
	return err
}

func (p *planner) holdsOnlyOurs(dir string) (bool, error) {
	children, err := p.children(dir)
	if err != nil {
		return false, err
	}
	for _, name := range children {
		child := path.Join(dir, name)
		held, ours := p.holds[child]
		found, err := p.at(child)
		if ours && found.Kind == rootfs.Directory {
			ours, err = p.holdsOnlyOurs(child)
		}
		if err != nil || !ours || held.Role == roleKept && found.content.size() != held.Tail.Size {
			return false, err
		}
	}
	return true, nil
}

// original returns what a held path gets back.
func (p *planner) original(at string, held hold) (object, error) {
	if held.Adopted {
		return p.vendorCopy(at)
	}
	if held.Original == nil {
		return object{}, nil
	}
	was := newObject(held.Original.Kind, p.possible(held.Original.Kind, held.Original.Access))
	was.Target = held.Original.Target
	if held.Original.Digest == "" {
		return was, nil
	}
	saved, err := p.onDisk(p.store.path(originalsDir, held.Original.Digest))
	if err == nil && saved.Kind != rootfs.File {
		err = errLostOriginal
	}
	was.content = saved.content
	return was, err
}

// vendorCopy returns the default that ostree or Flatcar keeps of a path in /etc.
func (p *planner) vendorCopy(at string) (object, error) {
	name, inEtc := strings.CutPrefix(at, "/etc/")
	if !inEtc {
		return object{}, nil
	}
	for _, defaults := range []string{"/usr/etc", "/usr/share/flatcar/etc"} {
		_, found, err := p.unplanned().reach(rootfs.Resolve, path.Join(defaults, name))
		if err != nil || found.Kind != rootfs.Absent && found.Kind != rootfs.Special {
			return found, err
		}
	}
	return object{}, nil
}

// prune gives back the directories without an owner that this change leaves empty.
func (p *planner) prune() error {
	vacated := map[string]render.Key{}
	for _, released := range deepestFirst(p.released) {
		for at := released; at != "/"; at = path.Dir(at) {
			vacated[at] = p.blame[released]
		}
	}
	for _, at := range deepestFirst(vacated) {
		held, isHeld := p.holds[at]
		if !isHeld || len(held.Owners) > 0 {
			continue
		}
		found, err := p.at(at)
		if err != nil {
			return err
		}
		if found.Kind != rootfs.Directory {
			delete(p.holds, at)
			continue
		}
		removable, err := p.removable(at)
		if err != nil {
			return err
		}
		if !removable {
			continue
		}
		was, err := p.original(at, held)
		if err != nil {
			return err
		}
		delete(p.holds, at)
		p.pruned[at] = prunedDirectory{found, held}
		p.planned[at], p.blame[at] = was, vacated[at]
	}
	return nil
}

// revive takes back the pruning of a directory that is needed after all.
func (p *planner) revive(at string) bool {
	pruned, found := p.pruned[at]
	if !found || len(p.holds[at].Owners) > 0 {
		return false
	}
	delete(p.pruned, at)
	p.holds[at] = pruned.hold
	p.set(at, pruned.object)
	return true
}

// removable reports whether a directory will be empty, and is no mount point.
func (p *planner) removable(dir string) (bool, error) {
	children, err := p.children(dir)
	if err != nil || len(children) > 0 {
		return false, err
	}
	if found, err := p.onDisk(dir); err != nil || found.Kind != rootfs.Directory {
		return err == nil, err
	}
	return p.fs.SameMount(dir, path.Dir(dir))
}
