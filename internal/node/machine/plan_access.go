package machine

import (
	"path"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/render"
)

const (
	setUserID    = 0o4000
	setGroupID   = 0o2000
	groupExecute = 0o010
	// maxLinkHops is the kernel's limit.
	maxLinkHops = 40
)

// createdAt is an object as the kernel gives it to root at a resolved path. Below a setgid directory it has that
// directory's group, and a directory is setgid itself. Missing parents pass both on.
func (p *planner) createdAt(at string, kind rootfs.Kind) (object, error) {
	made := p.defaultObject(kind)
	dir := path.Dir(at)
	parent, err := p.at(dir)
	if pruned, found := p.pruned[dir]; found && parent.Kind != rootfs.Directory {
		parent = pruned.object
	}
	if err == nil && parent.Kind != rootfs.Directory && dir != "/" {
		parent, err = p.createdAt(dir, rootfs.Directory)
	}
	if err != nil || parent.Mode&setGroupID == 0 {
		return made, err
	}
	made.GID = parent.GID
	if kind == rootfs.Directory {
		made.Mode |= setGroupID
	}
	return made, nil
}

// undeclaredAccess returns the mode and owners that a path gets where its entry names none, as from Ignition.
func (p *planner) undeclaredAccess(want desiredPath, at string, was object) (rootfs.Access, error) {
	made, err := p.createdAt(at, want.role.kind())
	switch {
	case err != nil:
		return rootfs.Access{}, err
	case want.role == roleSymlink && want.owner.Kind == render.KindLink:
		return p.accessOfLink(at, want.target), nil
	case want.inheritsGroup && p.rewritesRootFile(at):
		return p.defaultObject(rootfs.File).Access, nil
	case want.inheritsGroup, was.Kind != made.Kind:
		return made.Access, nil
	case want.role == roleKeepExisting:
		return afterChown(was.Access), nil
	}
	return was.Access, nil
}

// rewritesRootFile reports whether a recorded file is in root's group. It stays there, since the group of a setgid
// directory could read what it could not read before.
func (p *planner) rewritesRootFile(at string) bool {
	found := p.released[at].found
	return found.Kind == rootfs.File && found.GID == 0
}

// afterChown drops the bits that the kernel drops when a file is given an owner, which Ignition always does.
func afterChown(access rootfs.Access) rootfs.Access {
	access.Mode &^= setUserID
	if access.Mode&groupExecute != 0 {
		access.Mode &^= setGroupID
	}
	return access
}

// accessOfLink gives a symbolic link the owners of what it leads to, or else root. Ignition runs outside the
// machine's root, so only relative targets lead anywhere.
func (p *planner) accessOfLink(at, target string) rootfs.Access {
	for hops := 0; hops < maxLinkHops && !path.IsAbs(target); hops++ {
		resolved, found, err := p.lookUp(rootfs.Resolve, path.Join(path.Dir(at), target))
		if err != nil || found.Kind == rootfs.Absent {
			break
		}
		if found.Kind != rootfs.Symlink {
			return p.settable(rootfs.Symlink, found.Access)
		}
		at = resolved
		target = found.Target
	}
	return p.defaultObject(rootfs.Symlink).Access
}
