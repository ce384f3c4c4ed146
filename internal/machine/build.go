package machine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/simmer-gitops/simmer/internal/download"
	"github.com/simmer-gitops/simmer/internal/machine/rootfs"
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
		wanted.content, err = p.appended(ctx, w, was.content, held)
	case roleFile, roleKeys:
		if wanted.content, err = p.wholeContent(ctx, w, at); err == nil {
			held.Digest, err = p.digest(wanted.content)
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

func (p *planner) appended(ctx context.Context, w want, base content, held *hold) (content, error) {
	fragments, err := p.fetch(ctx, w.parts)
	if err != nil {
		return nil, err
	}
	if held.Tail, err = p.tailOf(fragments); err != nil {
		return nil, err
	}
	if there, err := p.endsWith(base, held.Tail); err != nil || there {
		return base, err
	}
	held.Appended = true
	return slices.Concat(base, fragments), nil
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
	return p.fetch(ctx, w.parts)
}

// fetch downloads the remote parts into the state directory, once for each change.
func (p *planner) fetch(ctx context.Context, parts []render.Part) (content, error) {
	var all content
	for _, part := range parts {
		if part.Remote == nil {
			all = append(all, literal(part.Data)...)
			continue
		}
		network, err := p.assignment.To.FilledNetwork(p.machine.node)
		if err != nil {
			return nil, err
		}
		name, err := p.digest(literal(fmt.Append(nil, *part.Remote)))
		if err != nil {
			return nil, err
		}
		fetched, err := p.store.keep(path.Join(downloadsDir, name), func(w io.Writer) error {
			_, err := download.Get(ctx, part.Remote, network, download.MaxFile, w)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("downloading: %w", withoutPath(err))
		}
		all = append(all, fetched...)
	}
	return all, nil
}
