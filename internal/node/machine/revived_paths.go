package machine

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/simmer-gitops/simmer/internal/load/unitfile"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

// mostSearched bounds the bytes that are hashed in the search for one fragment.
const mostSearched = 16 << 20

// revivedPath is a path that is back as an earlier config had it.
type revivedPath struct {
	// record is as if the entry had never left.
	record  pathRecord
	service string
	// isGuess is set if the booted deployment is not known to have missed the removal, so that somebody may have put
	// the path back on purpose.
	isGuess bool
}

// revivedPaths passes over a path that cannot be read, which must not hide the rest of a report.
func (v *view) revivedPaths(current *state, deployments Deployments) map[string]revivedPath {
	revived := map[string]revivedPath{}
	for _, at := range deepestFirst(current.Tombstones.Paths) {
		tombstone := current.Tombstones.Paths[at]
		managed := current.Paths[at]
		comparedInFull := len(managed.Owners) > 0 && managed.Role != roleKeepExisting
		if comparedInFull || current.Config.LeavesAlone(tombstone.Entry) {
			continue
		}
		found, err := v.onDisk(at)
		if err != nil || !tombstone.mayHaveMissed(deployments, modifiedAt(found)) {
			continue
		}
		for _, version := range tombstone.Versions {
			if len(version.Fragments) > 0 && deployments.Booted == "" {
				// Others write to such a file too, so a line alone does not show where it came from.
				continue
			}
			record, isBack := v.revivedAs(at, tombstone.record(version), version, revived)
			if isBack && len(managed.Owners) > 0 {
				// The entry is still there, and only one of its fragments has gone.
				isBack = len(record.Fragments) > 0
				record = managed.withFragments(record.Fragments)
			}
			if isBack {
				revived[at] = revivedPath{record: record, service: tombstone.Service, isGuess: !tombstone.surelyMissed(deployments)}
				break
			}
		}
	}
	return revived
}

func (h pathRecord) withFragments(fragments []fragment) pathRecord {
	h.Fragments = fragments
	return h
}

func modifiedAt(found object) time.Time {
	if found.Kind != rootfs.File {
		return time.Time{}
	}
	return time.Unix(0, found.Stamp.Mtime)
}

// revivedAs completes the record of a path that is back as a version. below holds the revived paths under it.
func (v *view) revivedAs(
	at string, record pathRecord, version pathVersion, below map[string]revivedPath,
) (_ pathRecord, isBack bool) {
	found, err := v.onDisk(at)
	if err != nil {
		return record, false
	}
	record.Fragments, isBack, err = v.isVersion(found, version)
	if err != nil || !isBack {
		return record, false
	}
	if found.Kind != rootfs.Directory || version.Access != nil {
		record.Size = found.content.size()
		return record, true
	}
	// A directory with anything else in it would have stayed.
	children, err := v.children(at)
	holdsMore := slices.ContainsFunc(children, func(name string) bool {
		_, isRevived := below[path.Join(at, name)]
		return !isRevived
	})
	return record, err == nil && !holdsMore
}

// isVersion reports whether an object is as a version says. For one with fragments it also returns those, whole.
func (r *reader) isVersion(found object, version pathVersion) (_ []fragment, same bool, err error) {
	switch {
	case found.Kind != version.Role.kind(), version.Access != nil && found.Access != *version.Access:
		return nil, false, nil
	case len(version.Fragments) > 0:
		return r.findByDigests(found.content, version.Fragments)
	case found.Kind == rootfs.File:
		same, err = r.hasDigest(found.content, version.Digest)
		return nil, same, err
	case version.Role == roleEnabling:
		return nil, found.Target != unitfile.MaskTarget, nil
	case found.Kind == rootfs.Symlink:
		return nil, digestOf(found.Target) == version.Digest, nil
	default:
		return nil, true, nil
	}
}

// findByDigests gives fragments their places and heads back, and reports whether a file has them all.
func (r *reader) findByDigests(file content, fragments []fragment) ([]fragment, bool, error) {
	text, err := r.text(file)
	if err != nil {
		return nil, false, err
	}
	whole := slices.Clone(fragments)
	for i := range whole {
		f := &whole[i]
		f.At = offsetByDigest(text, *f)
		if f.At < 0 {
			return nil, false, nil
		}
		f.Head = []byte(text[f.At : f.At+min(f.Size, longestHead)])
	}
	return whole, true, nil
}

// offsetByDigest looks for a fragment where it stood, and then at the start of each line. It returns -1 if that fails.
func offsetByDigest(text string, f fragment) int64 {
	standsAt := func(start int64) bool {
		return start+f.Size <= int64(len(text)) && digestOf(text[start:start+f.Size]) == f.Digest
	}
	if standsAt(f.At) {
		return f.At
	}
	var start, searched int64
	for line := range strings.Lines(text) {
		if standsAt(start) {
			return start
		}
		start += int64(len(line))
		searched += f.Size
		if searched > mostSearched {
			break
		}
	}
	return -1
}

// recordRevived gives the revived paths of the written entries their records back, so that they are released as any
// other. The directories that Simmer had made for them come along.
func (p *planner) recordRevived(context.Context) error {
	for at, revived := range p.revived {
		if len(revived.record.Owners) == 0 || !p.writes(revived.record.Owners[0].Key) {
			continue
		}
		p.entry = revived.record.Owners[0].Key
		p.records[at] = revived.record
		if err := p.saveRestoredAgain(revived.record.Original); err != nil {
			return err
		}
		for dir := path.Dir(at); dir != "/"; dir = path.Dir(dir) {
			parent, isRevived := p.revived[dir]
			if _, recorded := p.records[dir]; isRevived && !recorded && len(parent.record.Owners) == 0 {
				p.records[dir] = parent.record
			}
		}
	}
	return nil
}

// archiveRevived keeps a copy of each revived file that goes, since somebody may have come to rely on it.
func (p *planner) archiveRevived(context.Context) error {
	for at := range p.revived {
		if _, isReleased := p.released[at]; isReleased {
			p.archive[at] = true
		}
	}
	return nil
}
