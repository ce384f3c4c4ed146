//go:build linux

package hostos

import (
	"context"
	"os"
	"path"
	"strconv"
	"time"

	"github.com/godbus/dbus/v5"

	"github.com/simmer-gitops/simmer/internal/node/machine"
)

const (
	updateEngineName   = "com.coreos.update1"
	updateEnginePath   = "/com/coreos/update1"
	updateEngineStatus = "com.coreos.update1.Manager.GetStatus"
	statusNeedReboot   = "UPDATE_STATUS_UPDATED_NEED_REBOOT"
	// noVersion is what update_engine says of an update that it installed before it was restarted.
	noVersion = "0.0.0"
	// updateCompletedMarker is how update_engine remembers, across its own restarts, that it needs a reboot.
	// /run/reboot-required will not do: it is made before the update is complete, and stays when that is reset.
	updateCompletedMarker = "/run/update_engine_autoupdate_completed"
	// queryTimeout keeps a daemon that hangs from holding up a report for long.
	queryTimeout = 5 * time.Second
)

func (h *host) OSVersion(context.Context) string {
	for _, name := range []string{"/usr/lib/os-release", "/etc/os-release"} {
		if version, found := h.variable(name, "VERSION_ID"); found {
			return version
		}
	}
	return ""
}

func (h *host) UpdateEngine(ctx context.Context) *machine.UpdateEngine {
	if h.distro() != flatcar {
		return nil
	}
	engine := &machine.UpdateEngine{Locksmith: h.locksmithCanReboot(ctx)}
	operation, version, err := h.askUpdateEngine(ctx)
	if err != nil {
		// An update that is installed boots whether or not the daemon still runs.
		engine.NeedsReboot, _ = h.exists(updateCompletedMarker) // What cannot be seen is no cause for a reboot.
		return engine
	}
	engine.NeedsReboot = operation == statusNeedReboot
	if engine.NeedsReboot && version != noVersion {
		engine.NewVersion = version
	}
	return engine
}

// askUpdateEngine calls GetStatus, and does not start the daemon for that.
func (h *host) askUpdateEngine(ctx context.Context) (operation, version string, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	socket := dbus.EscapeBusAddressValue(path.Join(h.root, "/run/dbus/system_bus_socket"))
	conn, err := dbus.Connect("unix:path="+socket,
		dbus.WithContext(ctx), dbus.WithAuth(dbus.AuthExternal(strconv.Itoa(os.Geteuid()))))
	if err != nil {
		return "", "", err
	}
	defer conn.Close()
	var lastChecked, size int64
	var progress float64
	call := conn.Object(updateEngineName, updateEnginePath).CallWithContext(ctx, updateEngineStatus, dbus.FlagNoAutoStart)
	err = call.Store(&lastChecked, &progress, &operation, &version, &size)
	return operation, version, err
}
