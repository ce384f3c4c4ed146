//go:build linux

package hostos

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"
)

func (s *systemd) BootServices(ctx context.Context) ([]string, error) {
	var active []sd.UnitStatus
	if err := s.call(ctx, func(ctx context.Context, conn *sd.Conn) (err error) {
		active, err = conn.ListUnitsByPatternsContext(ctx, []string{"active", "reloading"}, []string{"*.service"})
		return err
	}); err != nil {
		return nil, fmt.Errorf("asking systemd for its services: %w", err)
	}
	var names []string
	for _, unit := range active {
		p, err := s.properties(ctx, unit.Name)
		if err != nil {
			return nil, fmt.Errorf("asking systemd about %s: %w", unit.Name, err)
		}
		if p.startsAtBoot() && !p.failsByItself(time.Now()) {
			names = append(names, unit.Name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// startsAtBoot also holds for a quadlet, and for what the OS image enables in /usr.
func (p properties) startsAtBoot() bool {
	pulledBy := slices.Concat(
		property[[]string](p, "WantedBy"),
		property[[]string](p, "RequiredBy"),
		property[[]string](p, "UpheldBy"),
	)
	state := property[string](p, "UnitFileState")
	if state == "enabled" || state == "generated" {
		return true
	}
	return state != "enabled-runtime" && slices.Contains(pulledBy, "multi-user.target")
}

// failsByItself reports whether a service's failure would say little about a config: it
// is restarting already, or only waits for the network or the clock, which can be slow.
func (p properties) failsByItself(now time.Time) bool {
	state := p.state()
	started := time.UnixMicro(int64(property[uint64](p, "ActiveEnterTimestamp")))
	justRestarted := state.Restarts > 0 && now.Sub(started) < time.Minute
	onlyWaits := state.Oneshot && strings.Contains(property[string](p, "Id"), "-wait")
	return justRestarted || onlyWaits
}
