//go:build linux

package hostos

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/simmer-gitops/simmer/internal/node/machine"
)

// TestUserFromAContainer reaches a user's systemd, and runs a tool as that user, as a pod with the host at /host does.
func TestUserFromAContainer(t *testing.T) {
	if !isInMachine() {
		t.Parallel()
		m := startMachine(t, map[string]string{"/etc/systemd/user/app.service": sleeper}, withUserManagers)
		m.MustRun("useradd", "--uid=1500", "--create-home", "guest")
		m.MustRun(inPod(testCommand(t))...)
		assert.Contains(t, m.MustRun("systemctl", "status", "user@1500.service"), "sleep infinity")
		return
	}
	h, ctx := open(t, "/host"), t.Context()
	guest := must(h.UserByID(ctx, 1500))
	const script = `unshare --user true && test -O "$XDG_RUNTIME_DIR" && echo "$(id -un) $HOME $GIVEN" >&2; exit 3`
	env := []string{"GIVEN=first", "not a name=x", "GIVEN=given"}
	run := machine.ToolRun{Program: "sh", Args: []string{"-c", script}, Env: env, Timeout: time.Minute, User: guest}
	assert.Equal(t, machine.ToolOutput{Stderr: "guest " + guest.Home + " given\n", Failed: true}, must(h.RunTool(ctx, run)))

	require.NoError(t, h.Start(ctx, "user@1500.service"))
	require.NoError(t, h.UserManager(*guest).Start(ctx, "app.service"))
	assert.Equal(t, machine.ToolOutput{}, must(h.RunTool(ctx, machine.ToolRun{Program: "true", Timeout: time.Minute, User: guest})))
	assert.Equal(t, "active", must(h.UserManager(*guest).Unit(ctx, "app.service")).ActiveState)
	assert.False(t, must(h.Unit(ctx, "app.service")).Exists)
	assert.NoFileExists(t, "/host"+userToolOutput)
}

func TestSocketOfAnotherAccountIsRefused(t *testing.T) {
	h := inFolder(t, map[string]string{"/run/user/1500/systemd/notify": ""})
	listener := must(new(net.ListenConfig).Listen(t.Context(), "unix", h.root+"/run/user/1500/systemd/private"))
	defer listener.Close()
	_, err := h.UserManager(machine.User{UID: 1500}).Unit(t.Context(), "app.service")
	assert.ErrorIs(t, err, errOtherPeer)
}
