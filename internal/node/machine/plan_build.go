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
	errHardChain = errors.New("the target of the hard link is itself a hard link that comes later; " +
		"name the file that both share")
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
		wanted.Target = w.target
		if enables(was, w) {
			return was, nil
		}
	case roleSymlink:
		wanted.Target = w.target
	case roleKept:
		wanted.attributes = was.attributes
		wanted.content, err = p.appended(ctx, w, at, was, held)
	case roleFile, roleKeys:
		wanted.content, err = p.wholeContent(ctx, w, at)
		if err == nil {
			err = p.recordDigest(held, wanted.content)
		}
		if data, stays := p.dataThatStays(at, w, was, *held); stays {
			wanted = data
		}
	case roleDirectory:
	}
	if err != nil {
		return object{}, err
	}
	return p.withAccess(ctx, p.accounts, wanted, w.access)
}

func (p *planner) recordDigest(held *hold, file content) (err error) {
	held.Size = file.size()
	held.Digest, err = p.digest(file)
	return err
}

// dataThatStays returns the file on the node, if that holds a service's data which the declared contents must not
// replace.
func (p *planner) dataThatStays(at string, w want, was object, held hold) (_ object, stays bool) {
	if p.keepsData(at, w, held) {
		return p.released[at].found, true
	}
	if p.findsData(at, w, was, held) {
		p.machine.log.Warn("kept the data in a file that the config now declares; `simmer repair` resets it", "path", at)
		return was, true
	}
	return object{}, false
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
func (p *planner) appended(ctx context.Context, w want, at string, base object, held *hold) (content, error) {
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
	spliced, fragments, err := p.splice(e, wanted)
	held.Fragments = fragments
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
