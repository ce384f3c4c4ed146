package host

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/node/machine"
)

func nameFile(root string) string { return filepath.Join(root, machine.StateDir, "name") }

// keptNames are the name that the machine last ran under, and then earlier ones that the roster may still have.
func keptNames(root string) []string {
	kept, _ := os.ReadFile(nameFile(root))
	return strings.Fields(string(kept))
}

// DefaultName is the name that the machine last ran under, or else its hostname. A hostname can change in
// the middle of a rollout, by that very config or by DHCP. Only a machine that was still waiting for one takes it.
func DefaultName(root string) (string, error) {
	if kept := keptNames(root); len(kept) > 0 && !strings.HasPrefix(kept[0], "localhost") {
		return kept[0], nil
	}
	return os.Hostname()
}

func formerNames(root, name string) []string {
	return slices.DeleteFunc(keptNames(root), func(kept string) bool { return kept == name })
}

func keepNames(root, name string, former []string) error {
	file := nameFile(root)
	names := append([]string{name}, former...)
	if slices.Equal(keptNames(root), names) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(filepath.Dir(file)), 0o755); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(file+".new", []byte(strings.Join(names, "\n")+"\n"), 0o600); err != nil {
		return err
	}
	return os.Rename(file+".new", file)
}
