//go:build linux

package hostos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

const (
	// userToolUnit has one name, so that a run ends the one that a killed Simmer has left behind.
	userToolUnit = "simmer-user-tool.service"
	// userToolOutput is opened by systemd, and only root can read it.
	userToolOutput = "/run/simmer-user-tool.log"
)

// runAsUser has the system's systemd run a program as a user. Rootless podman could not be a child of this process:
// the kernel refuses it a user namespace below the agent's chroot, and it would leave its pause process in Simmer's
// own cgroup.
func (h *host) runAsUser(ctx context.Context, program string, run machine.ToolRun) (machine.ToolOutput, error) {
	if err := h.Stop(ctx, userToolUnit); err != nil {
		return machine.ToolOutput{}, err
	}
	defer func() {
		// The next run clears away what this leaves.
		_ = h.Stop(context.WithoutCancel(ctx), userToolUnit)
		_ = h.fs.RemoveAll(userToolOutput)
	}()
	if err := h.fs.Put(userToolOutput, rootfs.ModeOnly(0o600), func(io.Writer) error { return nil }); err != nil {
		return machine.ToolOutput{}, err
	}
	start := func(conn *sd.Conn, ctx context.Context, unit, mode string, result chan<- string) (int, error) {
		return conn.StartTransientUnitContext(ctx, unit, mode, userToolSettings(program, run), result)
	}
	errJob := h.runJob(ctx, userToolUnit, job{"start", start, "Result"})
	stderr, err := h.read(userToolOutput)
	if errJob == nil || err != nil {
		return machine.ToolOutput{Stderr: stderr}, err
	}
	p, err := h.properties(ctx, userToolUnit)
	switch property[string](p, "Result") {
	case "exit-code":
		return machine.ToolOutput{Stderr: stderr, Failed: true}, nil
	case "timeout":
		return machine.ToolOutput{}, fmt.Errorf("%s: did not finish in %s", run.Program, run.Timeout)
	default:
		return machine.ToolOutput{}, errors.Join(errJob, err)
	}
}

func userToolSettings(program string, run machine.ToolRun) []sd.Property {
	setting := func(name string, value any) sd.Property {
		return sd.Property{Name: name, Value: dbus.MakeVariant(value)}
	}
	uid := run.User.UID
	runtimeDirUnit := fmt.Sprintf("user-runtime-dir@%d.service", uid)
	env := append([]string{"LC_ALL=C.UTF-8", "XDG_RUNTIME_DIR=" + runtimeDir(uid)}, run.Env...)
	return []sd.Property{
		sd.PropDescription("Simmer runs a tool as a user"),
		sd.PropType("oneshot"),
		sd.PropRequires(runtimeDirUnit),
		sd.PropAfter(runtimeDirUnit),
		sd.PropExecStart(append([]string{program}, run.Args...), false),
		setting("User", strconv.Itoa(uid)),
		setting("Environment", validEnvironment(env)),
		setting("TimeoutStartUSec", uint64(run.Timeout.Microseconds())),
		setting("StandardOutput", "null"),
		setting("StandardErrorFile", userToolOutput),
	}
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// validEnvironment keeps the last value of each variable. systemd refuses a list with a repeated or an invalid name.
func validEnvironment(env []string) []string {
	byName := map[string]string{}
	for _, assignment := range env {
		if name, _, found := strings.Cut(assignment, "="); found && variableName.MatchString(name) {
			byName[name] = assignment
		}
	}
	return slices.Sorted(maps.Values(byName))
}
