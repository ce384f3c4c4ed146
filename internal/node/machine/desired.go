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
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
	"github.com/simmer-gitops/simmer/render"
)

// role is what an entry makes of a path.
type role string

const (
	roleFile         role = "file"
	roleKeepExisting role = "keptFile" // a file that keeps its bytes, and gets fragments after them
	roleKeys         role = "sshKeys"
	roleDirectory    role = "directory"
	roleSymlink      role = "link"
	roleHardLink     role = "hardLink"
	roleEnabling     role = "enablingLink"
	roleAbsent       role = "absent"
)

func (r role) kind() rootfs.Kind {
	switch r {
	case roleDirectory:
		return rootfs.Directory
	case roleSymlink, roleEnabling:
		return rootfs.Symlink
	case roleAbsent:
		return rootfs.Absent
	default:
		return rootfs.File
	}
}

// owner is who a path is managed for: an entry, or only the enablement of a unit. The two are told apart because a
// unit's links can change with other entries, such as its template.
type owner struct {
	render.Key
	Enablement bool `json:"enablement,omitempty"`
}

// desiredPath is what an entry asks of one path. Every entry but an account's fields
// and the kernel's arguments comes down to these.
type desiredPath struct {
	owner  owner
	role   role
	path   string
	access render.Access
	// inheritsGroup is set for a whole file whose entry names no group. That is root's, or a setgid directory's.
	inheritsGroup bool
	parts         []render.Part
	target        string
	// aspect names the part of a unit or user that the path stands for.
	aspect node.Aspect
	// home is set for SSH keys: missing directories from there down are the user's.
	home string
}

// desiredPaths lists what a filled entry asks for, apart from a unit's enablement.
// account is the user that the entry names, if there is one.
func (m *Machine) desiredPaths(v *view, e *render.Entry, account *User) ([]desiredPath, error) {
	want := desiredPath{owner: owner{Key: e.Key}}
	switch {
	case e.File != nil:
		want.role = roleFile
		want.path = e.File.Path
		want.access = e.File.Access
		want.parts = e.File.Parts
		if e.File.KeepsExisting {
			want.role = roleKeepExisting
		} else if e.File.Group.IsDefault() {
			want.inheritsGroup = true
			want.access.Group = render.Owner{}
		}
	case e.Directory != nil:
		want.role = roleDirectory
		want.path = e.Directory.Path
		want.access = e.Directory.Access
	case e.Link != nil && e.Link.Hard:
		want.role = roleHardLink
		want.path = e.Link.Path
		want.target = e.Link.Target
	case e.Link != nil:
		want.role = roleSymlink
		want.path = e.Link.Path
		want.target = e.Link.Target
		want.access = render.Access{User: unlessDefault(e.Link.User), Group: unlessDefault(e.Link.Group)}
	case e.Unit != nil:
		return desiredUnitFiles(v, e)
	case e.User != nil && !e.User.Absent && len(e.User.SSHKeys) > 0 && account != nil:
		want = m.desiredKeysFile(e.Key, account, e.User.SSHKeys)
	default:
		return nil, nil
	}
	return []desiredPath{want}, nil
}

func unlessDefault(o render.Owner) render.Owner {
	if o.IsDefault() {
		return render.Owner{}
	}
	return o
}

func (m *Machine) desiredKeysFile(key render.Key, account *User, keys []string) desiredPath {
	return desiredPath{
		owner:  owner{Key: key},
		role:   roleKeys,
		aspect: node.AspectSSHKeys,
		home:   account.Home,
		path:   path.Join(account.Home, m.system.SSHKeysFile()),
		access: render.Access{Mode: new(0o600), User: render.Owner{ID: &account.UID}, Group: render.Owner{ID: &account.GID}},
		parts:  []render.Part{{Data: []byte(strings.TrimSuffix(strings.Join(keys, "\n"), "\n") + "\n")}},
	}
}

func isTrue(choice *bool) bool  { return choice != nil && *choice }
func isFalse(choice *bool) bool { return choice != nil && !*choice }

