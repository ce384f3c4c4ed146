package machine

import (
	"path"
	"strings"

	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

// vendorEtcs are where ostree and Flatcar keep /etc as the OS image has it.
func vendorEtcs() []string { return []string{"/usr/etc", "/usr/share/flatcar/etc"} }

// vendorCopy returns the default that ostree or Flatcar keeps of a path in /etc.
func (v *view) vendorCopy(at string) (object, error) {
	if !within(at, "/etc") {
		return object{}, nil
	}
	for _, defaults := range vendorEtcs() {
		resolved, found, err := v.unplanned().lookUp(rootfs.Resolve, path.Join(defaults, strings.TrimPrefix(at, "/etc")))
		if err != nil {
			return object{}, err
		}
		if found.Kind != rootfs.Absent && found.Kind != rootfs.Special {
			return v.withAttributes(resolved, found)
		}
	}
	return object{}, nil
}

// imageTree is a unitfile.Tree of a machine with /etc as its OS image has it.
type imageTree struct {
	view *view
	etc  string
}

// image returns nil if the OS keeps no defaults of /etc.
func (v *view) image() (*imageTree, error) {
	for _, defaults := range vendorEtcs() {
		_, found, err := v.unplanned().lookUp(rootfs.Follow, defaults)
		if err != nil {
			return nil, err
		}
		if found.Kind == rootfs.Directory {
			return &imageTree{v.unplanned(), defaults}, nil
		}
	}
	return nil, nil
}

func (t *imageTree) path(name string) string {
	if !within(name, "/etc") {
		return name
	}
	return t.etc + strings.TrimPrefix(name, "/etc")
}

func (t *imageTree) Target(name string) (string, error)     { return t.view.Target(t.path(name)) }
func (t *imageTree) Text(name string) (string, bool, error) { return t.view.Text(t.path(name)) }
func (t *imageTree) Names(dir string) ([]string, error)     { return t.view.Names(t.path(dir)) }

// mayBeVendors reports whether the OS image has something at a path in /etc, or keeps no defaults to tell by.
func (v *view) mayBeVendors(at string) (bool, error) {
	image, err := v.image()
	if err != nil || image == nil {
		return err == nil, err
	}
	vendors, err := v.vendorCopy(at)
	return vendors.Kind != rootfs.Absent, err
}

// withVendorAccess returns an adopted object with the access that it had before Ignition, if the vendor's copy
// tells. The record says which fields the entry sets, and gains the mode if Ignition has dropped set-ID bits.
func (v *view) withVendorAccess(at string, found object, record *pathRecord) (object, error) {
	vendors, err := v.vendorCopy(at)
	if err != nil || vendors.Kind != found.Kind {
		return found, err
	}
	if afterChown(vendors.Access).Mode == found.Mode {
		record.noteDroppedBits(vendors, found)
	}
	found.Access = record.Sets.restore(found.Access, vendors.Access)
	return found, nil
}
