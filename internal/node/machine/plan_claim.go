package machine

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/render"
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

func (p *planner) isSimmersOwn(at string) bool {
	return within(at, p.store.dir) || strings.Contains(at, "/"+stashPrefix)
}

// adopt records a path that is already as wanted, and passes over any other.
func (p *planner) adopt(ctx context.Context, want desiredPath) error {
	at, err := p.resolve(want)
	if err != nil || p.isSimmersOwn(at) || want.role == roleAbsent {
		return nil //nolint:nilerr // A path that cannot be reached is not as wanted.
	}
	if aspects, err := p.compare(ctx, p.accounts, want, at, pathRecord{}); err != nil || len(aspects) > 0 {
		return nil //nolint:nilerr // Nor is one that cannot be read.
	}
	if record, found := p.records[at]; found {
		p.records[at] = record.sharedWith(want.owner)
		return nil
	}
	found, err := p.atWithAttributes(at)
	if err != nil {
		return err
	}
	p.records[at], err = p.adoptedRecord(ctx, want, at, found)
	return err
}

// adoptedRecord returns the record of a path that is as wanted.
func (p *planner) adoptedRecord(ctx context.Context, want desiredPath, at string, found object) (pathRecord, error) {
	record := pathRecord{Owners: []owner{want.owner}, Role: want.role, Adopted: true, Sets: declaredFields(want.access)}
	record.noteInheritedGroup(want, found)
	hasOriginal := want.isLayout()
	var err error
	switch want.role {
	case roleFile, roleKeys:
		err = p.recordDigest(&record, found.content)
	case roleKeepExisting:
		record.Fragments, _, err = p.findParts(ctx, at, found.content, want.parts)
		if err == nil {
			// What stands around the fragments is not the config's, and so is the original.
			found.content, err = p.without(found.content, record.Fragments)
		}
		hasOriginal = found.content.size() > 0
	default:
	}
	if err != nil || !hasOriginal {
		return record, err
	}
	was, err := p.withVendorAccess(at, found, &record)
	if err != nil {
		return record, err
	}
	record.Adopted = false
	record.Original, err = p.saveOriginal(was, len(record.Fragments) > 0)
	return record, err
}

func (h *pathRecord) noteInheritedGroup(want desiredPath, file object) {
	if want.inheritsGroup {
		h.InheritedGID = max(file.GID, 0)
	}
}

func (h pathRecord) sharedWith(o owner) pathRecord {
	if !slices.Contains(h.Owners, o) {
		h.Owners = append(slices.Clone(h.Owners), o)
	}
	return h
}

func (p *planner) claimAll(ctx context.Context, desired []desiredPath) error {
	for _, want := range desired {
		if err := p.claim(ctx, want); err != nil {
			return err
		}
	}
	return nil
}

// claim plans a path as wanted, and records how to give it back.
func (p *planner) claim(ctx context.Context, want desiredPath) error {
	at, err := p.resolve(want)
	if err != nil {
		return p.explainResolveError(want, err)
	}
	if p.isSimmersOwn(at) {
		return errOwnState
	}
	if record := p.records[at]; record.Role == roleAbsent && p.outranksRemoval(want, record) {
		if err := p.release(at); err != nil {
			return err
		}
	} else if len(record.Owners) > 0 {
		return p.share(ctx, at, want)
	}
	return p.claimUnowned(ctx, at, want)
}

// outranksRemoval reports whether a path may be made although a unit has taken a link away there. Of the links that
// enable units, those may that a unit's own entry asks for, which outranks its template's and another unit's Also=.
func (p *planner) outranksRemoval(want desiredPath, removal pathRecord) bool {
	name := unitfile.Name(render.FillName(want.owner.Name, p.machine.node))
	isOwnLink := slices.Contains(unitfile.Link{Path: want.path, Target: want.target}.Units(), name)
	return want.role != roleAbsent && (!want.owner.Enablement || isOwnLink || removal.Adopted)
}

