package machine

import (
	"context"
	"errors"
	"path"
	"slices"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// compare names the aspects on which the object at a resolved path is not as
// wanted. held is what is recorded of the path, if anything.
func (v *view) compare(ctx context.Context, ids ownerIDs, w want, at string, held hold) (node.Aspects, error) {
	found, err := v.at(at)
	switch {
	case err != nil:
		return nil, err
	case found.Kind == rootfs.Absent && w.role == roleAbsent:
		return nil, nil
	case found.Kind == rootfs.Absent:
		return node.Aspects{node.AspectMissing}, nil
	case w.role == roleHardLink:
		_, target, err := v.reach(rootfs.Resolve, w.target)
		return unless(found.Stamp.SameFile(target.Stamp), node.AspectTarget), err
	case found.Kind != w.role.kind():
		return node.Aspects{node.AspectKind}, nil
	}

	var aspects node.Aspects
	switch w.role {
	case roleSymlink:
		aspects = unless(found.Target == w.target, node.AspectTarget)
	case roleEnabling:
		return unless(enables(found, w), node.AspectTarget), nil
	case roleKeys:
		// sshd passes over a file that others can write.
		same, err := v.hasKeys(found.content, string(w.parts[0].Data))
		return unless(same && found.Mode&0o022 == 0, node.AspectContents), err
	case roleFile, roleKept:
		same, err := v.hasParts(ctx, found.content, w, held)
		if err != nil {
			return nil, err
		}
		aspects = unless(same, node.AspectContents)
	default:
	}
	accessAspects, err := v.compareAccess(ctx, ids, found, w.access)
	if err != nil {
		return nil, err
	}
	return slices.Concat(aspects, accessAspects), nil
}

// compareAccess counts an owner that does not exist on the node as a difference, and not as an error.
func (v *view) compareAccess(
	ctx context.Context, ids ownerIDs, found object, declared render.Access,
) (node.Aspects, error) {
	wanted, err := v.withAccess(ctx, ids, found, declared)
	unknown := errors.Is(err, errUnknownOwner)
	if err != nil && !unknown {
		return nil, err
	}
	return slices.Concat(
		unless(found.Mode == wanted.Mode, node.AspectMode),
		unless(!unknown && found.UID == wanted.UID && found.GID == wanted.GID, node.AspectOwner),
	), nil
}

func unless(same bool, aspect node.Aspect) node.Aspects {
	if same {
		return nil
	}
	return node.Aspects{aspect}
}

// enables goes by names, as systemd does, whichever directory the link points into.
func enables(link object, w want) bool {
	if link.Kind != rootfs.Symlink || link.Target == unitfile.MaskTarget {
		return false
	}
	return !(unitfile.Link{Path: w.path}).IsAlias() || path.Base(link.Target) == path.Base(w.target)
}

// layout is a file's parts around its remote ones.
type layout struct {
	before, after []byte
	remotes       []*render.Remote
}

func layoutOf(parts []render.Part) layout {
	var l layout
	for _, part := range parts {
		switch {
		case part.Remote != nil:
			l.remotes = append(l.remotes, part.Remote)
			l.after = nil
		case l.remotes == nil:
			l.before = append(l.before, part.Data...)
		default:
			l.after = append(l.after, part.Data...)
		}
	}
	return l
}

// hasParts downloads only for a file that no record tells of, and only where digests cannot decide.
func (v *view) hasParts(ctx context.Context, c content, w want, held hold) (bool, error) {
	l := layoutOf(w.parts)
	switch {
	case w.role == roleKept && held.Role == roleKept:
		return v.holdsAll(c, held.fragments())
	case w.role == roleKept:
		_, all, err := v.findParts(ctx, c, w.parts)
		return all, err
	case l.remotes == nil:
		return v.equal(c, literal(l.before))
	case held.Role == roleFile:
		return v.hasDigest(c, held.Digest)
	case len(l.remotes) == 1:
		return v.hasLayout(c, l)
	}
	parts, err := v.fetch(ctx, w.parts)
	if err != nil {
		return false, err
	}
	return v.equal(c, slices.Concat(parts...))
}

// findParts looks for the fragments of an entry in a file that the state has no record of. It returns their
// records, and whether all of them are there.
func (v *view) findParts(ctx context.Context, c content, parts []render.Part) ([]fragment, bool, error) {
	fetched := []content{c}
	// A file that is nothing but its parts needs no download.
	onlyParts, err := v.hasLayout(c, layoutOf(parts))
	if err == nil && !onlyParts {
		fetched, err = v.fetch(ctx, parts)
	}
	if err != nil {
		return nil, false, err
	}
	wanted, err := v.additions(fetched)
	if err != nil {
		return nil, false, err
	}
	spliced, records, err := v.splice(exchange{file: c, adopting: true}, wanted)
	return records, err == nil && spliced.size() == c.size(), err
}

// hasLayout compares a file that has one remote part, without downloading.
func (r *reader) hasLayout(c content, l layout) (bool, error) {
	start := int64(len(l.before))
	end := c.size() - int64(len(l.after))
	if len(l.remotes) != 1 || start > end {
		return false, nil
	}
	around := slices.Concat(c.slice(0, start), c.slice(end, c.size()))
	if same, err := r.equal(around, literal(slices.Concat(l.before, l.after))); !same || l.remotes[0].Digest() == "" {
		return same, err
	}
	return r.hasDigest(c.slice(start, end), l.remotes[0].Digest())
}
