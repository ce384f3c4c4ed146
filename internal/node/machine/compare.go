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

// compare returns the aspects in which the object at a resolved path is not as desired. record is what the state
// says of the path, or the zero value.
func (v *view) compare(
	ctx context.Context, ids ownerIDs, want desiredPath, at string, record pathRecord,
) (node.Aspects, error) {
	found, err := v.at(at)
	switch {
	case err != nil:
		return nil, err
	case found.Kind == rootfs.Absent && want.role == roleAbsent:
		return nil, nil
	case found.Kind == rootfs.Absent:
		return node.Aspects{node.AspectMissing}, nil
	case want.role == roleHardLink:
		linked, err := v.isHardLinked(at, found, want.target)
		return differsUnless(linked, node.AspectTarget), err
	case found.Kind != want.role.kind():
		return node.Aspects{node.AspectKind}, nil
	}

	var aspects node.Aspects
	switch want.role {
	case roleSymlink:
		// Ignition leaves a link that spells the same target in another way.
		aspects = differsUnless(path.Clean(found.Target) == path.Clean(want.target), node.AspectTarget)
	case roleEnabling:
		return differsUnless(enables(found, want), node.AspectTarget), nil
	case roleKeys:
		// sshd passes over a file that others can write.
		same, err := v.hasKeys(found.content, string(want.parts[0].Data))
		return differsUnless(same && found.Mode&0o022 == 0, node.AspectContents), err
	case roleFile, roleKeepExisting:
		same, err := v.hasParts(ctx, at, found.content, want, record)
		if err != nil {
			return nil, err
		}
		aspects = differsUnless(same, node.AspectContents)
	default:
	}
	access, errGroup := v.acceptedAccess(want, at, found, record)
	accessAspects, err := v.compareAccess(ctx, ids, found, access)
	return slices.Concat(aspects, accessAspects), errors.Join(errGroup, err)
}

// isHardLinked reports whether the object at a resolved path is the same as a target. In /etc an equal copy is
// enough, because ostree copies each name by itself into a new deployment.
func (v *view) isHardLinked(at string, found object, targetName string) (bool, error) {
	targetAt, target, err := v.lookUp(rootfs.Resolve, targetName)
	if err != nil || found.Stamp.SameFile(target.Stamp) {
		return err == nil, err
	}
	mayBeCopy := (within(at, "/etc") || within(targetAt, "/etc")) && canBeHardLinked(found.Kind)
	if !mayBeCopy || found.Kind != target.Kind || found.Access != target.Access || found.Target != target.Target {
		return false, nil
	}
	return v.equal(found.content, target.content)
}

func canBeHardLinked(kind rootfs.Kind) bool { return kind == rootfs.File || kind == rootfs.Symlink }

// acceptedAccess returns the access to compare a path with. A file whose entry names no group may be in root's, in
// that of its setgid directory, or in the one that it got from that directory.
func (v *view) acceptedAccess(want desiredPath, at string, found object, record pathRecord) (render.Access, error) {
	access := want.access
	if !want.inheritsGroup || found.GID == record.InheritedGID {
		return access, nil
	}
	parent, err := v.at(path.Dir(at))
	if parent.Mode&setGroupID == 0 || parent.GID != found.GID {
		access.Group = render.Owner{ID: new(0)}
	}
	return access, err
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
		differsUnless(found.Mode == wanted.Mode, node.AspectMode),
		differsUnless(!unknown && found.UID == wanted.UID && found.GID == wanted.GID, node.AspectOwner),
	), nil
}

// differsUnless returns the aspect, or nothing if the two values are the same.
func differsUnless(same bool, aspect node.Aspect) node.Aspects {
	if same {
		return nil
	}
	return node.Aspects{aspect}
}

// enables reports whether a link enables a unit as desired. Like systemd it goes by names, whichever directory the
// link points into.
func enables(link object, want desiredPath) bool {
	if link.Kind != rootfs.Symlink || link.Target == unitfile.MaskTarget {
		return false
	}
	return !(unitfile.Link{Path: want.path}).IsAlias() || path.Base(link.Target) == path.Base(want.target)
}

// layout splits a file's parts into the remote ones, and the inline bytes before the first and after the last of
// those.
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

// hasParts reports whether a file has the declared contents or fragments. It downloads only for a file that the
// state has no record of, and only where digests cannot decide.
func (v *view) hasParts(ctx context.Context, at string, c content, want desiredPath, record pathRecord) (bool, error) {
	l := layoutOf(want.parts)
	switch {
	case want.role == roleKeepExisting && record.Role == roleKeepExisting:
		return v.holdsAll(c, record.fragments())
	case want.role == roleKeepExisting:
		_, all, err := v.findParts(ctx, at, c, want.parts)
		return all, err
	case l.remotes == nil:
		return v.equal(c, literal(l.before))
	case record.Role == roleFile:
		return v.hasDigest(c, record.Digest)
	case len(l.remotes) == 1:
		return v.hasLayout(c, l)
	}
	parts, err := v.fetch(ctx, want.parts)
	if err != nil {
		return false, err
	}
	return v.equal(c, slices.Concat(parts...))
}

// findParts looks for the fragments of an entry in a file that the state has no record of. It returns their
// records, and whether all of them are there.
func (v *view) findParts(ctx context.Context, at string, c content, parts []render.Part) ([]fragment, bool, error) {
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
	input, err := v.unrecordedInput(at, c, wanted)
	if err != nil {
		return nil, false, err
	}
	spliced, records, err := v.splice(input, wanted)
	return records, err == nil && spliced.size() == c.size(), err
}

// unrecordedInput starts a splice of a file that the state has no record of, with what the vendor's copy tells.
// If the file is that copy, nothing in it is the entry's. If it is that copy and then the fragments, their places
// are certain, even in the middle of a line.
func (v *view) unrecordedInput(at string, c content, wanted []addition) (spliceInput, error) {
	input := spliceInput{file: c, adopting: true}
	vendors, err := v.vendorCopy(at)
	if err != nil || vendors.Kind != rootfs.File {
		return input, err
	}
	if untouched, err := v.equal(c, vendors.content); err != nil || untouched {
		return spliceInput{file: c}, err
	}
	appended := vendors.content
	var placed []fragment
	for _, a := range wanted {
		a.At = appended.size()
		a.Joined = true
		placed = append(placed, a.fragment)
		appended = slices.Concat(appended, a.content)
	}
	asAppended, err := v.equal(c, appended)
	if asAppended {
		input.old = placed
	}
	return input, err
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
