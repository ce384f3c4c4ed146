package host

import (
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/envfile"
)

// Settings returns the variables that simmer.service gets from its files, of those that can be read.
func Settings(root string) map[string]string {
	settings := map[string]string{}
	for _, name := range []string{"simmer.env", "local.env"} {
		data, _ := os.ReadFile(filepath.Join(root, "etc/simmer", name))
		maps.Copy(settings, envfile.Parse(string(data)))
	}
	maps.DeleteFunc(settings, func(name, _ string) bool { return !strings.HasPrefix(name, "SIMMER_") })
	return settings
}