// share adds an owner to a path that another entry has claimed. Both must ask for the same.
func (p *planner) share(ctx context.Context, at string, want desiredPath) error {
	record := p.records[at]
	aspects, err := p.compare(ctx, p.accounts, want, at, pathRecord{})
	if err == nil && len(aspects) > 0 {
		err = fmt.Errorf("on the node this is the same path as %s, which asks for something else; keep one of them",
			record.Owners[0].Key)
	}
	if other := record.Owners[0].Key; err == nil && p.isNewDuplicate(want.owner.Key, other) {
		err = fmt.Errorf("on the node this is the same path as %s, which Ignition refuses; keep one of them", other)
	}
	p.records[at] = record.sharedWith(want.owner)
	return err
}

// isNewDuplicate reports whether two entries that resolve to one path are both paths, and the node does not have
// them both already.
func (p *planner) isNewDuplicate(a, b render.Key) bool {
	hadBoth := p.current.Config.Lookup(a) != nil && p.current.Config.Lookup(b) != nil
	return a != b && a.Kind.IsPath() && b.Kind.IsPath() && !hadBoth
}

// claimUnowned plans a resolved path that no entry has at present.
func (p *planner) claimUnowned(ctx context.Context, at string, want desiredPath) error {
	if want.role == roleDirectory {
		p.unprune(at)
	}
	p.reclaim(at, want)
	was, err := p.atWithAttributes(at)
	if err != nil {
		return err
	}
	if err := p.checkReplaceable(at, was, want); err != nil {
		return err
	}
	record := pathRecord{Owners: []owner{want.owner}, Role: want.role, Sets: declaredFields(want.access)}
	wanted, err := p.build(ctx, want, at, was, &record)
	if err != nil {
		return err
	}
	if p.findsData(at, want, was, record) {
		// Nothing is replaced, so there is no original.
		was = object{}
	}
	if err := p.recordOriginal(at, was, &record); err != nil {
		return err
	}
	wanted.unshared = p.released[at].Role == roleHardLink && want.role != roleHardLink
	record.noteInheritedGroup(want, wanted)
	p.records[at] = record
	p.set(at, wanted)

	home := want.home
	if home != "" {
		home, err = rootfs.Follow(p.view, home)
	}
	if err != nil || want.role == roleAbsent {
		return err
	}
	return p.makeParents(at, home, wanted.Access)
}

// recordOriginal gives a new record the path's original: the one that an earlier record has, or else what the path
// holds now.
func (p *planner) recordOriginal(at string, was object, record *pathRecord) (err error) {
	before, wasRecorded := p.records[at]
	released, wasReleased := p.released[at]
	bothKeepExisting := released.Role == roleKeepExisting && record.Role == roleKeepExisting
	switch {
	case wasRecorded:
		record.Original, record.Adopted = before.Original, before.Adopted
	case wasReleased && released.Original == nil && (!released.left || bothKeepExisting):
		record.Adopted = released.Adopted
	case record.Role == roleKeepExisting && p.current.Config == nil:
		// On a first-seen node, some of the fragments can have been there.
		was.content, err = p.without(was.content, record.Fragments)
		if err == nil {
			record.Original, err = p.saveOriginal(was, len(record.Fragments) > 0)
		}
	default:
		record.Original, err = p.saveOriginal(was, record.Role != roleKeepExisting || len(record.Fragments) > 0)
	}
	if released.intact && record.Role == released.Role {
		// An edit loses only bytes that an earlier config holds.
		delete(p.archive, at)
	}
	return err
}

func (p *planner) checkReplaceable(at string, was object, want desiredPath) error {
	if was.Kind == rootfs.Special {
		return errSpecial
	}
	if was.Kind == rootfs.Symlink && want.role == roleKeepExisting {
		return errKeptLink
	}
	if was.Kind != rootfs.Directory || want.role == roleDirectory {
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
	if err := p.makeParents(dir, home, access); err != nil || p.unprune(dir) {
		return err
	}
	made, err := p.createdAt(dir, rootfs.Directory)
	if err != nil {
		return err
	}
	if home != "" && within(dir, home) {
		made.Access = rootfs.Access{Mode: 0o700, UID: access.UID, GID: access.GID}
	}
	if _, held := p.records[dir]; !held {
		p.records[dir] = pathRecord{Role: roleDirectory}
	}
	p.set(dir, made)
	return nil
}
