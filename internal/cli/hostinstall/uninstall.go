package hostinstall

import (
	"context"
	"path"
	"slices"

	"github.com/simmer-gitops/simmer/internal/node/guard"
	"github.com/simmer-gitops/simmer/internal/node/machine"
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
// copiedFlags are the flags whose files install copies. The result says how far it has come, also after an error.
func (h *Host) Uninstall(ctx context.Context, copiedFlags []string) (Removal, error) {
	ctx = context.WithoutCancel(ctx)
	var removal Removal
	var failure error
	err := h.whileStopped(ctx, true, func() error {
		// Once the removal has begun, the service must not be started again.
		failure = h.removeSimmer(ctx, copiedFlags, &removal)
		return nil
	})
	if err != nil {
		return removal, err
	}
	return removal, failure
}

// removeSimmer takes the units last, so that an uninstall that was cut short can be run again.
func (h *Host) removeSimmer(ctx context.Context, copiedFlags []string, removal *Removal) error {
	report, err := h.report(ctx)
	if err != nil {
		return err
	}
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
	declared := h.declaredPaths(report.Current)
	paths, err := h.ownSettings(copiedFlags, func(name string) bool { return declared(name) != nil }, removal)
	if err != nil {
		return err
	}
	removal.KeptState, err = machine.HasSavedFiles(h.fs.Root)
	if err != nil {
		return err
	}
	if !removal.KeptState {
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

// ownSettings returns the paths among the settings that are to go, and notes the others in removal.
func (h *Host) ownSettings(copiedFlags []string, isDeclared func(string) bool, removal *Removal) ([]string, error) {
	written := []string{localSettings}
	for _, flag := range copiedFlags {
		written = append(written, copyPath(flag))
	}
	names, err := h.list(settingsDir)
	if err != nil {
		return nil, err
	}
	var own []string
	for _, name := range names {
		name = path.Join(settingsDir, name)
		// A folder of secrets may hold some that come from the config.
		children, _ := h.list(name)
		holdsDeclared := slices.ContainsFunc(children, func(child string) bool { return isDeclared(path.Join(name, child)) })
		if slices.Contains(written, name) && !isDeclared(name) && !holdsDeclared {
			own = append(own, name)
		} else {
			removal.KeptSettings = append(removal.KeptSettings, name)
		}
	}
	if len(removal.KeptSettings) == 0 && !isDeclared(settingsDir) {
		own = append(own, settingsDir)
	}
	return own, nil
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
