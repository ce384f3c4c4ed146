package machine

import (
	"maps"
	"path"
	"slices"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/render"
)

// release is a path that an entry has given back.
type release struct {
	hold
	// entry is the last that owned it.
	entry render.Key
	// intact is set if the file was still as the entry had left it.
	intact bool
	// found is what was at the path, and original what the entry had replaced.
	found, original object
	// left is set if the path keeps what others have put there, and does not get its original.
	left bool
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
		p.holds[at] = held
		if len(held.Owners) == 0 {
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
	gone.Owners, gone.entry = nil, p.entry
	delete(p.holds, recorded)
	// A directory above it can have become a link since.
	at, err := rootfs.Resolve(p.view, recorded)
	if err != nil || p.isOwn(at) {
		p.machine.log.Warn("left a path that can no longer be reached", "path", recorded)
		return nil //nolint:nilerr // An entry must be able to leave the config, whatever became of its path.
	}
	gone.found, err = p.inFull(at)
	if err != nil {
		return err
	}
	gone.original, err = p.original(at, gone.hold)
	if err != nil {
		return err
	}
	if gone.found.Kind == rootfs.Directory {
		p.released[at] = gone
		return p.releaseDirectory(at, gone.found, gone.original, gone.hold)
	}
	was, err := p.afterRelease(at, &gone)
	if err != nil {
		return err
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

// afterRelease returns what a path that is not a directory holds once its entry has gone.
func (p *planner) afterRelease(at string, gone *release) (object, error) {
	found := gone.found
	switch {
	case found.Kind == rootfs.File && gone.Role == roleKept:
		return p.releaseKept(at, gone)
	case found.Kind == rootfs.File:
		return p.releaseFile(at, gone)
	case gone.Role == roleKept && gone.original.Kind == rootfs.File && !gone.Adopted && gone.Original.Digest == "":
		// None of its bytes were saved, so there is nothing to put back.
		return found, nil
	case found.Kind != rootfs.Absent && found.Kind != gone.Role.kind() && canHoldData(p.entry, at):
		gone.left = true
		return found, nil
	}
	return gone.original, nil
}

// exchange starts from a kept file as it was found.
func (gone *release) exchange() exchange {
	return exchange{
		file:          gone.found.content,
		old:           gone.fragments(),
		original:      gone.original.content,
		knowsOriginal: gone.original.damaged == nil,
	}
}

// releaseKept cuts the entry's fragments out of a file. All else in it stays.
func (p *planner) releaseKept(at string, gone *release) (_ object, err error) {
	found, was := gone.found, gone.original
	gone.remains = found
	gone.remains.content, _, err = p.splice(gone.exchange(), nil)
	if err != nil {
		return object{}, err
	}
	// A line that stands apart from its fragment could be another's that reads the same.
	places, err := p.locate(found.content, gone.fragments())
	if err != nil {
		return object{}, err
	}
	scattered := slices.ContainsFunc(places, func(p place) bool { return len(p) > 1 })
	incomplete := slices.ContainsFunc(places, func(p place) bool { return p == nil })
	linesAreCut := gone.remains.content.size() < found.content.size()
	p.archive[at] = scattered || incomplete && linesAreCut
	switch {
	case gone.Original != nil && was.Kind == rootfs.File:
		gone.remains.Access = gone.Sets.restore(found.Access, was.Access)
		return gone.remains, nil
	case gone.remains.content.size() > 0:
		// A file that holds others' data keeps the access that guards it.
		gone.left = true
		return gone.remains, nil
	}
	gone.remains.Access = gone.Sets.restore(found.Access, p.fresh(rootfs.File).Access)
	gone.intact, p.archive[at] = true, gone.Adopted
	return was, nil
}

// releaseFile returns what becomes of any other file.
func (p *planner) releaseFile(at string, gone *release) (_ object, err error) {
	found := gone.found
	switch gone.Role {
	case roleHardLink:
		gone.original.unshared = true
		if found.Names > 1 {
			return gone.original, nil
		}
	case roleFile, roleKeys:
		gone.intact, err = p.hasDigest(found.content, gone.Digest)
		if err != nil {
			return object{}, err
		}
	default:
	}
	switch {
	case gone.intact:
		p.archive[at] = gone.Adopted || gone.Role == roleKeys
	case gone.Role == roleKeys:
		p.archive[at] = true
	case canHoldData(p.entry, at):
		gone.left = true
		return found, nil
	default:
		p.archive[at] = true
	}
	return gone.original, nil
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
		if err == nil && ours && held.Role == roleKept {
			found.content, err = p.without(found.content, held.fragments())
			ours = found.content.size() == 0
		}
		if err != nil || !ours {
			return false, err
		}
	}
	return true, nil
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
