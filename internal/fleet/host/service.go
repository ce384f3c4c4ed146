package host

import (
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/envfile"
)

// The files from which simmer.service gets its variables.
const (
	// SharedSettings can come from git.
	SharedSettings = "/etc/simmer/simmer.env"
	// LocalSettings is the machine's own, and overrides SharedSettings.
	LocalSettings = "/etc/simmer/local.env"
)

// Variables returns what the texts of the two files set. Empty variables are left out, since they count as not set.
func Variables(shared, local string) map[string]string {
	variables := envfile.Parse(shared)
	maps.Copy(variables, envfile.Parse(local))
	maps.DeleteFunc(variables, func(_, value string) bool { return value == "" })
	return variables
}

// Settings returns the variables of simmer.service that Simmer reads, from the files that can be read.
func Settings(root string) map[string]string {
	shared, _ := os.ReadFile(filepath.Join(root, SharedSettings))
	local, _ := os.ReadFile(filepath.Join(root, LocalSettings))
	settings := Variables(string(shared), string(local))
	maps.DeleteFunc(settings, func(name, _ string) bool {
		return !strings.HasPrefix(name, "SIMMER_") && name != "SOPS_AGE_KEY_FILE" && name != "SOPS_AGE_KEY"
	})
	return settings
}
