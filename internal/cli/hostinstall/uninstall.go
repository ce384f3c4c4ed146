package hostinstall

import (
	"context"
	"path"
	"slices"

	"github.com/simmer-gitops/simmer/internal/fleet/host"
	"github.com/simmer-gitops/simmer/internal/node/guard"
	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

// Removal is what Uninstall has done.
type Removal struct {
	// Removed are the paths that are gone, without the links that enabled the units and the files of the guard.
	Removed []string
	// KeptSettings are the paths among the settings that install has not made, or that the config declares.
	KeptSettings []string
	// KeptState is set if the state folder stays, since it has the only copies of files that Simmer replaced.
	KeptState bool
}

// IsInstalled reports whether the host has one of Simmer's units.
func (h *Host) IsInstalled() bool {
	return slices.ContainsFunc(units(), func(u unit) bool { return h.exists(u.path()) })
}

// Uninstall stops Simmer and removes it, and leaves the machine on its config. It refuses during a change.
// The result says how far it has come, also after an error.
func (h *Host) Uninstall(ctx context.Context) (Removal, error) {
	ctx = context.WithoutCancel(ctx)
	var removal Removal
	var failure error
	err := h.whileStopped(ctx, true, func() error {
		// Once the removal has begun, the service must not be started again.
		failure = h.removeSimmer(ctx, &removal)
		return nil
	})
	if err != nil {
		return removal, err
	}
	return removal, failure
}

// removeSimmer takes the units last, so that an uninstall that was cut short can be run again.
func (h *Host) removeSimmer(ctx context.Context, removal *Removal) error {
	report, err := h.report(ctx)
	if err != nil {
		return err
	}
	paths, kept, err := h.sortSettings(h.declaredBy(report.Current))
	if err != nil {
		return err
	}
	removal.KeptSettings = kept
	for _, u := range units() {
		if err := h.write(ctx, u.link(), contents{}); err != nil {
			return err
		}
		if err := h.system.Stop(ctx, u.name); err != nil {
			return err
		}
	}
	if err := guard.Uninstall(ctx, h.fs.Root, h.system); err != nil {
		return err
	}
	if err := machine.RemoveStaleStashes(h.fs.Root); err != nil {
		return err
	}
	removal.KeptState, err = machine.HasSavedFiles(h.fs.Root)
	if err != nil {
		return err
	}
	// A host that was never adopted needs its stamp at the next install.
	stamped, err := machine.HasStamp(h.fs.Root)
	if err != nil {
		return err
	}
	if !removal.KeptState && !stamped {
		paths = append(paths, machine.StateDir)
	}
	paths = append(paths, cacheDir, optProgram, localProgram)
	for _, u := range units() {
		paths = append(paths, u.path())
	}
	if err := h.removeEach(paths, removal); err != nil {
		return err
	}
	return h.system.DaemonReload(ctx)
}

// sortSettings returns the paths among the settings that are to go, in the order for that, and those that stay.
func (h *Host) sortSettings(config declared) (own, kept []string, err error) {
	copied, err := h.readReceipt()
	if err != nil {
		return nil, nil, err
	}
	own, kept, err = h.sortFolder(settingsDir, copied, config)
	// The receipt outlasts the copies, so that an uninstall that was cut short still knows them.
	own = append(own, receiptFile)
	if len(kept) == 0 && h.isOwnFolder(settingsDir, config) {
		own = append(own, settingsDir)
	}
	return own, kept, err
}

// sortFolder does so for what a folder holds.
func (h *Host) sortFolder(dir string, copied receipt, config declared) (own, kept []string, err error) {
	names, err := h.list(dir)
	if err != nil {
		return nil, nil, err
	}
	for _, base := range names {
		ownHere, keptHere, err := h.sortPath(path.Join(dir, base), copied, config)
		if err != nil {
			return nil, nil, err
		}
		own = append(own, ownHere...)
		kept = append(kept, keptHere...)
	}
	return own, kept, nil
}

// sortPath does so for one path. It looks into a folder only if install has made that, or copied to it,
// and never through a link.
func (h *Host) sortPath(name string, copied receipt, config declared) (own, kept []string, err error) {
	found, err := h.read(name)
	isWritten := name == host.LocalSettings || copied.lists(name, found)
	switch {
	case err != nil, name == receiptFile:
		return nil, nil, err
	case isWritten && config.entry(name) == nil:
		return []string{name}, nil, nil
	case found.kind != rootfs.Directory, !slices.Contains(copied.Folders, name):
		return nil, []string{name}, nil
	}
	own, kept, err = h.sortFolder(name, copied, config)
	switch {
	case len(kept) > 0:
	case h.isOwnFolder(name, config):
		own = append(own, name)
	default:
		kept = append(kept, name)
	}
	return own, kept, err
}

// isOwnFolder is false for a link to a folder, which install never makes.
func (h *Host) isOwnFolder(name string, config declared) bool {
	_, info, err := h.stat(name)
	return err == nil && info.Kind == rootfs.Directory && config.entry(name) == nil
}

func (h *Host) removeEach(paths []string, removal *Removal) error {
	for _, name := range paths {
		if !h.exists(name) {
			continue
		}
		if err := h.removeAll(name); err != nil {
			return err
		}
		removal.Removed = append(removal.Removed, name)
	}
	return nil
}
