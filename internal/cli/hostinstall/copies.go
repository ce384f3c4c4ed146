package hostinstall

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/simmer-gitops/simmer/internal/credentials/keyfile"
)

// copyPath is where the copy for a flag goes: /etc/simmer/token for --token-file.
func copyPath(flag string) string {
	return path.Join(settingsDir, strings.TrimSuffix(strings.TrimSuffix(flag, "-file"), "-dir"))
}

// copies reads the file or folder that a setting names. It returns where the service finds that, and what to write.
// What lies among the settings already stays where it is.
func copies(setting Setting) (at string, files []file, err error) {
	original, err := filepath.Abs(setting.Value)
	if err != nil {
		return "", nil, err
	}
	at = copyPath(setting.Flag)
	if strings.HasPrefix(original, settingsDir+"/") {
		at = original
	}
	if setting.Kind == File {
		private, err := privateCopy(setting.Flag, original, at)
		return at, []file{private}, err
	}
	entries, err := os.ReadDir(original)
	if err != nil {
		return "", nil, fmt.Errorf("--%s: %w", setting.Flag, err)
	}
	files = []file{{at, folder(0o700)}}
	for _, entry := range entries {
		name := filepath.Join(original, entry.Name())
		if info, err := os.Stat(name); err == nil && info.IsDir() {
			continue
		}
		private, err := privateCopy(setting.Flag, name, path.Join(at, entry.Name()))
		if err != nil {
			return "", nil, fmt.Errorf("%s: %w", entry.Name(), err)
		}
		files = append(files, private)
	}
	return at, files, nil
}

func privateCopy(flag, from, to string) (file, error) {
	// Unlike those of Raw, the errors of Read do not name the path, which may be a secret given in its place.
	if _, err := keyfile.Read("--"+flag, from); err != nil {
		return file{}, err
	}
	data, err := keyfile.Raw(from)
	return file{to, regularFile(0o600, data)}, err
}
