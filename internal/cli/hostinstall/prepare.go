package hostinstall

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/fleet/host"
	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
	"github.com/simmer-gitops/simmer/reconciler/fleet/node"
)

// Installation is what install is about to do to a host.
type Installation struct {
	// Program is the path that the binary gets.
	Program string
	// Variables are those that the service will have, except that they name the originals of files yet to be copied.
	Variables map[string]string
	// Dropped are the variables that are taken back because they were for another server.
	Dropped []string
	// InPlace are the files and folders of settings that are used where they are, and so must stay.
	InPlace []string
	// DropInSetting names a setting of a drop-in that can make the service differ from Variables, or is "".
	DropInSetting string

	host *Host
	// binary and given are what Prepare was called with.
	binary []byte
	given  []Setting
	// service is how simmer.service stood before.
	service machine.UnitState
	// copied is the receipt as it was before.
	copied receipt
	edits  []edit
	// withoutCredentials is the earlier local.env, less the credentials of its server. It is set if the server changes.
	withoutCredentials *contents
}

// edit is the change of one path. The old contents are kept to undo it.
type edit struct {
	path     string
	old, new contents
}

// Prepare works out how to install a binary with the given settings, on top of those that the host has.
// It changes nothing.
func (h *Host) Prepare(ctx context.Context, program []byte, given []Setting) (*Installation, error) {
	return h.prepare(ctx, program, given, h.declaredBy(nil))
}

func (h *Host) prepare(ctx context.Context, program []byte, given []Setting, managed declared) (*Installation, error) {
	service, err := h.system.Unit(ctx, node.SimmerUnit)
	if err != nil {
		return nil, err
	}
	i := &Installation{Program: h.programPath(), host: h, binary: program, given: given, service: service}
	i.DropInSetting, err = h.dropInSetting()
	if err != nil {
		return nil, err
	}
	files := []file{{i.Program, regularFile(0o755, program)}}
	// Scripts and drop-ins may name the binary of an earlier install, and must not find an old version there.
	if i.Program != optProgram && h.exists(optProgram) {
		files = append(files, file{optProgram, symlink(i.Program)})
	}
	settingsFiles, err := i.prepareSettings(managed)
	if err != nil {
		return nil, err
	}
	files = append(files, settingsFiles...)
	for _, u := range units() {
		installed, err := h.readText(u.path())
		if err == nil {
			err = u.checkUnedited(installed)
		}
		if err != nil {
			return nil, err
		}
		files = append(files,
			file{u.path(), regularFile(0o644, []byte(u.running(i.Program)))},
			file{u.link(), symlink(u.path())})
	}
	for _, f := range files {
		if err := i.add(f); err != nil {
			return nil, err
		}
	}
	return i, i.disableDuringMove()
}

// prepareSettings returns the copies of credentials, and the file of settings.
func (i *Installation) prepareSettings(managed declared) ([]file, error) {
	s, err := i.host.readSettings()
	if err != nil {
		return nil, err
	}
	earlier := s
	before := s.variables()
	originals := map[string]string{}
	var files []file
	for _, setting := range i.given {
		value, copied, err := i.host.storedForm(setting, managed)
		if err == nil {
			err = s.set(setting.Variable, value)
		}
		if err != nil {
			return nil, err
		}
		if len(copied) > 0 {
			originals[setting.Variable] = setting.Value
			files = append(files, copied...)
		} else if setting.Kind != Text && value != "" {
			i.InPlace = append(i.InPlace, value)
		}
	}
	if err := i.dropLeftBehind(&s, before); err != nil {
		return nil, err
	}
	if err := i.prepareMove(earlier, s.variables()); err != nil {
		return nil, err
	}
	i.Variables = s.variables()
	maps.Copy(i.Variables, originals)
	i.copied, err = i.host.readReceipt()
	if err != nil {
		return nil, err
	}
	files, err = i.host.withReceipt(files)
	return append(files, file{host.LocalSettings, regularFile(0o600, []byte(s.local))}), err
}

// dropLeftBehind takes back the variables that were for another server, unless they are given again.
func (i *Installation) dropLeftBehind(s *settings, before map[string]string) error {
	for _, variable := range leftBehind(before, s.variables()) {
		isGiven := slices.ContainsFunc(i.given, func(setting Setting) bool { return setting.Variable == variable })
		if isGiven || before[variable] == "" {
			continue
		}
		if err := s.set(variable, ""); err != nil {
			return err
		}
		i.Dropped = append(i.Dropped, variable)
	}
	return nil
}

// storedForm returns the value that a setting has for the service, and the files that it needs.
func (h *Host) storedForm(setting Setting, managed declared) (string, []file, error) {
	switch {
	case setting.Variable == repoVariable:
		address, err := absoluteRepository(setting.Value)
		return address, nil, err
	case setting.Kind == Text || setting.Value == "":
		return setting.Value, nil, nil
	}
	return h.copies(setting, managed)
}

// add notes the edits that a file and its missing parents need.
func (i *Installation) add(f file) error {
	if slices.ContainsFunc(i.edits, func(e edit) bool { return e.path == f.path }) {
		return nil
	}
	if parent := path.Dir(f.path); !i.host.exists(parent) {
		if err := i.add(file{parent, folder(0o755)}); err != nil {
			return err
		}
	}
	old, err := i.host.read(f.path)
	switch {
	case err != nil:
		return err
	case old.equal(f.contents), f.kind == rootfs.Directory && old.kind != rootfs.Absent && old.kind != rootfs.File:
		return nil
	case old.kind == rootfs.Directory || old.kind == rootfs.Special:
		return fmt.Errorf("%s is in the way, and is not a file; move it elsewhere", f.path)
	}
	i.edits = append(i.edits, edit{path: f.path, old: old, new: f.contents})
	return nil
}

func (i *Installation) wasRunning() bool { return i.service.ActiveState == "active" }

// IsNeeded reports whether there is anything to do: a file differs, or the service is not running.
func (i *Installation) IsNeeded() bool { return len(i.edits) > 0 || !i.wasRunning() }

// IsOnlyUpgrade reports whether the service runs already, and keeps its settings, credentials and secrets.
// What it does to the machine next is then no doing of the install.
func (i *Installation) IsOnlyUpgrade() bool {
	isSetting := func(e edit) bool { return strings.HasPrefix(e.path, settingsDir+"/") }
	return i.wasRunning() && !slices.ContainsFunc(i.edits, isSetting)
}

// Writes returns the files that the installation writes, without the folders and the links that enable units.
func (i *Installation) Writes() []string {
	var paths []string
	for _, e := range i.edits {
		if (e.new.kind == rootfs.File || e.path == optProgram) && !slices.Contains(paths, e.path) {
			paths = append(paths, e.path)
		}
	}
	return paths
}
