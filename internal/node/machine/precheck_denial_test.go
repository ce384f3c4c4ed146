package machine

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
)

// failingTool is a machine whose tools all fail with the same words.
type failingTool struct {
	System
	stderr string
}

func (s failingTool) RunTool(context.Context, ToolRun) (ToolOutput, error) {
	return ToolOutput{Failed: true, Stderr: s.stderr}, nil
}

func TestOnlyAToolsOwnWordsCountAsADenial(t *testing.T) {
	const generator = "quadlet-generator[7]: "
	for stderr, isDenial := range map[string]bool{
		"visudo: unable to open /etc/sudoers: Permission denied\n":                           true,
		"visudo: /etc/sudoers.d/a: Permission denied\n":                                      true,
		"/etc/ssh/sshd_config.d/a.conf: Permission denied\r\n":                               true,
		`Unable to load host key "/etc/ssh/key": Permission denied`:                          true,
		generator + `error loading "/a.container", open /a.container: permission denied`:     true,
		generator + `Error loading '/a.volume', ignoring: open /a.volume: permission denied`: true,
		generator + `Can't read "/etc/containers": open /etc/containers: permission denied`:  true,

		"/etc/sudoers:1:50: unexpected line break in string\nDefaults badpass_message=\"sudo: permission denied\n   ^\n":             false,
		"/etc/sudoers:1:7: syntax error\nvisudo: /etc/a: Permission denied\n      ^\n":                                               false,
		`/etc/ssh/sshd_config line 1: unsupported option "a: Permission denied".`:                                                    false,
		`/etc/ssh/sshd_config: line 1: Bad configuration option: /a: Permission denied`:                                              false,
		generator + `error loading "/a.container", invalid key name: open /a: permission denied`:                                     false,
		generator + `error loading "/a.container", file contains line 2: “open /a: permission denied” which is not a key-value pair`: false,
	} {
		b := newBox(t)
		b.use(failingTool{b.system, stderr})
		_, err := prechecker{&change{Machine: b.machine}}.dryRun(t.Context(), ToolRun{})
		assert.Equal(t, isDenial, errors.Is(err, errUnchecked), stderr)
	}
}
