//go:build linux

package nodes

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/simmer-gitops/simmer/test/testbed"
)

func TestAgentRefusesBadFlags(t *testing.T) {
	empty := t.TempDir()
	for want, args := range map[string][]string{
		"name the node with --node":            {"--sandbox", empty},
		"is not the name of a Node":            {"--sandbox", empty, "--node", "a\nExecStart=b"},
		"--drift-interval must be above zero":  {"--sandbox", empty, "--node", "a", "--drift-interval", "0s"},
		"is not a folder":                      {"--sandbox", filepath.Join(empty, "missing"), "--node", "a"},
		"none of the others can be":            {"--sandbox", empty, "--node", "a", "--guard-timeout", "1m"},
		"--guard-timeout must be at least 10s": {"--root", empty, "--node", "a", "--guard-timeout", "1s"},
	} {
		command := exec.CommandContext(t.Context(), testbed.BuildSimmer(t), append([]string{"agent", "--server", "https://127.0.0.1:1"}, args...)...)
		command.Env = []string{"HOME=" + empty}
		output, err := command.CombinedOutput()
		assert.Error(t, err, want)
		assert.Contains(t, string(output), want)
	}
}
