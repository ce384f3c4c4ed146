package machine

import (
	"context"
	"errors"
	"path"
	"slices"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/render"
)

// object is what a path holds, on disk or in a plan.
type object struct {
	rootfs.Info
	content content
	// hardTo is the resolved path of the file that a planned hard link shares.
	hardTo string
	// unshared asks for a new file even if the one on disk has the same bytes.
	unshared bool
	// attributes are read only for what may be written again; see withAttributes.
	attributes rootfs.Attributes
	// damaged is the record of an original whose saved bytes are lost.
	damaged *original
}

func newObject(kind rootfs.Kind, access rootfs.Access) object {
	return object{Info: rootfs.Info{Kind: kind, Access: access}}
}

// disk is a machine's files, each looked at once.
type disk struct {
	*reader
	privileged bool
	objects    map[string]object
	listings   map[string][]string
}

func (m *Machine) newView() *view {
	return &view{disk: &disk{m.reader, m.system.Privileged(), map[string]object{}, map[string][]string{}}}
}

// settable returns the nearest access that this process can set, and with which it can still read the path.
func (d *disk) settable(kind rootfs.Kind, access rootfs.Access) rootfs.Access {
	if kind == rootfs.Symlink {
		access.Mode = 0
	}
	if d.privileged {
		return access
	}
	floor := map[rootfs.Kind]int{rootfs.File: 0o400, rootfs.Directory: 0o700}[kind]
	return rootfs.Access{Mode: access.Mode&^setGroupID | floor, UID: -1, GID: -1}
}

// defaultObject is a new object with the access that nobody has set.
func (d *disk) defaultObject(kind rootfs.Kind) object {
	mode := 0o644
	if kind == rootfs.Directory {
		mode = 0o755
	}
	return newObject(kind, d.settable(kind, rootfs.Access{Mode: mode}))
}

func (d *disk) onDisk(name string) (object, error) {
	if known, seen := d.objects[name]; seen {
		return known, nil
	}
	info, err := d.fs.Stat(name)
	if err != nil {
		return object{}, err
	}
	found := object{Info: info}
	found.Access = d.settable(info.Kind, info.Access)
	if info.Kind == rootfs.File {
		found.content = wholeFile(name, info.Stamp)
	}
	d.objects[name] = found
	return found, nil
}

// withAttributes returns the object of a resolved path with the extended attributes that it has on disk.
func (d *disk) withAttributes(name string, o object) (_ object, err error) {
	if o.Kind == rootfs.File || o.Kind == rootfs.Directory {
		o.attributes, err = d.fs.Attributes(name)
	}
	return o, err
}

// view is a disk as it will be once the planned objects are written.
type view struct {
	*disk
	planned map[string]object
	// download is set where entries are compared or built.
	download func(context.Context, *render.Remote) (content, error)
	// downloadsInBackground is set if download only starts what it does not have. All the parts
	// of a file are then asked for even after an error, so that they download side by side.
	downloadsInBackground bool
}

// unplanned is the same disk as it is now.
func (v *view) unplanned() *view { return &view{disk: v.disk} }

func (v *view) at(name string) (object, error) {
	if planned, found := v.planned[name]; found {
		return planned, nil
	}
	return v.onDisk(name)
}

// atWithAttributes is at, with the object's attributes.
func (v *view) atWithAttributes(name string) (object, error) {
	found, err := v.at(name)
	if _, planned := v.planned[name]; planned || err != nil {
		return found, err
	}
	return v.withAttributes(name, found)
}

// Stat makes a view a rootfs.Tree.
func (v *view) Stat(name string) (rootfs.Info, error) {
	found, err := v.at(name)
	return found.Info, err
}

// children returns the names in the directory at a resolved path.
func (v *view) children(dir string) ([]string, error) {
	names, seen := v.listings[dir]
	if !seen {
		var err error
		names, err = v.fs.List(dir)
		if err != nil {
			return nil, err
		}
		v.listings[dir] = names
	}
	if len(v.planned) == 0 {
		return names, nil
	}
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, planned := v.planned[path.Join(dir, name)]
		return planned
	})
	for name, planned := range v.planned {
		if planned.Kind != rootfs.Absent && path.Dir(name) == dir {
			names = append(names, path.Base(name))
		}
	}
	slices.Sort(names)
	return names, nil
}

// lookUp returns the object that a path leads to; an absent one if it leads nowhere.
func (v *view) lookUp(resolve func(rootfs.Tree, string) (string, error), name string) (string, object, error) {
	resolved, err := resolve(v, name)
	if errors.Is(err, rootfs.ErrNotDirectory) || rootfs.IsAbsent(err) {
		return "", object{}, nil
	}
	if err != nil {
		return "", object{}, err
	}
	found, err := v.at(resolved)
	return resolved, found, err
}

// Target, Text and Names make a view a unitfile.Tree.
func (v *view) Target(name string) (string, error) {
	_, found, err := v.lookUp(rootfs.Resolve, name)
	return found.Target, err
}

func (v *view) Text(name string) (string, bool, error) {
	_, found, err := v.lookUp(rootfs.Follow, name)
	if err != nil || found.Kind != rootfs.File {
		return "", false, err
	}
	text, err := v.text(found.content)
	return text, true, err
}

func (v *view) Names(dir string) ([]string, error) {
	resolved, found, err := v.lookUp(rootfs.Follow, dir)
	if err != nil || found.Kind != rootfs.Directory {
		return nil, err
	}
	return v.children(resolved)
}
