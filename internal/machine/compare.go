package machine

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/machine/rootfs"
	"github.com/simmer-gitops/simmer/internal/machine/unitfile"
	"github.com/simmer-gitops/simmer/render"
)

const sideMissing = "missing"

// compare names the sides on which the object at a resolved path is not as
// wanted. held is what is recorded of the path, if anything.
func (v *view) compare(ctx context.Context, ids ownerIDs, w want, at string, held hold) ([]string, error) {
	found, err := v.at(at)
	switch {
	case err != nil:
		return nil, err
	case found.Kind == rootfs.Absent && w.role == roleAbsent:
		return nil, nil
	case found.Kind == rootfs.Absent:
		return []string{sideMissing}, nil
	case w.role == roleHardLink:
		_, target, err := v.reach(rootfs.Resolve, w.target)
		return unless(found.Stamp.SameFile(target.Stamp), "target"), err
	case found.Kind != w.role.kind():
		return []string{"kind"}, nil
	}

	var sides []string
	switch w.role {
	case roleSymlink:
		sides = unless(found.Target == w.target, "target")
	case roleEnabling:
		return unless(enables(found, w), "target"), nil
	case roleKeys:
		// sshd passes over a file that others can write.
		same, err := v.hasKeys(found.content, string(w.parts[0].Data))
		return unless(same && found.Mode&0o022 == 0, "contents"), err
	case roleFile, roleKept:
		same, err := v.hasParts(found.content, w, held)
		if err != nil {
			return nil, err
		}
		sides = unless(same, "contents")
	default:
	}
	wanted, err := v.withAccess(ctx, ids, found, w.access)
	unknown := errors.Is(err, errUnknownOwner)
	if err != nil && !unknown {
		return nil, err
	}
	return slices.Concat(sides,
		unless(found.Mode == wanted.Mode, "mode"),
		unless(!unknown && found.UID == wanted.UID && found.GID == wanted.GID, "owner")), nil
}

func unless(same bool, side string) []string {
	if same {
		return nil
	}
	return []string{side}
}

// enables goes by names, as systemd does, whichever directory the link points into.
func enables(link object, w want) bool {
	if link.Kind != rootfs.Symlink || link.Target == unitfile.MaskTarget {
		return false
	}
	return !(unitfile.Link{Path: w.path}).IsAlias() || path.Base(link.Target) == path.Base(w.target)
}

// keySet returns the sorted keys in the text of an authorized_keys file.
func keySet(text string) []string {
	var keys []string
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			keys = append(keys, line)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (r *reader) hasKeys(c content, keys string) (bool, error) {
	text, err := r.text(c)
	return int64(len(text)) == c.size() && slices.Equal(keySet(text), keySet(keys)), err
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
			l.remotes, l.after = append(l.remotes, part.Remote), nil
		case l.remotes == nil:
			l.before = append(l.before, part.Data...)
		default:
			l.after = append(l.after, part.Data...)
		}
	}
	return l
}

func (r *reader) hasParts(c content, w want, held hold) (bool, error) {
	l := layoutOf(w.parts)
	switch {
	case l.remotes == nil && w.role == roleKept:
		fragments, err := r.tailOf(literal(l.before))
		if err != nil {
			return false, err
		}
		return r.endsWith(c, fragments)
	case l.remotes == nil:
		return r.equal(c, literal(l.before))
	case held.Role == roleKept && w.role == roleKept:
		return r.endsWith(c, held.Tail)
	case held.Role == roleFile && w.role == roleFile:
		return r.hasDigest(c, held.Digest)
	default:
		return r.hasLayout(c, l)
	}
}

// hasLayout compares without downloading. Where one remote part ends and the
// next begins cannot be told that way, so a file with several never matches.
func (r *reader) hasLayout(c content, l layout) (bool, error) {
	start, end := int64(len(l.before)), c.size()-int64(len(l.after))
	if len(l.remotes) != 1 || start > end {
		return false, nil
	}
	around := slices.Concat(c.slice(0, start), c.slice(end, c.size()))
	if same, err := r.equal(around, literal(slices.Concat(l.before, l.after))); !same || l.remotes[0].Digest() == "" {
		return same, err
	}
	return r.hasDigest(c.slice(start, end), l.remotes[0].Digest())
}
