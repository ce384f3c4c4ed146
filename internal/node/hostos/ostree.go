//go:build linux

package hostos

import (
	"context"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

const (
	ostreeBooted = "/run/ostree-booted"
	// stagedDeployment is a GVariant of the type a{sv}, which describes the deployment that the next shutdown finalizes.
	stagedDeployment = "/run/ostree/staged-deployment"
	// lockedEntry is how "locked": true is serialized in it: the key, its padding, the value, and the value's type.
	lockedEntry = "locked\x00\x00\x01\x00b"
	// stagedLock is the lock of ostree before 2023.8, which later versions still honour.
	stagedLock = "/run/ostree/staged-deployment-locked"
)

// UpdateLockedSince reads what ostree itself goes by at shutdown. Asking rpm-ostree would start its daemon each time.
func (h *host) UpdateLockedSince(context.Context) (time.Time, error) {
	staged, err := h.read(stagedDeployment)
	if err != nil {
		return time.Time{}, err
	}
	lock := stagedLock
	if strings.Contains(staged, lockedEntry) {
		lock = stagedDeployment
	}
	_, info, err := h.stat(lock)
	if err != nil || info.Kind == rootfs.Absent {
		return time.Time{}, err
	}
	return time.Unix(0, info.Stamp.Mtime).UTC().Truncate(time.Second), nil
}

func (h *host) DiscardLockedUpdate(ctx context.Context) error {
	return rpmOstree{h}.whenIdle(ctx, func() error {
		return h.change(ctx, tool{args: []string{"rpm-ostree", "cleanup", "--pending"}})
	})
}

// Deployments finds the booted deployment by its /etc. The link in the kernel argument "ostree=" would not do, since
// ostree replaces it while the machine runs.
func (h *host) Deployments(context.Context) (machine.Deployments, error) {
	booted, err := h.exists(ostreeBooted)
	if err != nil || !booted {
		return machine.Deployments{}, err
	}
	_, liveEtc, err := h.stat("/etc")
	if err != nil {
		return machine.Deployments{}, err
	}
	staged, err := h.read(stagedDeployment)
	if err != nil {
		return machine.Deployments{}, err
	}
	dirs, err := h.deploymentDirs()
	if err != nil {
		return machine.Deployments{}, err
	}
	deployments := machine.Deployments{SeparateEtc: true}
	for _, dir := range dirs {
		etc, err := h.fs.Stat(path.Join(dir, "etc"))
		if err != nil {
			return machine.Deployments{}, err
		}
		// ostree gives the name of a deleted deployment to a later one.
		id := fmt.Sprintf("%s@%d", path.Base(dir), etc.Stamp.Inode)
		switch {
		case etc.Kind != rootfs.Directory:
		case etc.Stamp.SameFile(liveEtc.Stamp):
			deployments.Booted = id
		case !strings.Contains(staged, path.Base(dir)+"\x00"):
			deployments.Others = append(deployments.Others, id)
		}
	}
	return deployments, nil
}

// deploymentDirs returns the resolved paths that match /ostree/deploy/*/deploy/*.
func (h *host) deploymentDirs() ([]string, error) {
	top, _, err := h.stat("/ostree/deploy")
	if err != nil {
		return nil, err
	}
	stateroots, err := h.fs.List(top)
	if err != nil {
		return nil, err
	}
	var dirs []string
	for _, stateroot := range stateroots {
		parent := path.Join(top, stateroot, "deploy")
		names, err := h.fs.List(parent)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			dirs = append(dirs, path.Join(parent, name))
		}
	}
	return dirs, nil
}
