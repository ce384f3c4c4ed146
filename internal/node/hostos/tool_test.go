//go:build linux

package hostos

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

// TestOnlyTheToolSeesStagedPaths runs as a pod would, with the machine's shared mounts at /host.
func TestOnlyTheToolSeesStagedPaths(t *testing.T) {
	if !isInMachine() {
		t.Parallel()
		m := startMachine(t, map[string]string{
			"/etc/app/kept": "kept ", "/etc/app/gone": "gone ", "/etc/app/key": "key ", "/etc/app/replaced": "old ", "/var/stash/file": "new ",
		})
		const pod = `mkdir /host; mount --rbind / /host; mount --make-rshared /host; exec "$@"`
		m.MustRun(append([]string{"unshare", "--mount", "sh", "-ec", pod, "sh"}, testCommand(t)...)...)
		return
	}
	h := open(t, "/host")
	const script = "cd /etc/app; find . -type f | sort | xargs cat; stat -c %a key"
	run := machine.ToolRun{Program: "sh", Args: []string{"-c", script}, Timeout: time.Minute, Staged: []machine.StagedPath{
		{Path: "/etc/app/gone"},
		{Path: "/etc/app/key", Source: "/etc/app/key", Access: &rootfs.Access{Mode: 0o600}},
		{Path: "/etc/app/replaced", Source: "/var/stash/file"},
		{Path: "/etc/app/sub", Source: "/var/stash"},
		{Path: "/etc/app/sub/added", Source: "/var/stash/file"},
	}}
	assert.Equal(t, machine.ToolOutput{Stdout: "kept key new new 600\n"}, must(h.RunTool(t.Context(), run)))
	asUser := run
	asUser.As = &machine.IDs{UID: 1500, GID: 1501, Groups: []int{1502}}
	asUser.Args = []string{"-c", "cd /etc/app; id -G; cat key replaced sub/added"}
	output := must(h.RunTool(t.Context(), asUser))
	assert.Equal(t, "1501 1502\nnew new ", output.Stdout)
	assert.Contains(t, output.Stderr, "key: Permission denied")
	run.Staged = nil
	assert.Equal(t, machine.ToolOutput{Stdout: "gone kept key old 644\n"}, must(h.RunTool(t.Context(), run)))

	_, err := h.RunTool(t.Context(), machine.ToolRun{Program: "absent"})
	require.ErrorIs(t, err, machine.ErrNoTool)
}
