package machine

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

var (
	errOwnState = errors.New("a config cannot change " + StateDir + ", which holds Simmer's own state; " +
		"choose another path")
	errNotEmpty = errors.New("a directory that is not empty is in the way; " +
		"move its contents away on the node, or choose another path")
	errKeptLink = errors.New("it is a link on the node, so it has no bytes to keep; " +
		"give its whole contents, or name the link's target")
	errSpecial = errors.New("a device, socket or pipe is in the way; remove it on the node, or choose another path")
)

func within(name, dir string) bool { return name == dir || strings.HasPrefix(name, dir+"/") }

func (p *planner) isOwn(at string) bool {
	return within(at, p.store.dir) || strings.Contains(at, "/"+stashPrefix)
}

// adopt records a path that is already as wanted, and passes over any other.
func (p *planner) adopt(ctx context.Context, w want) error {
	at, err := p.place(w)
	if err != nil || p.isOwn(at) || w.role == roleAbsent {
		return nil //nolint:nilerr // A path that cannot be reached is not as wanted.
	}
	if aspects, err := p.compare(ctx, p.accounts, w, at, hold{}); err != nil || len(aspects) > 0 {
		return nil //nolint:nilerr // Nor is one that cannot be read.
	}
	if held, found := p.holds[at]; found {
		p.holds[at] = held.sharedWith(w.owner)
		return nil
	}
	found, err := p.inFull(at)
	if err != nil {
		return err
	}
	held := hold{Owners: []owner{w.owner}, Role: w.role, Adopted: true, Sets: sidesOf(w.access)}
	switch w.role {
	case roleFile, roleKeys:
		err = p.recordDigest(&held, found.content)
	case roleKept:
		held.Fragments, _, err = p.findParts(ctx, found.content, w.parts)
		if err == nil {
			// What stands around the fragments is not the config's, and so is the original.
			found.content, err = p.without(found.content, held.Fragments)
		}
		if err == nil && found.content.size() > 0 {
			held.Adopted = false
			held.Original, err = p.saveOriginal(found, len(held.Fragments) > 0)
		}
	default:
		if w.isLayout() {
			held.Adopted = false
			held.Original, err = p.saveOriginal(found, false)
		}
	}
	p.holds[at] = held
	return err
}

func (h hold) sharedWith(o owner) hold {
	if !slices.Contains(h.Owners, o) {
		h.Owners = append(slices.Clone(h.Owners), o)
	}
	return h
}

func (p *planner) claimAll(ctx context.Context, wants []want) error {
	for _, w := range wants {
		if err := p.claim(ctx, w); err != nil {
			return err
		}
	}
	return nil
}

// claim plans a path as wanted, and records how to give it back.
func (p *planner) claim(ctx context.Context, w want) error {
	at, err := p.place(w)
	if err != nil {
		return p.whyNotPlaced(w, err)
	}
	if p.isOwn(at) {
		return errOwnState
	}
	if held := p.holds[at]; held.Role == roleAbsent && w.role != roleAbsent && !w.owner.Enablement {
		if err := p.release(at); err != nil {
			return err
		}
	} else if len(held.Owners) > 0 {
		return p.share(ctx, at, w)
	}
	return p.claimUnowned(ctx, at, w)
}

// share adds an owner to a path that another entry has claimed. Both must ask for the same.
func (p *planner) share(ctx context.Context, at string, w want) error {
	held := p.holds[at]
	aspects, err := p.compare(ctx, p.accounts, w, at, hold{})
	if err == nil && len(aspects) > 0 {
		err = fmt.Errorf("on the node this is the same path as %s, which asks for something else; keep one of them",
			held.Owners[0].Key)
	}
	p.holds[at] = held.sharedWith(w.owner)
	return err
}

// claimUnowned plans a resolved path that no entry has at present.
func (p *planner) claimUnowned(ctx context.Context, at string, w want) error {
	if w.role == roleDirectory {
		p.revive(at)
	}
	p.takeBack(at, w)
	was, err := p.inFull(at)
	if err != nil {
		return err
	}
	if err := p.checkReplaceable(at, was, w); err != nil {
		return err
	}
	held := hold{Owners: []owner{w.owner}, Role: w.role, Sets: sidesOf(w.access)}
	wanted, err := p.build(ctx, w, at, was, &held)
	if err != nil {
		return err
	}
	if p.findsData(at, w, was, held) {
		// Nothing is replaced, so there is no original.
		was = object{}
	}
	if err := p.inherit(at, was, &held); err != nil {
		return err
	}
	wanted.unshared = p.released[at].Role == roleHardLink && w.role != roleHardLink
	p.holds[at] = held
	p.set(at, wanted)

	home := w.home
	if home != "" {
		home, err = rootfs.Follow(p.view, home)
	}
	if err != nil || w.role == roleAbsent {
		return err
	}
	return p.makeParents(at, home, wanted.Access)
}

// inherit gives a new hold the path's original: the recorded one, or else was.
func (p *planner) inherit(at string, was object, held *hold) (err error) {
	before, wasHeld := p.holds[at]
	released, wasReleased := p.released[at]
	switch {
	case wasHeld:
		held.Original, held.Adopted = before.Original, before.Adopted
	case wasReleased && released.Original == nil && (!released.left || released.Role == roleKept && held.Role == roleKept):
		held.Adopted = released.Adopted
	case held.Role == roleKept && p.current.Config == nil:
		// On a first-seen node, some of the fragments can have been there.
		was.content, err = p.without(was.content, held.Fragments)
		if err == nil {
			held.Original, err = p.saveOriginal(was, len(held.Fragments) > 0)
		}
	default:
		held.Original, err = p.saveOriginal(was, held.Role != roleKept || len(held.Fragments) > 0)
	}
	if released.intact && held.Role == released.Role {
		// An edit loses only bytes that an earlier config holds.
		delete(p.archive, at)
	}
	return err
}

func (p *planner) checkReplaceable(at string, was object, w want) error {
	if was.Kind == rootfs.Special {
		return errSpecial
	}
	if was.Kind == rootfs.Symlink && w.role == roleKept {
		return errKeptLink
	}
	if was.Kind != rootfs.Directory || w.role == roleDirectory {
		return nil
	}
	removable, err := p.removable(at)
	if err == nil && !removable {
		return errNotEmpty
	}
	return err
}

// makeParents plans the missing directories above a resolved path. Those from
// home down, if that is set, are for the eyes of the owner of access alone.
func (p *planner) makeParents(at, home string, access rootfs.Access) error {
	dir := path.Dir(at)
	if parent, err := p.at(dir); err != nil || parent.Kind == rootfs.Directory {
		return err
	}
	if err := p.makeParents(dir, home, access); err != nil || p.revive(dir) {
		return err
	}
	made := p.fresh(rootfs.Directory)
	if home != "" && within(dir, home) {
		made.Access = rootfs.Access{Mode: 0o700, UID: access.UID, GID: access.GID}
	}
	if _, held := p.holds[dir]; !held {
		p.holds[dir] = hold{Role: roleDirectory}
	}
	p.set(dir, made)
	return nil
}
