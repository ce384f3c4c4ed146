//go:build linux

package hostos

import (
	"context"
	"slices"
	"strings"

	"github.com/simmer-gitops/simmer/internal/load/envfile"
)

const (
	locksmithUnit    = "locksmithd.service"
	strategyVariable = "REBOOT_STRATEGY"
	// coordinatorFile is where a running locksmithd notes the strategy that it was started with.
	coordinatorFile = "/run/update-engine/coordinator.conf"
)

// locksmithCanReboot reports whether locksmithd runs, or will at the next boot, with a strategy that reboots.
func (h *host) locksmithCanReboot(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	unit, err := h.properties(ctx, locksmithUnit)
	if err != nil {
		h.log.Debug("could not ask systemd about "+locksmithUnit, "error", err)
		return false
	}
	state := unit.state()
	runs := state.ActiveState == "active" || state.ActiveState == "activating"
	if started, found := h.variable(coordinatorFile, "STRATEGY"); runs && found && strategyReboots(started) {
		return true
	}
	isWanted := len(property[[]string](unit, "WantedBy"))+len(property[[]string](unit, "RequiredBy")) > 0
	startsAtBoot := isWanted && state.Exists && !state.Masked && !state.Skipped
	return (runs || startsAtBoot) && strategyReboots(h.configuredStrategy(unit))
}

// strategyReboots is false for "off", and for an unknown strategy, on which locksmithd gives up.
func strategyReboots(strategy string) bool {
	return slices.Contains([]string{"", "reboot", "etcd-lock"}, strategy)
}

// configuredStrategy is the one that the unit would start with. Flatcar's unit reads /usr/share/flatcar/update.conf
// and then /etc/flatcar/update.conf, but a drop-in can change that. As in systemd, files win over Environment=.
func (h *host) configuredStrategy(unit properties) string {
	var strategy string
	for _, assignment := range property[[]string](unit, "Environment") {
		if value, found := strings.CutPrefix(assignment, strategyVariable+"="); found {
			strategy = value
		}
	}
	for _, pathAndOptional := range property[[][]any](unit, "EnvironmentFiles") {
		name, _ := pathAndOptional[0].(string)
		if value, found := h.variable(name, strategyVariable); found {
			strategy = value
		}
	}
	return strategy
}

// variable looks a name up in a file of NAME=VALUE lines. A file that cannot be read sets nothing.
func (h *host) variable(file, name string) (value string, found bool) {
	text, _ := h.read(file)
	value, found = envfile.Parse(text)[name]
	return value, found
}
