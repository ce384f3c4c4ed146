package host

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/simmer-gitops/simmer/internal/machine"
)

func nameFile(root string) string { return filepath.Join(root, machine.StateDir, "name") }

// DefaultName is the name that the machine last ran under, or else its hostname.
// A hostname can change in the middle of a rollout, by that very config or by
// DHCP, and the host would then wait for the slot that its old name holds.
func DefaultName(root string) (string, error) {
	if kept, _ := os.ReadFile(nameFile(root)); strings.TrimSpace(string(kept)) != "" {
		return strings.TrimSpace(string(kept)), nil
	}
	return os.Hostname()
}

// keepName does not keep the name of a machine that is still waiting for one.
func keepName(root, name string) error {
	file := nameFile(root)
	if kept, _ := os.ReadFile(file); string(kept) == name+"\n" || strings.HasPrefix(name, "localhost") {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(filepath.Dir(file)), 0o755); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(file+".new", []byte(name+"\n"), 0o600); err != nil {
		return err
	}
	return os.Rename(file+".new", file)
}