func desiredUnitFiles(v *view, e *render.Entry) ([]desiredPath, error) {
	unit := e.Unit
	if !unitfile.Name(unit.Name).Valid() {
		return nil, errors.New("systemd does not take this as the name of a unit")
	}
	file := path.Join(unitfile.Dir, unit.Name)
	text := func(aspect node.Aspect, name, contents string) desiredPath {
		return desiredPath{
			owner:         owner{Key: e.Key},
			role:          roleFile,
			aspect:        aspect,
			path:          name,
			access:        render.Access{Mode: new(0o644), User: render.Owner{ID: new(0)}},
			inheritsGroup: true,
			parts:         []render.Part{{Data: []byte(contents)}},
		}
	}
	mask := desiredPath{owner: owner{Key: e.Key}, aspect: node.AspectMask, path: file}
	var desired []desiredPath
	switch {
	case isTrue(unit.Mask):
		mask.role = roleSymlink
		mask.target = unitfile.MaskTarget
		desired = append(desired, mask)
	case unit.Contents != "":
		desired = append(desired, text("", file, unit.Contents))
	case isFalse(unit.Mask):
		target, err := v.Target(file)
		if err != nil {
			return nil, err
		}
		if target == unitfile.MaskTarget {
			mask.role = roleAbsent
			desired = append(desired, mask)
		}
	}
	for _, dropin := range unit.Dropins {
		if strings.Contains(dropin.Name, "/") || path.Ext(dropin.Name) != ".conf" {
			return nil, errors.New("the name of a drop-in must end in .conf and hold no slash")
		}
		desired = append(desired, text(node.AspectDropins, path.Join(file+".d", dropin.Name), dropin.Contents))
	}
	return desired, nil
}

// desiredLinks lists the links that a filled unit of config must have, or must not.
func (m *Machine) desiredLinks(v *view, config *render.Config, e *render.Entry) ([]desiredPath, error) {
	if e.Unit == nil || e.Unit.Enabled == nil {
		return nil, nil
	}
	// A unit's own entry outranks its template's, and another unit's Also=.
	declared := func(name unitfile.Name) bool {
		return slices.ContainsFunc(config.Entries, func(other render.Entry) bool {
			return other.Unit != nil && other.Unit.Enabled != nil && render.FillName(other.Name, m.node) == string(name)
		})
	}
	find, as := unitfile.Enable, roleEnabling
	if !*e.Unit.Enabled {
		find, as = unitfile.Disable, roleAbsent
	}
	links, err := find(v, unitfile.Name(e.Unit.Name), declared)
	if as == roleAbsent {
		links = slices.DeleteFunc(links, func(link unitfile.Link) bool { return declaresLink(config, link.Path) })
	}
	return linksAsPaths(e.Key, as, links), err
}

// declaresLink reports whether a config has a link entry for a path, and no unit that overrides it.
func declaresLink(config *render.Config, name string) bool {
	entry := config.Lookup(render.Key{Kind: render.KindLink, Name: name})
	return entry != nil && config.OverridingUnit(entry) == nil
}

func linksAsPaths(key render.Key, as role, links []unitfile.Link) []desiredPath {
	var desired []desiredPath
	for _, link := range links {
		desired = append(desired, desiredPath{
			owner:  owner{Key: key, Enablement: true},
			role:   as,
			aspect: node.AspectEnablement,
			path:   link.Path,
			target: link.Target,
		})
	}
	return desired
}

// isLayout reports whether the path is a directory of the OS's own layout, such as /opt.
func (want desiredPath) isLayout() bool {
	return want.role == roleDirectory && (path.Dir(want.path) == "/" || want.path == "/usr/local")
}

// resolve returns the real place of a desired path. On ostree, a link such as /opt stands for the directory that
// it leads to.
func (v *view) resolve(want desiredPath) (string, error) {
	if want.isLayout() {
		if resolved, found, err := v.lookUp(rootfs.Follow, want.path); err == nil && found.Kind == rootfs.Directory {
			return resolved, nil
		}
	}
	return rootfs.Resolve(v, want.path)
}

var errUnknownOwner = errors.New("does not exist on the node; declare it under passwd, or give its ID")

// ownerIDs resolves the names of owners.
type ownerIDs interface {
	UserID(ctx context.Context, name string) (int, bool, error)
	GroupID(ctx context.Context, name string) (int, bool, error)
}

// withAccess returns o with what declared sets.
func (v *view) withAccess(ctx context.Context, ids ownerIDs, o object, declared render.Access) (object, error) {
	set := func(id *int, field string, owner render.Owner, lookUp func(context.Context, string) (int, bool, error)) error {
		if owner.ID != nil {
			*id = *owner.ID
		} else if owner.Name != "" {
			found, exists, err := lookUp(ctx, owner.Name)
			if err == nil && !exists {
				err = fmt.Errorf("its %s %w", field, errUnknownOwner)
			}
			*id = found
			return err
		}
		return nil
	}
	if declared.Mode != nil {
		o.Mode = *declared.Mode
	}
	if err := set(&o.UID, "user", declared.User, ids.UserID); err != nil {
		return o, err
	}
	err := set(&o.GID, "group", declared.Group, ids.GroupID)
	o.Access = v.settable(o.Kind, o.Access)
	return o, err
}
