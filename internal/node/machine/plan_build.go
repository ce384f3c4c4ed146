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

// build returns the object that a path must become, given what it was, and notes its digests in the record.
func (p *planner) build(
	ctx context.Context, want desiredPath, at string, was object, record *pathRecord,
) (object, error) {
	if remains := p.released[at].remains; want.role == roleKeepExisting && remains.Kind == rootfs.File {
		was = remains
	}
	access, err := p.undeclaredAccess(want, at, was)
	if err != nil {
		return object{}, err
	}
	wanted := newObject(want.role.kind(), access)
	switch want.role {
	case roleAbsent:
		return object{}, nil
	case roleHardLink:
		return p.hardLink(want)
	case roleEnabling:
		wanted.Target = want.target
		if enables(was, want) {
			return was, nil
		}
	case roleSymlink:
		wanted.Target = want.target
	case roleKeepExisting:
		wanted.attributes = was.attributes
		record.noteDroppedBits(was, wanted)
		wanted.content, err = p.appended(ctx, want, at, was, record)
	case roleFile, roleKeys:
		wanted.content, err = p.wholeContent(ctx, want, at)
		if err == nil {
			err = p.recordDigest(record, wanted.content)
		}
		if data, stays := p.dataThatStays(at, want, was, *record); stays {
			wanted = data
		}
	case roleDirectory:
	}
	if err != nil {
		return object{}, err
	}
	return p.withAccess(ctx, p.accounts, wanted, want.access)
}

// noteDroppedBits has a kept file get back, when its entry goes, the set-ID bits that it loses now.
func (h *pathRecord) noteDroppedBits(was, wanted object) {
	if was.Kind == rootfs.File && was.Mode != wanted.Mode {
		h.Sets.Mode = true
	}
}

func (p *planner) recordDigest(record *pathRecord, file content) (err error) {
	record.Size = file.size()
	record.Digest, err = p.digest(file)
	return err
}

// dataThatStays returns the file on the node, if that holds a service's data which the declared contents must not
// replace.
func (p *planner) dataThatStays(at string, want desiredPath, was object, record pathRecord) (_ object, stays bool) {
	if p.keepsData(at, want, record) {
		return p.released[at].found, true
	}
	if p.findsData(at, want, was, record) {
		p.machine.log.Warn("kept the data in a file that the config now declares; `simmer repair` resets it", "path", at)
		return was, true
	}
	return object{}, false
}

func (p *planner) hardLink(want desiredPath) (object, error) {
	at, target, err := p.lookUp(rootfs.Resolve, want.target)
	declaredLink := p.assignment.To.Lookup(render.Key{Kind: render.KindLink, Name: want.target})
	switch {
	case err != nil:
		return object{}, err
	case p.isSimmersOwn(at):
		return object{}, errOwnState
	case target.Kind == rootfs.Absent && declaredLink != nil:
		return object{}, errHardChain
	case !canBeHardLinked(target.Kind):
		return object{}, errNoTarget
	case target.hardTo == "":
		target.hardTo = at
	}
	return target, nil
}

// appended returns a kept file's bytes with the wanted fragments. base is the file without the old ones.
func (p *planner) appended(
	ctx context.Context, want desiredPath, at string, base object, record *pathRecord,
) (content, error) {
	if base.damaged != nil {
		return nil, errDamagedOriginal
	}
	parts, err := p.fetch(ctx, want.parts)
	if err != nil {
		return nil, err
	}
	wanted, err := p.additions(parts)
	if err != nil {
		return nil, err
	}
	e := spliceInput{file: base.content}
	if released := p.released[at]; released.remains.Kind == rootfs.File {
		e = released.spliceInput()
	} else if p.current.Config == nil {
		e, err = p.unrecordedInput(at, base.content, wanted)
		if err != nil {
			return nil, err
		}
	}
	spliced, fragments, err := p.splice(e, wanted)
	record.Fragments = fragments
	return spliced, err
}

// wholeContent prefers the bytes on disk where they are known to be right: that
// spares a download, and leaves keys in the order that they have.
func (p *planner) wholeContent(ctx context.Context, want desiredPath, at string) (content, error) {
	found, err := p.onDisk(at)
	right := false
	if l := layoutOf(want.parts); err == nil && found.Kind == rootfs.File {
		if want.role == roleKeys {
			right, err = p.hasKeyLines(found.content, string(l.before))
		} else if len(l.remotes) == 1 && l.remotes[0].Digest() != "" {
			right, err = p.hasLayout(found.content, l)
		}
	}
	if err != nil || right {
		return found.content, err
	}
	parts, err := p.fetch(ctx, want.parts)
	return slices.Concat(parts...), err
}
