package machine

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

var errDataInTheWay = errors.New("a file that holds bytes which the config never gave is in the way; " +
	"move it away on the node, or choose another path")

// canHoldData reports whether a path stays when its entry goes, if others have
// written to it. A unit does not, since it would go on running.
func canHoldData(key render.Key, at string) bool { return key.Kind.IsPath() && !node.IsUnitFile(at) }

// holdsData reports whether a file has more than an edit in it, given the size of its declared contents.
func holdsData(size, given int64) bool { return outgrown(size, given) || given == 0 && size > 0 }

// outgrown reports whether a declared file has grown by more than an edit would add.
func outgrown(size, given int64) bool {
	return size > given+largestEdit || size > given+smallEdit && size > 2*given
}

// dataAspect names the aspect on which a path differs because it holds a service's data, if there is one.
func dataAspect(want desiredPath, at string, found object, record pathRecord) node.Aspect {
	size := found.content.size()
	l := layoutOf(want.parts)
	given := max(record.Size, int64(len(l.before)))
	switch {
	case !canHoldData(want.owner.Key, at):
	case want.role.kind() != rootfs.File && size > largestEdit:
		return node.AspectKind
	// Older states do not have the size of a download.
	case want.role == roleFile && (l.remotes == nil || record.Size > 0) && holdsData(size, given):
		return node.AspectContents
	}
	return ""
}

// reclaim handles a path that was to be left as others had made it, and that an entry now needs. What is there
// goes to the archive. The exception is a kept file, whose bytes become the path's original.
func (p *planner) reclaim(at string, want desiredPath) {
	released := p.released[at]
	eitherKeepsExisting := released.Role == roleKeepExisting || want.role == roleKeepExisting
	if !released.left || released.found.Kind == rootfs.File && eitherKeepsExisting {
		return
	}
	released.left = false
	p.released[at], p.archive[at] = released, true
	p.set(at, released.original)
}

// keepsData reports whether a file stays as a service has filled it, since
// neither git nor a request to repair asks for other bytes than it began with.
func (p *planner) keepsData(at string, want desiredPath, record pathRecord) bool {
	released := p.released[at]
	sameContents := released.Role == roleFile && released.Digest == record.Digest
	reset := slices.Contains(p.assignment.Reset, want.owner.Key)
	return sameContents && !released.intact && !reset &&
		dataAspect(want, at, released.found, record) == node.AspectContents
}

// findsData reports whether an entry that arrives finds a service's data, which stays. Size alone
// does not tell that from a vendor's file: the same contents must have been declared when
// Simmer left the file, or they are empty and the path is under /var.
func (p *planner) findsData(at string, want desiredPath, was object, record pathRecord) bool {
	_, wasRecorded := p.records[at]
	_, wasReleased := p.released[at]
	if wasRecorded || wasReleased || was.Kind != rootfs.File || slices.Contains(p.assignment.Reset, want.owner.Key) {
		return false
	}
	leftEarlier := p.current.Left[at] == record.Digest
	emptyUnderVar := record.Size == 0 && within(at, "/var")
	return dataAspect(want, at, was, record) == node.AspectContents && (leftEarlier || emptyUnderVar)
}

// leftFiles returns the next state's Left. A file that is gone or declared again is forgotten.
func (p *planner) leftFiles() map[string]string {
	left := map[string]string{}
	maps.Copy(left, p.current.Left)
	for at, released := range p.released {
		if released.left && released.Role == roleFile {
			left[at] = released.Digest
		}
	}
	maps.DeleteFunc(left, func(at, _ string) bool {
		_, held := p.records[at]
		found, err := p.at(at)
		return held || err == nil && found.Kind != rootfs.File
	})
	return left
}

// explainResolveError tells a file that was left for its data from any other in the way of a directory.
func (p *planner) explainResolveError(want desiredPath, err error) error {
	for dir := path.Dir(want.path); errors.Is(err, rootfs.ErrNotDirectory) && dir != "/"; dir = path.Dir(dir) {
		if at, err := rootfs.Resolve(p.view, dir); err == nil && p.released[at].left {
			return errDataInTheWay
		}
	}
	return err
}

// finishSharedPaths deals with the released paths that others have written to. It runs once it is known which of
// them are claimed again.
func (p *planner) finishSharedPaths() error {
	for _, at := range deepestFirst(p.released) {
		released := p.released[at]
		_, claimed := p.records[at]
		p.entry = released.entry
		if released.left {
			if err := p.archiveOriginal(at, released.pathRecord); err != nil {
				return err
			}
		}
		if released.Role == roleKeys && !released.intact && !claimed && released.found.Kind == rootfs.File {
			if err := p.leaveOthersKeys(at, released.found); err != nil {
				return err
			}
		}
	}
	return nil
}

// leaveOthersKeys adds to what becomes of a file of keys those that neither the old config nor the original gave.
func (p *planner) leaveOthersKeys(at string, file object) error {
	old := p.current.Config.Lookup(p.entry)
	planned := p.planned[at]
	if old == nil || old.User == nil || planned.Kind != rootfs.Absent && planned.Kind != rootfs.File {
		return nil
	}
	filled, err := p.current.Config.Fill(old, p.machine.node)
	if err != nil {
		return err
	}
	restored, errRestored := p.text(planned.content)
	now, errNow := p.text(file.content)
	keys := OtherKeys(now, restored+"\n"+strings.Join(filled.User.SSHKeys, "\n"))
	if err := errors.Join(errRestored, errNow); err != nil || len(keys) == 0 {
		return err
	}
	if restored != "" {
		keys = slices.Insert(keys, 0, strings.TrimSuffix(restored, "\n"))
	}
	file.content = literal([]byte(strings.Join(keys, "\n") + "\n"))
	p.set(at, file)
	return p.makeParents(at, "", rootfs.Access{})
}
