package hostinstall

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/credentials/keyfile"
	"github.com/simmer-gitops/simmer/internal/fleet/host"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

// copyPath is where the copy for a flag goes: /etc/simmer/token for --token-file.
func copyPath(flag string) string {
	return path.Join(settingsDir, strings.TrimSuffix(strings.TrimSuffix(flag, "-file"), "-dir"))
}

// copies reads the file or folder that a setting names. It returns where the service finds that, and what to write.
// What is kept current by others is used where it is: all that lies among the settings, and what the config manages.
func (h *Host) copies(setting Setting, managed declared) (at string, files []file, err error) {
	original, err := filepath.Abs(setting.Value)
	if err != nil {
		return "", nil, err
	}
	at = copyPath(setting.Flag)
	files, err = readOriginals(setting, original, at)
	switch {
	case err != nil:
		return "", nil, err
	case strings.HasPrefix(original, settingsDir+"/"), managed.keepsCurrent(original):
		return original, nil, nil
	case h.leadsTo(at, original):
		return at, nil, nil
	}
	// A single secret can be a link to its original too.
	isLinked := func(f file) bool { return h.leadsTo(f.path, filepath.Join(original, path.Base(f.path))) }
	return at, slices.DeleteFunc(files, isLinked), nil
}

// leadsTo reports whether a path of the host is the original itself, as it is through a link.
func (h *Host) leadsTo(name, original string) bool {
	destination, errDestination := os.Stat(filepath.Join(h.fs.Root, name))
	source, errSource := os.Stat(original)
	return errDestination == nil && errSource == nil && os.SameFile(destination, source)
}

// readOriginals returns what a copy of a file or folder holds, if that is put at a path.
func readOriginals(setting Setting, original, at string) ([]file, error) {
	if setting.Kind == File {
		private, err := privateCopy(setting.Flag, original, at)
		return []file{private}, err
	}
	entries, err := os.ReadDir(original)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", setting.Flag, err)
	}
	files := []file{{at, folder(0o700)}}
	for _, entry := range entries {
		name := filepath.Join(original, entry.Name())
		if info, err := os.Stat(name); err == nil && info.IsDir() {
			continue
		}
		private, err := privateCopy(setting.Flag, name, path.Join(at, entry.Name()))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Name(), err)
		}
		files = append(files, private)
	}
	return files, nil
}

func privateCopy(flag, from, to string) (file, error) {
	// Unlike those of Raw, the errors of Read do not name the path, which may be a secret given in its place.
	if _, err := keyfile.Read("--"+flag, from); err != nil {
		return file{}, err
	}
	data, err := keyfile.Raw(from)
	return file{to, regularFile(0o600, data)}, err
}

// writesCopy reports whether an edit is that of a credential or a secret.
func (e edit) writesCopy() bool {
	isOwnFile := e.path == host.LocalSettings || e.path == receiptFile
	return e.new.kind == rootfs.File && strings.HasPrefix(e.path, settingsDir+"/") && !isOwnFile
}

// checkNothingIsLost refuses to put a copy in the place of anything but an earlier copy, or into a linked folder.
func (i *Installation) checkNothingIsLost() error {
	for _, e := range i.edits {
		if !e.writesCopy() {
			continue
		}
		dir := path.Dir(e.path)
		parent, err := i.host.read(dir)
		switch {
		case err != nil:
			return err
		case dir != settingsDir && parent.kind == rootfs.Symlink:
			return fmt.Errorf("%s is a link, and install puts no copies where it leads. Remove the link, "+
				"or put the files there yourself and give %[1]s as the folder", dir)
		case e.old.kind != rootfs.Absent && !e.old.holdsSame(e.new) && !i.copied.lists(e.path, e.old):
			return fmt.Errorf("%s is not a copy that install has made, and would be lost. "+
				"Move it out of %s, or remove it, and try again", e.path, settingsDir)
		}
	}
	return nil
}
