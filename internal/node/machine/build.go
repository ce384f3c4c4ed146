package machine

import (
	"context"
	"errors"
	"slices"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/render"
)

var (
	errNoTarget  = errors.New("the target of the hard link is not a file; declare it, or use a symbolic link")
	errHardChain = errors.New("the target of the hard link is itself a hard link that comes later; name the file that both share")
)

// build returns the object that a want makes of was, and notes its digests in held.
func (p *planner) build(ctx context.Context, w want, at string, was object, held *hold) (object, error) {
	if remains := p.released[at].remains; w.role == roleKept && remains.Kind == rootfs.File {
		was = remains
	}
	wanted := p.fresh(w.role.kind())
	if was.Kind == wanted.Kind {
		wanted.Access = was.Access
	}
	var err error
	switch w.role {
	case roleAbsent:
		return object{}, nil
	case roleHardLink:
		return p.hardLink(w)
	case roleEnabling:
		if wanted.Target = w.target; enables(was, w) {
			return was, nil
		}
	case roleSymlink:
		wanted.Target = w.target
	case roleKept:
		wanted.attributes = was.attributes
		wanted.content, err = p.appended(ctx, w, at, was, held)
	case roleFile, roleKeys:
		if wanted.content, err = p.wholeContent(ctx, w, at); err == nil {
			held.Size = wanted.content.size()
			held.Digest, err = p.digest(wanted.content)
		}
		if p.keepsData(at, w, *held) {
			wanted = p.released[at].found
		} else if p.findsData(at, w, was, *held) {
			p.machine.log.Warn("kept the data in a file that the config now declares; `simmer repair` resets it", "path", at)
			wanted = was
		}
	case roleDirectory:
	}
	if err != nil {
		return object{}, err
	}
	return p.withAccess(ctx, p.accounts, wanted, w.access)
}

func (p *planner) hardLink(w want) (object, error) {
	at, target, err := p.reach(rootfs.Resolve, w.target)
	switch {
	case err != nil:
		return object{}, err
	case p.isOwn(at):
		return object{}, errOwnState
	case target.Kind == rootfs.Absent && p.assignment.To.Lookup(render.Key{Kind: render.KindLink, Name: w.target}) != nil:
		return object{}, errHardChain
	case target.Kind != rootfs.File:
		return object{}, errNoTarget
	case target.hardTo == "":
		target.hardTo = at
	}
	return target, nil
}

// appended returns a kept file's bytes with the wanted fragments. base is the file without the old ones.
func (p *planner) appended(ctx context.Context, w want, at string, base object, held *hold) (spliced content, err error) {
	if base.damaged != nil {
		return nil, errDamagedOriginal
	}
	parts, err := p.fetch(ctx, w.parts)
	if err != nil {
		return nil, err
	}
	wanted, err := p.additions(parts)
	if err != nil {
		return nil, err
	}
	e := exchange{file: base.content, adopting: p.current.Config == nil}
	if gone := p.released[at]; gone.remains.Kind == rootfs.File {
		e = gone.exchange()
	}
	spliced, held.Fragments, err = p.splice(e, wanted)
	return spliced, err
}

// wholeContent prefers the bytes on disk where they are known to be right: that
// spares a download, and leaves keys in the order that they have.
func (p *planner) wholeContent(ctx context.Context, w want, at string) (content, error) {
	found, err := p.onDisk(at)
	right := false
	if l := layoutOf(w.parts); err == nil && found.Kind == rootfs.File {
		if w.role == roleKeys {
			right, err = p.hasKeys(found.content, string(l.before))
		} else if len(l.remotes) == 1 && l.remotes[0].Digest() != "" {
			right, err = p.hasLayout(found.content, l)
		}
	}
	if err != nil || right {
		return found.content, err
	}
	parts, err := p.fetch(ctx, w.parts)
	return slices.Concat(parts...), err
}
