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

	"github.com/simmer-gitops/simmer/internal/load/envfile"
	"github.com/simmer-gitops/simmer/internal/node/machine"
	"github.com/simmer-gitops/simmer/internal/node/rootfs"
)

const (
	// userToolUnit has one name, so that a run ends the one that a killed Simmer has left behind.
	userToolUnit = "simmer-user-tool.service"
	// userToolOutput is opened by systemd, and only root can read it.
	userToolOutput = "/run/simmer-user-tool.log"
	// userToolEnv is the same. It holds the variables, since any user can read a unit's Environment over D-Bus.
	userToolEnv = "/run/simmer-user-tool.env"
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
		_ = h.fs.RemoveAll(userToolEnv)
	}()
	if err := h.writeUserToolEnv(run.Env); err != nil {
		return machine.ToolOutput{}, err
	}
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

func (h *host) writeUserToolEnv(env []string) error {
	var text string
	for _, assignment := range validEnvironment(env) {
		name, value, _ := strings.Cut(assignment, "=")
		var err error
		text, err = envfile.Set(text, name, value)
		if err != nil {
			return fmt.Errorf("the variable %s: %w", name, err)
		}
	}
	return h.fs.Put(userToolEnv, rootfs.ModeOnly(0o600), func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}

// environmentFile is an element of a unit's EnvironmentFiles on D-Bus.
type environmentFile struct {
	Path     string
	Optional bool
}

func userToolSettings(program string, run machine.ToolRun) []sd.Property {
	setting := func(name string, value any) sd.Property {
		return sd.Property{Name: name, Value: dbus.MakeVariant(value)}
	}
	uid := run.User.UID
	runtimeDirUnit := fmt.Sprintf("user-runtime-dir@%d.service", uid)
	return []sd.Property{
		sd.PropDescription("Simmer runs a tool as a user"),
		sd.PropType("oneshot"),
		sd.PropRequires(runtimeDirUnit),
		sd.PropAfter(runtimeDirUnit),
		sd.PropExecStart(append([]string{program}, run.Args...), false),
		setting("User", strconv.Itoa(uid)),
		setting("Environment", []string{"LC_ALL=C.UTF-8", "XDG_RUNTIME_DIR=" + runtimeDir(uid)}),
		setting("EnvironmentFiles", []environmentFile{{Path: userToolEnv}}),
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
