package machine

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/simmer-gitops/simmer/internal/text/utf"
	"github.com/simmer-gitops/simmer/policy/disruption"
)

const (
	// osVersionFile makes a sandbox node one with update_engine, and holds the version that it runs.
	osVersionFile = "os-version"
	// osUpdateFile holds the version that the next reboot starts.
	osUpdateFile = "os-update"
	// locksmithFile exists while locksmithd can reboot the node.
	locksmithFile = "locksmithd"
)

func (s *simulated) has(name string) bool {
	_, err := os.Stat(filepath.Join(s.dir, name))
	return err == nil
}

func (s *simulated) version(name string) string {
	text, _ := s.read(name) // What cannot be read is a version that is not known.
	return strings.TrimSpace(string(utf.Decode([]byte(text))))
}

func (s *simulated) OSVersion(context.Context) string { return s.version(osVersionFile) }

func (s *simulated) UpdateEngine(context.Context) *UpdateEngine {
	engine := UpdateEngine{
		NeedsReboot: s.has(osUpdateFile),
		NewVersion:  s.version(osUpdateFile),
		Locksmith:   s.has(locksmithFile),
	}
	if engine == (UpdateEngine{}) && !s.has(osVersionFile) {
		return nil
	}
	return &engine
}

// Reboot starts the update that is ready. If the file of failures has "Boot VERSION", the node falls back instead.
func (s *simulated) Reboot(context.Context) error {
	if !s.has(osUpdateFile) {
		return nil
	}
	fallsBack, err := s.fails(disruption.Action{Type: "Boot", Unit: s.version(osUpdateFile)})
	if err != nil {
		return err
	}
	update := filepath.Join(s.dir, osUpdateFile)
	if fallsBack {
		return os.Remove(update)
	}
	return os.Rename(update, filepath.Join(s.dir, osVersionFile))
}
